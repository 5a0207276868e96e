"""A clinician's decision on a result."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Decision = Literal["confirmed", "rejected"]
Stage = Literal["to_review", "inconclusive", "referred", "done", "not_measured"]


class ReviewRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    decision: Decision
    note: str | None = Field(None, max_length=1000, description="For the clinic. No report or link shows it.")


class Review(BaseModel):
    decision: Decision
    note: str | None = None
    reviewer: str = Field(description="The reviewer's name.")
    clinic: str = Field(description="The clinic's name at that time.")
    reviewed_at: datetime
    edition: int = Field(1, description="Of the reports that it made. The unsigned ones are edition 0.")
    verdict_changed: bool = Field(False, description="A reviewer's edits changed the software's verdict.")


class CaseReview(Review):
    analysis_id: str


class Reviews(BaseModel):
    items: list[CaseReview] = Field(description="Newest first.")
