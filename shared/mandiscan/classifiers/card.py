"""What a model says of itself: where it comes from and how well it did."""

from typing import Annotated

from pydantic import Field

from mandiscan.classifiers.scorer import Stored

Line = Annotated[str, Field(min_length=1, max_length=300, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
Count = Annotated[int, Field(ge=0, le=10**12)]


class Figures(Stored):
    """The papers' figures for one classifier. A ratio whose denominator is zero is null."""

    tp: Count
    fp: Count
    tn: Count
    fn: Count
    sensitivity: float | None
    specificity: float | None
    ppv: float | None
    npv: float | None
    accuracy: float | None
    lr_positive: float | None
    f1: float | None
    auc: float | None
    intervals: dict[Line, tuple[float | None, float | None]] = Field(
        max_length=8, description="The 95% interval of each figure, by patient. An unbounded end is null."
    )


class Card(Stored):
    trained_on: Line = Field(description="Stands on every result that the model gives.")
    simulated: bool = Field(False, description="Trained on simulated jaws only.")
    positive_class: Line = Field(description="What a high score stands for.")
    patients: Count
    positive_patients: Count
    rows: Count = Field(description="Radiographs, or lines across the jaw.")
    figures: Figures | None = Field(None, description="Cross-validated in five folds, split by patient.")
    caveat: Line | None = Field(None, description="Why the figures cannot be trusted, if they cannot.")
