"""An analysis and its case, as clients see them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from mandiscan.schemas.edits import Edits
from mandiscan.schemas.follow_up import FollowUp
from mandiscan.schemas.header import Patient, Study
from mandiscan.schemas.options import Options
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.findings import Failure
from mandiscan.schemas.review import Review, Stage
from mandiscan.schemas.withdrawal import Withdrawal

Status = Literal["queued", "running", "succeeded", "failed"]
ENDED: tuple[Status, ...] = ("succeeded", "failed")
Source = Literal["rest", "stow", "cstore", "archive", "rerun"]


def accepted_options(stated: Any) -> Any:
    """Of the options that another release wrote, those that this one accepts."""
    try:
        return Options.model_validate(stated)
    except ValidationError as error:
        # A fault with no place is one of the combination.
        refused = {name for fault in error.errors() for name in fault["loc"][:1] or stated}
        return accepted_options({name: value for name, value in stated.items() if name not in refused})


class Progress(BaseModel):
    stage: str = Field(description="`reading` or `measuring`.")
    share: float = Field(description="How much of this stage is done, from 0 to 1.")


class ChangedOption(BaseModel):
    option: str
    before: Any
    after: Any


class Delivery(BaseModel):
    """The state of this analysis's reports at one of the clinic's destinations."""

    destination: str
    state: Literal["pending", "delivered", "failed", "cancelled"] = "pending"
    attempts: int = 0
    sent: list[str] = Field([], description="The DICOM reports that the destination has confirmed.")
    error: str | None = Field(None, description="Why the last attempt failed, or why there will be no more.")
    delivered_at: datetime | None = None
    withdrawal: Literal["pending", "delivered", "failed"] | None = Field(
        None, description="The state of the rejection note or the call that takes back what was delivered."
    )


class Analysis(BaseModel):
    """One revision of a case."""

    id: str
    case_id: str = Field(description="The same for every analysis of this radiograph or scan.")
    current: bool = Field(
        description="Whether this is the revision that stands. A case has one, or is withdrawn."
    )
    status: Status = "queued"
    created_at: datetime
    ended_at: datetime | None = None
    source: Source = Field("rest", description="How the images arrived.")
    reference: str | None = Field(None, description="The caller's own identifier.")
    file_name: str | None = Field(None, description="The first file's name, as it was sent.")
    file_count: int = 0
    options: Annotated[Options, BeforeValidator(accepted_options)] = Options()
    patient: Patient = Patient()
    study: Study = Study()
    progress: Progress | None = Field(None, description="Set while the analysis runs.")
    result: Result | None = Field(None, description="Set once it has succeeded.")
    error: Failure | None = Field(None, description="Set once it has failed.")
    edits: Edits = Field(Edits(), description="What a reviewer has changed by hand in `result`.")
    automatic: Result | None = Field(
        None, description="The result without those edits. Null if there are none, or the image was refused."
    )
    held: bool = Field(False, description="It would withdraw a referral, and stands only once it is adopted.")
    rerun_of: str | None = Field(None, description="The analysis whose images this one measures again.")
    changed: list[ChangedOption] = Field([], description="How it differs from the revision before it.")
    supersedes: str | None = Field(None, description="The analysis that this one replaces.")
    superseded_by: str | None = Field(None, description="The analysis that replaces this one.")
    withdrawal: Withdrawal | None = Field(None, description="Set if it was withdrawn with no replacement.")
    conflicts: list[str] = Field([], description="Other cases that hold this image under another patient.")
    review: Review | None = Field(None, description="The latest review of this revision.")
    stage: Stage | None = Field(None, description="Its place in the worklist, if it has one.")
    follow_up: FollowUp | None = Field(None, description="What became of the patient. It is the case's.")
    deliveries: list[Delivery] = []
    images_kept: bool = Field(True, description="False once the retention time has passed.")

    @property
    def ended(self) -> bool:
        return self.status in ENDED

    @property
    def rejected(self) -> bool:
        return self.review is not None and self.review.decision == "rejected"


class Case(BaseModel):
    """One radiograph or scan of one patient, with its history."""

    id: str
    current_id: str = Field(description="The analysis that stands, or that stood until it was withdrawn.")
    conflicts: list[str] = Field(description="Other cases that hold this image under another patient.")
    revisions: list[Analysis] = Field(description="Every analysis of the case, newest first.")
