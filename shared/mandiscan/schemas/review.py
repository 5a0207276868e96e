"""A clinician's decision on a result."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

Decision = Literal["confirmed", "rejected"]


class Review(BaseModel):
    decision: Decision
    note: str | None = None
    reviewer: str = Field(description="The reviewer's name.")
    reviewed_at: datetime
    verdict_changed: bool = Field(False, description="A reviewer's edits changed the software's verdict.")
