"""The result for a CBCT scan."""

from typing import Literal

from pydantic import BaseModel, Field

from mandiscan.schemas.results.findings import NOTICE, Caution, ModelUsed, Scale, SideName, Width
from mandiscan.schemas.results.presentation import Measurement, Wordings
from mandiscan.schemas.results.provenance import Provenance


class LineStatistics(BaseModel):
    """The paper's eight statistics, averaged over the lines examined. Soft tissue is 0 and cortex is 1."""

    mean: float
    variance: float
    skewness: float
    kurtosis: float = Field(description="Pearson's: 3 for a normal distribution.")
    standard_error: float
    median: float
    mode: float
    coefficient_of_variation: float


class Region(BaseModel):
    type: Literal["sclerotic", "lytic"]
    side: SideName
    centre_mm: tuple[float, float, float] = Field(description="In DICOM patient coordinates.")
    place: str = Field(
        description="The teeth usually over it: incisor, canine, premolar, molar or retromolar."
    )
    arch_mm: float = Field(description="Along the arch from the midline; positive on the patient's left.")
    length_mm: float = Field(description="Along the arch.")
    height_mm: float = Field(description="From the lower border toward the crest.")
    width_mm: float | None = Field(None, description="Across the jaw. Null in a result of release 0.1.0.")
    cortical_breach: bool = Field(description="A lytic region that has broken through the cortex.")
    crest: bool = Field(False, description="A lytic region that is open at the crest: a crater.")
    sequestrum: bool = Field(False, description="A lytic region that holds a loose dense fragment.")
    score: float = Field(description="Its most suspect line's. Not a probability of disease.")


class Coverage(BaseModel):
    """How much of the jaw was examined."""

    share: float = Field(description="Of a typical mandibular body, to the last molars: 0 to 1.")
    right_mm: float = Field(description="The length of arch seen over at least 6 mm of height.")
    left_mm: float
    height_mm: float = Field(description="From the lowest slice examined to the highest.")
    enough: bool = Field(description="Enough for `no_bone_changes`, if no region is found.")
    detail: str


class CbctDiagnosis(BaseModel):
    label: Literal["bone_changes_suspected", "no_bone_changes", "inconclusive"]
    refer: bool
    summary: str
    model: ModelUsed


class CbctFindings(BaseModel):
    """What was measured. It does not depend on the patient's details."""

    kind: Literal["cbct"] = "cbct"
    scale: Scale
    slices_analysed: int = Field(description="The source slices in the range that was examined.")
    complete: bool = Field(True, description="False if slices of the series are missing.")
    coverage: Coverage
    features: LineStatistics
    regions: list[Region]
    marked_by: ModelUsed = Field(description="The model that marked the regions.")
    mcw: Width | None = Field(
        description="Null if the voxels are too coarse or the border is not in the scan."
    )
    cortex_share: float = Field(
        description="The share of the body's bone that is as dense as cortex: 0 to 1."
    )
    warnings: list[Caution]


class CbctResult(CbctFindings):
    diagnosis: CbctDiagnosis
    measurements: list[Measurement]
    wordings: Wordings
    provenance: Provenance
    notice: str = NOTICE


class ViewerSlice(BaseModel):
    z_mm: float
    centreline: list[tuple[float, float] | None] = Field(description="[x, y] in the frame, for each column.")
    scores: list[float | None] = Field(description="For each column; null where no line was judged.")


class ViewerRegion(BaseModel):
    slice: int
    point: tuple[float, float] = Field(description="[x, y] in that slice's frame.")
    columns: tuple[int, int] = Field(description="First and last.")
    slices: tuple[int, int] = Field(description="First and last.")


class Viewer(BaseModel):
    """How to read `slices.jpg` and `arch.jpg`, which each stack one frame for each slice, top to bottom."""

    slice_size_px: tuple[int, int]
    arch_size_px: tuple[int, int]
    mm_per_px: float
    threshold: float
    arch_mm: tuple[float, float] = Field(description="The first and last column's place on the arch.")
    slices: list[ViewerSlice] = Field(description="In the frames' order, lowest first.")
    regions: list[ViewerRegion] = Field(description="In the order of the result's regions.")
    has_sections: bool = Field(
        False, description="Whether sections.json, sections.jpg and panorama.jpg exist."
    )
