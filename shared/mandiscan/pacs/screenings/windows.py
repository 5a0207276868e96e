"""Listing every study of an archive that may cap its answers, and may not say so.

Unless the archive is known to mark a capped answer, only one that is shorter than an earlier one is sure to
be whole. Any other is asked for again in parts: by date, then by the end of the patient's ID, and last by
time of day, which many studies lack.
"""

import re
import string
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from statistics import median_low

from pydantic import BaseModel
from pydicom import Dataset

from mandiscan.cases.search_days import FIRST_DAY, LAST_DAY
from mandiscan.reading.dicom import tags

WHOLE_DAY_S = (0, 86_399)
_ID_CHARACTERS = string.digits + string.ascii_letters + "-./"  # and any other that an answer shows
_DAY = timedelta(days=1)


class Window(BaseModel, frozen=True):
    """A part of an archive. Bounds are inclusive."""

    first: date = FIRST_DAY
    last: date = LAST_DAY
    time_s: tuple[int, int] = WHOLE_DAY_S
    patient_id: str = "*"
    seemed_whole: bool = False  # the answer for the window that this is a part of

    @property
    def keys(self) -> dict[str, str]:
        keys = {}
        if (self.first, self.last) != (FIRST_DAY, LAST_DAY):  # without it, studies with no date match too
            keys["StudyDate"] = f"{self.first:%Y%m%d}-{self.last:%Y%m%d}"
        if self.time_s != WHOLE_DAY_S:
            keys["StudyTime"] = f"{_clock(self.time_s[0])}-{_clock(self.time_s[1])}.999999"
        if self.patient_id != "*":
            keys["PatientID"] = self.patient_id
        return keys

    def holds(self, study: Dataset) -> bool:
        """What a study does not state, it matches (PS3.4 C.2.2.1.2)."""
        day, second, id = day_of(study), _second_of(study), _patient_id(study).casefold()
        return (
            (day is None or self.first <= day <= self.last)
            and (second is None or self.time_s[0] <= second <= self.time_s[1])
            and (not id or id.endswith(self.patient_id.removeprefix("*").casefold()))
        )


def split(window: Window, studies: Sequence[Dataset], *, is_capped: bool) -> list[Window]:
    """The window's parts, newest first. `is_capped` if the archive is known to cap its answers."""
    if not all(map(window.holds, studies)):  # the archive ignores a key, and would answer the same again
        return []
    changes: list[dict[str, object]]
    seconds = [_second_of(study) for study in studies]
    days = [day for study in studies if (day := day_of(study))]
    if window.first < window.last and (days or not studies):  # one with no date may match every range
        day = median_low(days) if days else window.first + (window.last - window.first) // 2
        spans = (day + _DAY, window.last), (day, day), (window.first, day - _DAY)
        changes = [{"first": first, "last": last} for first, last in spans if first <= last]
    elif patterns := _id_patterns(window.patient_id, studies, is_capped):
        changes = [{"patient_id": pattern} for pattern in patterns]
    elif days and window.time_s[0] < window.time_s[1] and None not in seconds:
        at = median_low(second or 0 for second in seconds)
        times = (at + 1, window.time_s[1]), (at, at), (window.time_s[0], at - 1)
        changes = [{"time_s": time_s} for time_s in times if time_s[0] <= time_s[1]]
    else:
        return []
    return [window.model_copy(update=change) for change in changes]


def day_of(study: Dataset) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(tags.code(study, "StudyDate").replace(".", ""))
    return None


def _id_patterns(pattern: str, studies: Sequence[Dataset], is_capped: bool) -> list[str]:
    ids = set(map(_patient_id, studies))
    if not (pattern.startswith("*") and ids) or "" in ids or (len(ids) == 1 and not is_capped):
        return []
    ending = pattern[1:]
    seen = "".join(id.removesuffix(ending)[-1:] for id in sorted(ids))
    characters = [one for one in dict.fromkeys(_ID_CHARACTERS + seen) if one.isascii() and one not in "*?\\ "]
    return [f"*{character}{ending}" for character in characters] + [ending] * bool(ending)


def _patient_id(study: Dataset) -> str:
    return tags.text(study, "PatientID") or ""


def _second_of(study: Dataset) -> int | None:
    found = re.match(r"([01]\d|2[0-3]):?([0-5]\d)?:?([0-5]\d)?", tags.code(study, "StudyTime"))
    return 3600 * int(found[1]) + 60 * int(found[2] or 0) + int(found[3] or 0) if found else None


def _clock(second: int) -> str:
    return f"{second // 3600:02}{second // 60 % 60:02}{second % 60:02}"
