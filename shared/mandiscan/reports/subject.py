"""What a report is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from mandiscan.judging.provenance import release
from mandiscan.judging.wordings import OF_REFUSAL
from mandiscan.schemas.header import Header
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.findings import Failure
from mandiscan.schemas.results.presentation import Measurement, ReportStatus, Wordings
from mandiscan.schemas.review import Review
from mandiscan.schemas.withdrawal import Withdrawal

NOT_MEASURED = "not_measured"


@dataclass(frozen=True)
class Subject:
    """One ended analysis. It has a result or an error."""

    id: str
    created_at: datetime
    header: Header
    result: Result | None
    error: Failure | None = None
    supersedes: str | None = None  # the id of the analysis whose reports these replace
    superseded_study_uid: str | None = None  # if a correction has moved the images to another study
    superseded_result: Result | None = None
    case_id: str | None = None
    status: ReportStatus = "preliminary"
    status_since: datetime | None = None  # if a review or a withdrawal has changed it
    is_replaced: bool = False
    withdrawal: Withdrawal | None = None
    review: Review | None = None
    edition: int = 0  # raised by each review
    earlier_edition: int | None = None  # of this analysis: the one whose reports these replace
    superseded_edition: int = 0  # the same, of the analysis that it supersedes
    earlier_measurements: Sequence[Measurement] = ()  # of the case's earlier revisions, for this patient

    @property
    def issued(self) -> datetime:
        return self.status_since or self.created_at

    @property
    def verifier(self) -> str | None:
        """Who confirmed the result."""
        return self.review.reviewer if self.review and self.review.decision == "confirmed" else None

    @property
    def rejected(self) -> bool:
        return self.review is not None and self.review.decision == "rejected"

    @property
    def signature(self) -> str | None:
        if not (review := self.review):
            return None
        at = review.reviewed_at.astimezone()
        signed = f"{review.reviewer}, {review.clinic}, on {at:%Y-%m-%d at %H:%M %Z}."
        if self.rejected:
            return f"Withdrawn: do not act on this report. Rejected by {signed}"
        return f"Confirmed by {signed}"

    @property
    def label(self) -> str:
        return self.result.diagnosis.label if self.result else NOT_MEASURED

    @property
    def wordings(self) -> Wordings:
        return self.result.wordings if self.result else OF_REFUSAL

    @property
    def measurements(self) -> list[Measurement]:
        return self.result.measurements if self.result else []

    @property
    def release(self) -> str:
        """The release that made the result, which may not be the one that is installed."""
        return self.result.provenance.release if self.result else release()

    @property
    def summary(self) -> str:
        if self.result:
            return self.result.diagnosis.summary
        return self.error.detail if self.error else self.verdict

    @property
    def title(self) -> str:
        return self.wordings.title

    @property
    def verdict(self) -> str:
        return self.wordings.verdict

    @property
    def next_step(self) -> str:
        return self.wordings.next_step

    @property
    def replacement(self) -> str | None:
        if self.withdrawal:
            return f"Withdrawn: do not act on this report. {self.withdrawal.detail}"
        if self.is_replaced:
            return "Replaced: do not act on this report. A later analysis replaces it."
        if not self.supersedes:
            return None
        return f"This report replaces that of analysis {self.supersedes}. Disregard all earlier ones."
