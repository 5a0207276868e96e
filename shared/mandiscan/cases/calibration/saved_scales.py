"""The saved scale's part in one analysis: which is offered, and what is learnt from the result."""

from mandiscan.backend.store import Store
from mandiscan.cases import records, scale_summaries, search
from mandiscan.cases.calibration.jaw_sizes import jaw_sizes, warning_about
from mandiscan.cases.records import Record
from mandiscan.clinics import units
from mandiscan.schemas.codes import WarningCode
from mandiscan.schemas.results.findings import Caution
from mandiscan.schemas.saved_units import ClinicUnit, SavedUnit
from mandiscan.schemas.units import XrayUnit, closest_match

UPLOADS_LOOKED_AT = 20


def offered_to(store: Store, record: Record) -> list[SavedUnit]:
    if record.saved_scales is not None:
        return record.saved_scales
    return [] if record.sample else units.for_key(store, record.clinic, record.sender)


def conclude(store: Store, record: Record, offered: list[SavedUnit]) -> None:
    """Note in a measured record which scale it was offered, and warn if its unit's looks wrong."""
    result, unit = record.result, record.study.unit
    if not (result and result.kind == "panoramic" and unit):
        return
    saved = closest_match(offered, unit)
    record.saved_scales = [saved] if saved else []
    if saved and not saved.unit and result.scale.unit:
        units.assign(store, record.clinic, saved.id, unit)
    if (own := scale_summaries.summarise(record)) and own.source != "anatomy":
        others = [
            one
            for one in scale_summaries.latest_of(store, record.clinic, unit.id)
            if one.case_id != own.case_id
        ]
        # A scale that was entered for this image may be the remedy for its unit's.
        is_entered = own.source == "request" and not own.from_saved
        alike = (one for one in others if not is_entered or one.mm_per_px == own.mm_per_px)
        if warning := warning_about(jaw_sizes([own, *alike], None if is_entered else saved)):
            result.warnings.append(Caution(code=WarningCode.UNIT_SCALE_DOUBTFUL, detail=warning))


def latest_unit(store: Store, clinic: str, scale: ClinicUnit) -> XrayUnit | None:
    """The unit of the last panoramic from the scale's key that could use it."""
    wanted = search.Search(status="succeeded", limit=UPLOADS_LOOKED_AT)
    for record in records.read_many(store, search.find(store, clinic, wanted, scale.key_id)[0]):
        unit, stated = record.study.unit, scale_summaries.summarise(record)
        can_use = stated and not stated.from_header and (scale.has_pixel_size or stated.source != "anatomy")
        if unit and can_use and scale.is_for(unit):
            return unit
    return None
