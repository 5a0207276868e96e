"""What both protocols offer."""

import re
from dataclasses import dataclass
from typing import Literal, Protocol

from pydicom import Dataset

from mandiscan.network.attempts import AttemptFailed

Level = Literal["STUDY", "SERIES", "IMAGE"]

# The return keys. An archive may leave out any but the UIDs.
KEYS: dict[Level, tuple[str, ...]] = {
    "STUDY": (
        "StudyInstanceUID",
        "StudyDate",
        "StudyTime",
        "StudyDescription",
        "ModalitiesInStudy",
        "NumberOfStudyRelatedSeries",
        "NumberOfStudyRelatedInstances",
        "PatientID",
        "PatientBirthDate",
        "PatientAge",
        "PatientSex",
    ),
    "SERIES": (
        "SeriesInstanceUID",
        "Modality",
        "SeriesDescription",
        "ProtocolName",
        "BodyPartExamined",
        "NumberOfSeriesRelatedInstances",
    ),
    "IMAGE": ("SOPInstanceUID", "SOPClassUID", "Rows", "Columns", "NumberOfFrames"),
}


class Misconfigured(AttemptFailed):
    """Trying again is of no use until someone changes a setting."""


class TooBroad(AttemptFailed):
    """The archive refused a query in a way that a narrower one may avoid."""


@dataclass(frozen=True)
class Answer:
    matches: dict[str, Dataset]  # by UID
    is_cut: bool  # it is known that there are more


class Receiver(Protocol):
    """Takes DICOM files, one after another."""

    def begin(self) -> None: ...
    def write(self, data: bytes) -> None: ...
    def end(self) -> None: ...


class Archive(Protocol):
    def find(self, level: Level, keys: dict[str, str], most: int) -> Answer:
        """`keys` are matching keys by keyword, with the UIDs of the levels above."""

    def retrieve(self, receiver: Receiver, study_uid: str, series_uid: str, uid: str | None = None) -> None:
        """A series, or one instance of it. Raises `AttemptFailed` unless all of it was sent."""


def uid_of(match: Dataset, level: Level) -> str | None:
    """It will stand in a URL and in an identifier. Letters are not allowed, but some units write them."""
    uid = str(match.get(KEYS[level][0], "")).strip("\0 ")
    return uid if re.fullmatch(r"[0-9A-Za-z][0-9A-Za-z._-]{0,127}", uid) else None
