"""The parts that both kinds of result have."""

from typing import Literal

from pydantic import BaseModel, Field

from mandiscan.schemas.units import UnitName

NOTICE = "Mandiscan is a screening aid, not a certified medical device."

SideName = Literal["right", "left"]
ScaleSource = Literal["request", "dicom", "assumed_magnification", "anatomy"]


class Scale(BaseModel):
    mm_per_px: float = Field(description="At the patient. For oblong pixels, the distance between rows.")
    source: ScaleSource
    relative_error: float = Field(0, description="Half the scale's 95% interval, as a share of it.")
    interval_mm_per_px: tuple[float, float] | None = Field(
        None, description="That interval, which need not be symmetric. Panoramics only."
    )
    detail: str = Field("", description="How the scale was known, in words.")
    unit: UnitName | None = Field(None, description="The saved unit whose scale was used, if any.")
    jaw_size: float | None = Field(
        None, description="At this scale, over an average adult's. Panoramics only."
    )
    header_spacing_mm: float | None = Field(
        None, description="The DICOM header's pixel size, if it is still to be divided by a magnification."
    )

    @property
    def estimated(self) -> bool:
        return self.source in ("assumed_magnification", "anatomy")

    @property
    def factors(self) -> tuple[float, float]:
        """The ends of the interval, as multiples of the scale."""
        if not self.interval_mm_per_px:
            return 1 - self.relative_error, 1 + self.relative_error
        return self.interval_mm_per_px[0] / self.mm_per_px, self.interval_mm_per_px[1] / self.mm_per_px


class Width(BaseModel):
    mm: float = Field(description="Mandibular cortical width at the patient.")
    interval_mm: tuple[float, float] = Field(
        description="On a panoramic, the 95% interval from the scale's error and the tracing's. On a scan, "
        "a range of error that has no stated confidence."
    )


class ModelUsed(BaseModel):
    name: str
    trained_on: str = Field(description="Where the model's decision comes from.")
    simulated: bool = Field(False, description="Trained on simulated jaws only.")
    score: float | None = Field(None, description="Higher is more suspect. Not a probability of disease.")
    threshold: float | None = Field(None, description="The score from which the model refers.")


class Caution(BaseModel):
    """Something that a reader of the result should know."""

    code: str
    detail: str


class Failure(BaseModel):
    code: str = Field(description="Stable. `internal_error` and `worker_lost` mean that the fault is ours.")
    detail: str = Field(description="The cause, and what to do.")
