"""The result for a panoramic radiograph. Points are [x, y] in pixels of the upload, shown upright."""

from typing import Literal

from pydantic import BaseModel, Field

from mandiscan.schemas.features import MCI_SCORE
from mandiscan.schemas.results.findings import NOTICE, Caution, ModelUsed, Scale, SideName, Width
from mandiscan.schemas.results.presentation import ClinicalRisk, Measurement, Wordings
from mandiscan.schemas.results.provenance import Provenance

Point = tuple[float, float]
Grade = Literal["C1", "C2", "C3"]
Label = Literal["low_bmd_suspected", "intermediate", "no_thinning", "inconclusive", "not_applicable"]


class Hac(BaseModel):
    """What histogram-based automatic clustering made of one side's widths."""

    k: int = Field(description="The number of clusters chosen.")
    kept: int = Field(description="Widths in the largest cluster, whose mean is the side's width.")
    total: int = Field(description="Widths clustered, after the ends were dropped.")


class Mci(BaseModel):
    """Klemetti's mandibular cortical index, of the cortex behind the mental foramen."""

    grade: Grade = Field(description="C1: even and sharp. C2: half-moon defects or residues. C3: porous.")
    score: float | None = Field(
        description="The software's, from 0 to 1. It rises with erosion. Null if only a reviewer could grade."
    )
    by_hand: bool = Field(False, description="The grade is a reviewer's.")


class Side(BaseModel):
    mcw_mm: float
    mcw_px: float
    site: Point = Field(description="The point of the lower border under the mental foramen.")
    lower_margin: list[Point] = Field(description="The jaw's lower border, one point for each width.")
    upper_margin: list[Point] = Field(description="The cortex's inner margin, on the same normals.")
    widths_mm: list[float] = Field(description="The width on each normal.")
    kept: list[bool] = Field(description="Whether HAC kept each width.")
    hac: Hac
    mci: Mci | None = Field(None, description="Null if too little of that stretch of cortex shows.")
    graded_outline: list[Point] = Field([], description="The corners of a polygon round that stretch.")
    eroded: bool = Field(False, description="The inner margin is layered or porous: C2 or C3.")
    indistinct: bool = Field(False, description="The inner margin could as well lie elsewhere.")
    placed_by_hand: bool = Field(False, description="The site or the region was given as an option.")
    measured_by: Literal["software", "margins", "caliper"] = Field(
        "software", description="`margins` and `caliper` are a reviewer's. A caliper gives one width."
    )


class Sides(BaseModel):
    """The patient's sides: `right` is on the picture's left, unless `mirrored`. One not measured is null."""

    right: Side | None
    left: Side | None

    def measured(self) -> dict[SideName, Side]:
        both: dict[SideName, Side | None] = {"right": self.right, "left": self.left}
        return {name: side for name, side in both.items() if side}

    def traced(self) -> list[Side]:
        """The sides that have a row of widths."""
        return [side for side in self.measured().values() if side.measured_by != "caliper"]

    def worse_mci(self) -> Mci | None:
        graded = [side.mci for side in self.measured().values() if side.mci]
        return max(graded, key=lambda mci: (mci.grade, mci.score or 0), default=None)


class Moments(BaseModel):
    """The moments of the widths in mm, averaged over the sides. With calipers alone, all but `mean` are 0."""

    mean: float
    variance: float
    skewness: float
    kurtosis: float = Field(description="Excess kurtosis: 0 for a normal distribution.")


class PanoramicDiagnosis(BaseModel):
    label: Label
    refer: bool = Field(description="Refer the patient for bone densitometry (DXA).")
    summary: str
    model: ModelUsed


class PanoramicFindings(BaseModel):
    """What was measured. It depends on neither the patient's details nor a classifier."""

    kind: Literal["panoramic"] = "panoramic"
    size_px: tuple[int, int] = Field(description="Width and height of the upload, shown upright.")
    pixel_aspect: float | None = Field(
        None, description="A pixel's width over its height. Null in a result of release 0.1.0."
    )
    mirrored: bool = Field(False, description="The patient's right is on the right of the picture.")
    method: Literal["edges", "paper"]
    scale: Scale
    mcw: Width
    sides: Sides
    mci: Mci | None = Field(None, description="The worse side's. Null if neither could be graded.")
    mixed_dentition: bool = Field(False, description="The teeth are a child's.")
    features: Moments
    warnings: list[Caution]

    def feature_values(self) -> dict[str, float]:
        """What a classifier may be trained on. The erosion's score is left out if there is none."""
        score = self.mci.score if self.mci else None
        return dict(self.features) | ({} if score is None else {MCI_SCORE: score})


class PanoramicResult(PanoramicFindings):
    diagnosis: PanoramicDiagnosis
    clinical_risk: ClinicalRisk
    measurements: list[Measurement]
    wordings: Wordings
    provenance: Provenance
    notice: str = NOTICE
