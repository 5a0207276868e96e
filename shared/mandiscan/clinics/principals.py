"""Whoever acts: a key, a signed-in person or a DICOM caller. Rights and the audit trail know only this."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from mandiscan.runtime.settings import ClinicName, DicomCaller
from mandiscan.schemas.access import Role


class Principal(BaseModel):
    kind: Literal["key", "person", "dicom"]
    id: str = Field(description="Names the caller in the audit trail. It is not a secret.")
    clinic: ClinicName
    role: Role = Field(
        description="`submit` uploads and sees its own uploads; `read` sees all of the clinic's; "
        "`staff` does both; `admin` also deletes and changes settings."
    )
    name: str = Field("", max_length=100)
    created_at: datetime | None = None
    expires_at: datetime | None = Field(None, description="When the key, session or token stops working.")

    @property
    def only_sender(self) -> str | None:
        """The sender whose analyses alone this principal may see, if there is such a limit."""
        return self.id if self.role == "submit" else None

    def sees(self, clinic: str, sender: str) -> bool:
        return clinic == self.clinic and self.only_sender in (None, sender)


def of_dicom_caller(caller: DicomCaller) -> Principal:
    return Principal(kind="dicom", id=caller.ae_title, clinic=caller.clinic, role="submit")
