"""X-ray units: which one made an image, and the scale that a clinic has saved for it."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Self, TypeVar

from pydantic import BaseModel, Field, WithJsonSchema, model_validator

from mandiscan.schemas.options import USUAL_MAGNIFICATION, Calibration, Text

_Side = Annotated[int, Field(ge=1, le=100_000)]
# Not every client generator reads a tuple's `prefixItems`.
Size = Annotated[
    tuple[_Side, _Side],
    WithJsonSchema(
        {
            "type": "array",
            "items": {"type": "integer", "minimum": 1, "maximum": 100_000},
            "minItems": 2,
            "maxItems": 2,
        }
    ),
]


class UnitName(BaseModel):
    id: str
    name: str


class XrayUnit(UnitName):
    """The unit that made an image. It is known by its DICOM names or, with none, by the image's size."""

    manufacturer: str | None = None
    model: str | None = None
    serial_number: str | None = None
    size_px: Size | None = Field(None, description="Width and height. Only if it has no names.")


def unit_of(
    manufacturer: str | None,
    model: str | None,
    serial_number: str | None = None,
    size_px: tuple[int, int] | None = None,
) -> XrayUnit | None:
    if manufacturer or model:
        # Vendors often repeat their name in the model's.
        repeats = manufacturer and model and model.casefold().startswith(manufacturer.casefold())
        words = (None if repeats else manufacturer, model, serial_number and f"no. {serial_number}")
        return XrayUnit(
            id=unit_id(manufacturer, model, serial_number),
            name=" ".join(filter(None, words)),
            manufacturer=manufacturer,
            model=model,
            serial_number=serial_number,
        )
    if size_px:
        name = f"Pictures of {size_px[0]} x {size_px[1]} pixels"
        return XrayUnit(id=unit_id(None, None, size_px=size_px), name=name, size_px=size_px)
    return None


def unit_id(
    manufacturer: str | None,
    model: str | None,
    serial_number: str | None = None,
    size_px: tuple[int, int] | None = None,
    key_id: str | None = None,
) -> str:
    parts = [
        manufacturer,
        model,
        key_id,
        *([serial_number, str(size_px)] if serial_number or size_px else []),
    ]
    return hashlib.sha256("\n".join((part or "").casefold() for part in parts).encode()).hexdigest()[:16]


class UnitScale(Calibration):
    """A scale, and the images that it is for."""

    manufacturer: Text | None = Field(None, description="DICOM Manufacturer (0008,0070), in any letter case.")
    model: Text | None = Field(None, description="DICOM Manufacturer's Model Name (0008,1090).")
    serial_number: Text | None = Field(None, description="DICOM Device Serial Number (0018,1000).")
    size_px: Size | None = Field(
        None, description="Instead of names: the width and height of the unit's pictures."
    )
    relative_error: float | None = Field(
        None, ge=0, le=0.2, description="Half the scale's 95% interval, as a share of it. At least 0.02."
    )

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.mm_per_px or self.pixel_spacing_mm or self.magnification):
            raise ValueError("give mm_per_px, pixel_spacing_mm or magnification")
        return self

    @property
    def unit(self) -> XrayUnit | None:
        """None for a scale that still waits for its first image."""
        return unit_of(self.manufacturer, self.model, self.serial_number, self.size_px)

    @property
    def has_pixel_size(self) -> bool:
        return bool(self.mm_per_px or self.pixel_spacing_mm)

    def at_the_patient(self, header_spacing_mm: float | None = None) -> float | None:
        """The mm of a pixel, for an image whose header has this spacing."""
        spacing_mm = header_spacing_mm or self.pixel_spacing_mm
        return self.mm_per_px or (spacing_mm and spacing_mm / (self.magnification or USUAL_MAGNIFICATION))

    def is_for(self, unit: XrayUnit) -> bool:
        if self.size_px:
            return self.size_px == unit.size_px
        if not self.unit:  # a pixel size was for a picture; a magnification alone is of use only with DICOM
            return bool(unit.size_px) or not self.has_pixel_size
        names = (
            (self.manufacturer, unit.manufacturer),
            (self.model, unit.model),
            (self.serial_number, unit.serial_number),
        )
        return all(not saved or saved.casefold() == (stated or "").casefold() for saved, stated in names)


class SavedScale(UnitScale):
    id: str


Saved = TypeVar("Saved", bound=UnitScale)


def closest_match(saved: Sequence[Saved], unit: XrayUnit | None) -> Saved | None:
    """The scale that names the most of a unit and contradicts none of it. The first wins a tie."""
    return max(
        (each for each in saved if unit and each.is_for(unit)),
        key=lambda each: tuple(map(bool, (each.size_px, each.serial_number, each.model, each.manufacturer))),
        default=None,
    )
