"""A clinic's saved calibrations: for a make and model of unit, or as the default for one key."""

import hashlib
from typing import Self

from pydantic import Field, model_validator

from mandiscan.backend.store import Store
from mandiscan.clinics.preferences import ClinicSetting
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.units import SavedScale, UnitScale

# The list is read for every analysis.
MAX_UNITS = 200


class ClinicUnit(UnitScale):
    key_id: str | None = Field(
        None,
        max_length=64,
        description="Applies only to what this key sends. A unit with no manufacturer and no model "
        "is always one key's default: the caller's, unless another is named here.",
    )

    @model_validator(mode="after")
    def _one_kind_of_scale(self) -> Self:
        if self.mm_per_px and (self.pixel_spacing_mm or self.magnification):
            raise ValueError("give either mm_per_px, or pixel_spacing_mm and magnification")
        return self


class SavedUnit(ClinicUnit, SavedScale):
    id: str = Field(description="The same for the same manufacturer, model and key.")


UNITS: ClinicSetting[list[SavedUnit]] = ClinicSetting("units", list[SavedUnit], [])


def save(store: Store, clinic: str, unit: ClinicUnit) -> SavedUnit:
    """Add a unit, or replace the one that applies to the same images."""
    scope = "\n".join((part or "").casefold() for part in (unit.manufacturer, unit.model, unit.key_id))
    saved = SavedUnit(id=hashlib.sha256(scope.encode()).hexdigest()[:16], **unit.model_dump())

    def with_it(units: list[SavedUnit]) -> list[SavedUnit]:
        by_id = {known.id: known for known in [*units, saved]}
        if len(by_id) > MAX_UNITS:
            raise Refusal(ErrorCode.TOO_MANY_UNITS, f"A clinic may save {MAX_UNITS} units. Remove one first.")
        return list(by_id.values())

    UNITS.change(store, clinic, with_it)
    return saved


def remove(store: Store, clinic: str, id: str) -> None:
    UNITS.change(store, clinic, lambda units: [unit for unit in units if unit.id != id])


def for_key(store: Store, clinic: str, key_id: str) -> list[SavedUnit]:
    """The units that can apply to what a key sends. Its own come first, and so win a tie."""
    units = [unit for unit in UNITS.get(store, clinic) if unit.key_id in (None, key_id)]
    return sorted(units, key=lambda unit: unit.key_id is None)
