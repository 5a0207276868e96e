"""A clinic's own figures."""

from pydantic import BaseModel, Field


class Counts(BaseModel):
    """Of cases, each by its current revision. A rate of nothing is null."""

    studies: int = Field(description="Cases that have ended.")
    refused: int
    inconclusive: int
    referrals: int = Field(description="Results that refer and were not rejected.")
    reviewed: int
    rejected: int
    agreed: int = Field(description="Confirmed, with the verdict that the software gave.")
    referred: int = Field(description="The follow-up's state: referred, and still waiting.")
    declined: int
    examined: int
    overdue: int
    refusal_rate: float | None = Field(description="Of the studies.")
    inconclusive_rate: float | None = Field(description="Of the studies that were not refused.")
    referral_rate: float | None = Field(description="Of the studies that were not refused.")
    agreement: float | None = Field(description="`agreed`, of `reviewed`.")
    median_width_mm: float | None = Field(description="On panoramics of patients who are old enough.")


class Month(Counts):
    month: str = Field(description="YYYY-MM, of the study's date or else of the day it arrived.")


class Drift(BaseModel):
    """A unit's widths in its last 90 days, against those of the year before."""

    earlier_mm: float = Field(description="The geometric mean.")
    recent_mm: float
    change: float = Field(description="As a share of `earlier_mm`.")
    interval: tuple[float, float] = Field(description="The change's 99% interval.")
    drifted: bool
    statement: str


class UnitFigures(Counts):
    id: str | None = Field(description="Null for unknown units and those past the 20 busiest, together.")
    name: str
    months: list[Month]
    drift: Drift | None = Field(description="Null with too few widths.")


class Group(BaseModel):
    patients: int
    examined: int = Field(description="Those with a T-score.")
    osteoporosis: int = Field(description="Those with a T-score of -2.5 or less.")


class Share(BaseModel):
    value: float
    interval: tuple[float, float] = Field(description="95%.")


class Accuracy(BaseModel):
    """The panoramic verdict against the recorded DXA results, with one case for each patient."""

    referred: Group = Field(description="The result referred them.")
    unreferred: Group
    undecided: Group = Field(
        description="Refused, inconclusive, too young or rejected. In none of the figures."
    )
    enough: bool = Field(description="Enough of both groups were examined for sensitivity and specificity.")
    sensitivity: Share | None = Field(description="Corrected for which patients were examined.")
    specificity: Share | None
    ppv: Share | None
    npv: Share | None
    statement: str


class Statistics(BaseModel):
    total: Counts
    months: list[Month] = Field(description="Oldest first. A month with no study is left out.")
    units: list[UnitFigures] = Field(description="Busiest first.")
    accuracy: Accuracy
    samples_left_out: int
