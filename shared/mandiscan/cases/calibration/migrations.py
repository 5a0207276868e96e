"""In 0.1.0 a scale with no names applied to all that one key sent. Each becomes that of one unit."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from mandiscan.backend import keyspace, migrations
from mandiscan.backend.store import Store
from mandiscan.cases import records
from mandiscan.cases.records import Record
from mandiscan.clinics import units
from mandiscan.schemas.saved_units import SavedUnit
from mandiscan.schemas.units import XrayUnit, closest_match

USED_A_SAVED_SCALE = "as saved for the unit"  # in the scale's detail; 0.1.0 kept no other trace of it


def defaults_to_units(store: Store) -> Iterator[None]:
    """The unit on whose image the scale was entered, or else the one that used it most, or could have.

    A default with no such image is left, and goes to the unit of the first image that uses it.
    """
    before, after = keyspace.clinic_setting("*", "units").split("*")
    names = (key for keys in migrations.keys_like(store, f"{before}*{after}") for key in keys)
    clinics = {name.removeprefix(before).removesuffix(after) for name in names}
    saved = {clinic: units.UNITS.get(store, clinic) for clinic in clinics}
    if all(scale.unit for scales in saved.values() for scale in scales):
        return
    seen: dict[str, XrayUnit] = {}
    votes: dict[tuple[str, str], Counter[tuple[int, str]]] = defaultdict(Counter)
    for keys in migrations.keys_like(store, keyspace.analysis("*")):
        for record in map(records.decode, records.read_stored(store, keys)):
            scales = saved.get(record.clinic, [])
            for default in (scale for scale in scales if not scale.unit):
                if (unit := record.study.unit) and (weight := _evidence(record, unit, default, scales)):
                    seen[unit.id] = unit
                    votes[record.clinic, default.id][weight, unit.id] += 1
        yield
    for (clinic, id), counts in sorted(votes.items()):
        _, unit_id = max(counts, key=lambda vote: (vote[0], counts[vote], vote[1]))
        units.assign(store, clinic, id, seen[unit_id])
        yield


def _evidence(record: Record, unit: XrayUnit, default: SavedUnit, scales: list[SavedUnit]) -> int:
    """How surely a record shows that a key's default was meant for its unit, from 0 to 4."""
    result = record.result
    if not result or result.kind != "panoramic" or record.sample:
        return 0
    # The page entered a scale as a re-analysis, of any colleague's upload, and then saved it.
    entered = record.options.calibration == default.calibration
    if entered and record.source == "rerun" and default.is_for(unit):
        return 4
    named = [scale for scale in units.for_sender(scales, record.sender) if scale.unit]
    if record.sender != default.key_id or closest_match(named, unit):
        return 0
    used = entered or USED_A_SAVED_SCALE in result.scale.detail
    fits = default.is_for(unit) and result.scale.estimated
    return (3 if default.is_for(unit) else 2) if used else int(fits)
