"""What is kept of the instances that a PACS has sent, and of who sent them."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import BaseModel

from mandiscan.backend.refcounts import StoredFile
from mandiscan.cases import patients
from mandiscan.cases.records import ArchiveLink
from mandiscan.clinics.principals import Principal
from mandiscan.reading.dicom.roles import Role
from mandiscan.schemas.analysis import Source
from mandiscan.schemas.header import Header


class Sender(BaseModel):
    """A principal that sends instances, as an open series remembers it."""

    clinic: str
    name: str  # the principal's id
    source: Source
    archive: ArchiveLink | None = None

    @classmethod
    def of(cls, principal: Principal) -> Self:
        source: Source = "cstore" if principal.kind == "dicom" else "stow"
        return cls(clinic=principal.clinic, name=principal.id, source=source)


class Label(BaseModel):
    """What the headers of a series or a film say of it."""

    header: Header
    skip_on: tuple[str, ...]  # the refusal codes after which it is skipped, and not reported on


class Opening(BaseModel):
    version: Literal[1] = 1  # of the open members too
    sender: Sender
    label: Label

    @property
    def visit(self) -> str:
        return visit_of(self.sender.clinic, self.label.header)


class Member(BaseModel):
    """One instance. It has no file if it is known to exist but has not arrived whole."""

    fingerprint: str = ""  # of the header and of the pixels, with a dash between
    file: StoredFile | None = None
    sender: str = ""
    role: Role | None = None  # of what may be a slice
    # When the first and the last transfer that brought this content began, by Redis's clock
    first_sent: float = 0
    last_sent: float = 0
    guessed: bool = False  # it was lost before its header was read, so it may be of another series

    @property
    def header_hash(self) -> str:
        return self.fingerprint.partition("-")[0]

    @property
    def pixel_hash(self) -> str:
        return self.fingerprint.partition("-")[2]

    def holds(self, other: "Member") -> bool:
        """Whether its file is here, with the other's content."""
        return self.file is not None and self.fingerprint == other.fingerprint

    def awaited(self) -> "Member":
        """The same instance, to be sent again."""
        return Member(fingerprint=self.fingerprint, role=self.role)


Members = dict[str, Member]  # by SOP Instance UID


def files_of(members: Mapping[str, Member]) -> list[StoredFile]:
    return [member.file for member in members.values() if member.file]


def visit_of(clinic: str, header: Header) -> str:
    """A name for one study of one patient."""
    patient = header.patient
    return f"{clinic}:{patients.digest((header.study.uid, patient.issuer, patient.id or patient.name)):x}"
