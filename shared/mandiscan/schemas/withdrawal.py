"""Why a result must no longer be relied on."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

Reason = Literal[
    "wrong_patient",
    "corrected_in_pacs",
    "rejected_in_pacs",
    "correction_deleted",
    "rejected",
    "deleted",
    "replaced",
]
_DETAILS: dict[Reason, str] = {
    "wrong_patient": "The image is of another patient.",
    "corrected_in_pacs": "The PACS has corrected the image's patient or study.",
    "rejected_in_pacs": "The PACS has rejected the image.",
    "correction_deleted": "The PACS had moved the image to another patient, whose result has been deleted.",
    "deleted": "The result has been deleted, and the one before stands again.",
    "replaced": "Another result has replaced it, which this destination does not take.",
    "rejected": "A clinician has rejected the result.",
}


class Withdrawal(BaseModel):
    reason: Reason
    detail: str = Field(description="The reason, as a sentence.")
    withdrawn_at: datetime

    @classmethod
    def of(cls, reason: Reason, at_s: float) -> "Withdrawal":
        return cls(reason=reason, detail=_DETAILS[reason], withdrawn_at=datetime.fromtimestamp(at_s, UTC))


class PatientSettlement(BaseModel, extra="forbid"):
    patient: Literal["this", "other", "both"] = Field(
        description="Whose image it is. `this`: this case's patient, so the cases in `conflicts` are "
        "withdrawn. `other`: this case is withdrawn. `both`: they are one person, and every case stands."
    )
