"""The scales that a clinic has saved for its X-ray units."""

from mandiscan.backend.store import Store
from mandiscan.clinics import directory, keys
from mandiscan.clinics.preferences import ClinicSetting
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.saved_units import ClinicUnit, SavedUnit
from mandiscan.schemas.units import XrayUnit, unit_id

# The list is read for every analysis.
MAX_UNITS = 200
# At the patient. A jaw in coarser pixels is too small to measure, and no detector has finer ones.
PIXELS_MM = (0.02, 0.33)
# A panoramic is 200 to 300 mm wide at the patient, and one that is cropped to the jaw about 170.
PICTURE_WIDTHS_MM = (120, 420)

UNITS: ClinicSetting[list[SavedUnit]] = ClinicSetting("units", list[SavedUnit], [])


def save(store: Store, clinic: str, unit: ClinicUnit) -> SavedUnit:
    """Add a unit, or replace the one that is for the same images."""

    def with_it(units: list[SavedUnit]) -> list[SavedUnit]:
        old = next((known for known in units if _scope(known) == _scope(unit)), None)
        taken = {known.id for known in units}
        id = old.id if old else _scope(unit)
        while not old and id in taken:  # a scale keeps its id when its first image gives it a unit
            id = unit_id(id, None)
        saved = SavedUnit(id=id, **unit.model_dump())
        if old and not (unit.has_pixel_size or "pixel_spacing_mm" in unit.model_fields_set):
            saved = _with_magnification(old, saved)
        _check_plausible(saved)
        if not old and len(units) >= MAX_UNITS:
            raise Refusal(ErrorCode.TOO_MANY_UNITS, f"A clinic may save {MAX_UNITS} units. Remove one first.")
        return list({known.id: known for known in [*units, saved]}.values())

    return next(known for known in UNITS.change(store, clinic, with_it) if _scope(known) == _scope(unit))


def remove(store: Store, clinic: str, id: str) -> None:
    UNITS.change(store, clinic, lambda units: [unit for unit in units if unit.id != id])


def for_key(store: Store, clinic: str, key_id: str) -> list[SavedUnit]:
    return for_sender(UNITS.get(store, clinic), key_id)


def for_sender(units: list[SavedUnit], key_id: str) -> list[SavedUnit]:
    """The units that can apply to what a key sends. Its own come first, and so win a tie."""
    return sorted((unit for unit in units if unit.key_id in (None, key_id)), key=lambda unit: not unit.key_id)


def given_to(store: Store, clinic: str, scale: ClinicUnit, unit: XrayUnit) -> dict[str, object]:
    """The fields that make a sender's scale that of one unit: for the whole clinic, if its role allows."""
    id = scale.key_id or ""
    owner = keys.find(store, id) or directory.person(store, clinic, id) or directory.revoked_key(store, id)
    key_id = owner.only_sender if owner else None
    return unit.model_dump(exclude={"id", "name"}) | {"key_id": key_id}


def assign(store: Store, clinic: str, id: str, unit: XrayUnit) -> None:
    """Give a scale that was saved with no unit to this one. It replaces nothing that the clinic has saved."""

    def assigned(units: list[SavedUnit]) -> list[SavedUnit]:
        for index, waiting in enumerate(units):
            if waiting.id == id and not waiting.unit:
                placed = waiting.model_copy(update=given_to(store, clinic, waiting, unit))
                if any(_scope(known) == _scope(placed) for known in units):
                    placed = placed.model_copy(update={"key_id": waiting.key_id})
                units[index] = placed
        return units

    UNITS.change(store, clinic, assigned)


def _scope(unit: ClinicUnit) -> str:
    return unit_id(unit.manufacturer, unit.model, unit.serial_number, unit.size_px, unit.key_id)


def _with_magnification(old: SavedUnit, new: SavedUnit) -> SavedUnit:
    """A magnification that is saved alone must not erase the pixel size."""
    if old.mm_per_px and old.size_px:
        raise Refusal(
            ErrorCode.IMPLAUSIBLE_SCALE,
            "This unit has a pixel size at the patient. To replace it, give the detector's pixel size too.",
        )
    return new.model_copy(update={"pixel_spacing_mm": old.pixel_spacing_mm})


def _check_plausible(unit: SavedUnit) -> None:
    if not (mm_per_px := unit.at_the_patient()):
        return
    if not PIXELS_MM[0] <= mm_per_px <= PIXELS_MM[1]:
        fault = f"No panoramic has pixels of {mm_per_px:.3g} mm at the patient. Most have 0.06 to 0.15 mm."
    elif unit.size_px and not PICTURE_WIDTHS_MM[0] <= max(unit.size_px) * mm_per_px <= PICTURE_WIDTHS_MM[1]:
        fault = f"That makes the pictures {max(unit.size_px) * mm_per_px:.0f} mm wide. Most are 200 to 300."
    else:
        return
    raise Refusal(ErrorCode.IMPLAUSIBLE_SCALE, f"{fault} Check the decimal point.")
