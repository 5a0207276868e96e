"""The result for a CBCT scan."""

from typing import Literal

from pydantic import BaseModel, Field

from mandiscan.results.findings import NOTICE, Caution, ModelUsed, Scale, SideName, Width


class LineStatistics(BaseModel):
    """The paper's eight statistics, averaged over the lines examined."""

    mean: float
    variance: float
    skewness: float
    kurtosis: float
    standard_error: float
    median: float
    mode: float
    coefficient_of_variation: float


class Region(BaseModel):
    type: Literal["sclerotic", "lytic"]
    side: SideName
    centre_mm: tuple[float, float, float] = Field(description="In DICOM patient coordinates.")
    length_mm: float
    score: float


class CbctDiagnosis(BaseModel):
    label: Literal["bone_changes_suspected", "no_bone_changes", "inconclusive"]
    refer: bool
    summary: str
    model: ModelUsed


class CbctResult(BaseModel):
    kind: Literal["cbct"] = "cbct"
    scale: Scale
    slices_analysed: int
    features: LineStatistics
    regions: list[Region]
    mcw: Width | None
    diagnosis: CbctDiagnosis
    warnings: list[Caution]
    notice: str = NOTICE
