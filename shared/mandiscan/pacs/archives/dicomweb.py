"""QIDO-RS (PS3.18 10.6) and WADO-RS (PS3.18 10.4)."""

import json
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any
from urllib.parse import urlencode

import httpx
from pydicom import Dataset
from pydicom.tag import Tag

from mandiscan.network.attempts import Attempt, AttemptFailed, Unreachable, read_answer
from mandiscan.network.multipart import Multipart
from mandiscan.pacs.archives.archive import KEYS, Answer, Level, Misconfigured, Receiver, TooBroad, uid_of
from mandiscan.pacs.sources import DicomWeb
from mandiscan.runtime.settings import MB
from mandiscan.schemas.errors import Refusal

PAGE = 200  # the most that Azure's service takes
MAX_PAGE_BYTES = 32 * MB  # an archive may ignore the limit
# As stored, so that the archive transcodes nothing. The second is every archive's default (PS3.18 8.7.3.5.2).
_FILES = 'multipart/related; type="application/dicom"'
_ACCEPTED = (f"{_FILES}; transfer-syntax=*", _FILES)
_TOO_BROAD = (400, 413, 504)


class DicomWebArchive:
    def __init__(self, attempt: Attempt, source: DicomWeb) -> None:
        self._source, self._http = source, attempt.http(source.ca_pem)
        self._url = httpx.URL(str(source.url))

    def find(self, level: Level, keys: dict[str, str], most: int) -> Answer:
        """Many archives cap a page and do not say so, so only a page with nothing new ends a list."""
        query = dict(keys)
        path = "" if level == "STUDY" else f"/{query.pop('StudyInstanceUID')}/series"
        path += f"/{query.pop('SeriesInstanceUID')}/instances" if level == "IMAGE" else ""
        asked = query | {"includefield": _tags(level), "limit": min(most, PAGE)}
        matches: dict[str, Dataset] = {}
        offset = 0
        while len(matches) < most:
            page, says_more = self._page(path, asked | {"offset": offset}, level)
            found = {uid: match for match in page if (uid := uid_of(match, level))}
            if found.keys() <= matches.keys():
                return Answer(matches, is_cut=says_more)
            matches |= found
            offset += len(page)
        return Answer(matches, is_cut=True)

    def retrieve(self, receiver: Receiver, study_uid: str, series_uid: str, uid: str | None = None) -> None:
        path = f"/{study_uid}/series/{series_uid}" + (f"/instances/{uid}" if uid else "")
        for accepted in _ACCEPTED:
            with self._get(path, accepted) as reply:
                if reply.status_code in (400, 406) and accepted != _FILES:
                    continue
                if reply.status_code != httpx.codes.OK:  # 206 is only some of the instances
                    raise _refused(reply)
                _pass_on(reply, receiver)
                return

    def _page(self, path: str, query: dict[str, Any], level: Level) -> tuple[list[Dataset], bool]:
        with self._get(path, "application/dicom+json", query) as reply:
            if reply.status_code in _TOO_BROAD:
                raise TooBroad(str(_refused(reply)))
            if reply.status_code in (404, 405, 406) and level == "STUDY":
                raise Misconfigured(f"{_refused(reply)} Is the source's url its DICOMweb root?")
            if not reply.is_success:
                raise _refused(reply)
            body = read_answer(reply, MAX_PAGE_BYTES)
        try:
            page = [_dataset(match, level) for match in json.loads(body or b"[]")]
        except (ValueError, TypeError, RecursionError):
            raise AttemptFailed("The archive's answer is not DICOM JSON.") from None
        warning = reply.headers.get("warning", "")  # PS3.18 8.3.4.4.1, and its wording before 2019
        return page, "additional results" in warning.lower()

    def _get(
        self, path: str, accepted: str, query: dict[str, Any] | None = None
    ) -> AbstractContextManager[httpx.Response]:
        root = self._url.path.rstrip("/").removesuffix("/studies")
        # Orthanc 1.10 decodes no escape in a query: so no comma, and the wildcard as it is.
        encoded = urlencode(query or {}, doseq=True, safe="*/").encode()
        url = self._url.copy_with(path=f"{root}/studies{path}", query=encoded or None)
        headers = {"Accept": accepted} | self._source.bearer
        return self._http.stream("GET", url, headers=headers, auth=self._source.login)


@cache
def _tags(level: Level) -> list[str]:
    return [f"{Tag(keyword):08X}" for keyword in KEYS[level]]


def _dataset(match: Any, level: Level) -> Dataset:
    if not isinstance(match, dict):
        raise TypeError
    dataset = Dataset()
    for tag in _tags(level):
        with suppress(Exception):  # one malformed value must not hide a study
            dataset.update(Dataset.from_json({tag: match[tag]}))
    return dataset


def _pass_on(reply: httpx.Response, receiver: Receiver) -> None:
    try:
        content_type = reply.headers.get("content-type", "")
        parts = Multipart(content_type, lambda _: receiver.begin(), receiver.write, receiver.end)
        for piece in reply.iter_raw():
            parts.write(piece)
        parts.finish()
    except Refusal:
        raise AttemptFailed("The archive's answer was cut off, or holds no DICOM files.") from None


def _refused(reply: httpx.Response) -> AttemptFailed:
    words = f"The archive answered with HTTP {reply.status_code}."
    if reply.status_code == httpx.codes.UNAUTHORIZED:
        return Misconfigured(f"{words} Check the source's user name, password or token.")
    if reply.is_redirect:
        return Misconfigured(f"{words} No redirect is followed: give the final address as the source's url.")
    return Unreachable(words) if reply.status_code in (429, 502, 503) else AttemptFailed(words)
