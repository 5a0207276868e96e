"""A clinic's X-ray units as the API takes and shows them."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

from mandiscan.schemas.units import SavedScale, UnitName, UnitScale, XrayUnit


class ClinicUnit(UnitScale):
    """With neither names nor a size, it is for the unit of the key's last picture, or else of its next."""

    key_id: str | None = Field(None, max_length=64, description="Applies only to what this key sends.")

    @model_validator(mode="after")
    def _one_kind_of_scale(self) -> Self:
        if self.mm_per_px and (self.pixel_spacing_mm or self.magnification):
            raise ValueError("give either mm_per_px, or pixel_spacing_mm and magnification")
        has_names = self.manufacturer or self.model
        if (self.size_px and has_names) or (self.serial_number and not has_names):
            raise ValueError("give either size_px, or the unit's manufacturer or model")
        return self


class SavedUnit(ClinicUnit, SavedScale):
    pass


class UnitFindings(BaseModel):
    """What a unit's current results say of its scale."""

    cases: int = Field(description="Panoramics that it has made.")
    waiting: int = Field(
        description="Results that are inconclusive with an estimated scale, or used an older one."
    )
    jaw_size: float | None = Field(
        None,
        description="Its adults' median jaw at its scale, over an average adult's. Near 1 if that is right.",
    )
    warning: str | None = Field(None, description="Why its scale should be checked.")


class CalibratedUnit(SavedUnit, UnitFindings):
    name: str


class SeenUnit(XrayUnit, UnitFindings):
    header_spacing_mm: float | None = Field(None, description="The pixel size in its latest DICOM header.")


class Units(BaseModel):
    items: list[CalibratedUnit] = Field(description="The saved scales.")
    unsaved: list[SeenUnit] = Field(
        [], description="The busiest units that have made panoramics and have none."
    )


class UnitNames(BaseModel):
    items: list[UnitName] = Field(description="The busiest first.")


class Settlement(BaseModel):
    """What became of a unit's waiting results."""

    queued: list[str] = Field([], description="The ids of the new analyses.")
    expired: int = Field(0, description="Results whose images have been erased. Upload those again.")
    left: int = Field(0, description="Results past the limit of one request. Ask again.")
