"""A screening of an archive, as clients ask for it and see it."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from mandiscan.schemas.follow_up import Day
from mandiscan.schemas.header import Patient
from mandiscan.schemas.options import Sex

ScreeningStatus = Literal["running", "paused", "finished", "failed", "cancelled"]
SOURCE_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"
_Age = Annotated[int, Field(ge=0, le=150)]
_Pace = Annotated[int, Field(ge=1, le=1_000_000)]


class Selection(BaseModel, extra="forbid"):
    """Which patients to screen, and what to do with the results. An unknown age or sex excludes nobody."""

    min_age: _Age | None = Field(None, description="In years, on the day of the study.")
    max_age: _Age | None = Field(None, description="Inclusive.")
    sex: Sex | None = None
    deliver: bool = Field(False, description="Send the results to the clinic's destinations.")
    keep_images: bool = Field(
        False, description="Keep every image. Otherwise only a referral's is; the others are fetched again."
    )

    @model_validator(mode="after")
    def _ages_in_order(self) -> Self:
        if self.max_age is not None and self.max_age < (self.min_age or 0):
            raise ValueError("min_age is above max_age")
        return self

    def includes(self, patient: Patient) -> bool:
        if self.sex and patient.sex not in (None, self.sex):
            return False
        if patient.age is None:
            return True
        return patient.age >= (self.min_age or 0) and (
            self.max_age is None or int(patient.age) <= self.max_age
        )


class ScreeningRequest(Selection):
    source: str = Field(pattern=SOURCE_NAME, description="A name from `GET /v1/sources`.")
    date_from: Day = Field(None, description="Of the study.")
    date_to: Day = Field(None, description="Inclusive.")
    count_first: bool = Field(
        False, description="Fetch nothing: count the studies, then pause until resumed."
    )
    per_hour: _Pace | None = Field(None, description="The most studies to fetch in an hour, evenly spaced.")

    @model_validator(mode="after")
    def _dates_in_order(self) -> Self:
        if self.date_from and self.date_to and self.date_from > self.date_to:
            raise ValueError("date_from is after date_to")
        return self


class Pace(BaseModel, extra="forbid"):
    per_hour: _Pace | None = Field(description="The most studies to fetch in an hour. Null for no limit.")


class FailedStudy(BaseModel):
    study_uid: str
    reason: str


class Screening(BaseModel):
    id: str
    status: ScreeningStatus = Field(description="`finished` once every analysis has ended.")
    found: int = Field(0, description="Studies of the selection that may hold a panoramic or a jaw scan.")
    done: int = Field(0, description="Of those, the ones that need nothing more.")
    counted: bool = Field(False, description="Whether the search is over, so that `found` is final.")
    request: ScreeningRequest
    scheduled: bool = Field(False, description="Whether this is a source's latest scheduled check.")
    created_at: datetime
    progressed_at: datetime = Field(description="When it was last started or resumed, or took a step.")
    ended_at: datetime | None = None
    error: str | None = Field(None, description="Why it failed or, while it runs, why it is waiting.")

    searched: int = Field(0, description="Studies that the archive listed, of any kind.")
    already_analysed: int = Field(
        0, description="Of the studies done: those that an earlier analysis covers."
    )
    skipped: int = Field(0, description="What was fetched, and turned out to be something else.")
    not_fetched: int = Field(0, description="Of the studies done: those that the archive did not hand over.")
    measured: int = Field(0, description="Analyses that gave a result. A study may hold several images.")
    referred: int = Field(0, description="Of those, the ones that refer the patient.")
    not_measured: int = Field(0, description="Analyses that ended with a reason instead.")
    failures: list[FailedStudy] = Field([], description="Up to 100 of the studies that were not fetched.")
    incomplete_days: list[str] = Field([], description="Days on which the archive may have hidden studies.")


class Screenings(BaseModel):
    items: list[Screening] = Field(description="Newest first.")
