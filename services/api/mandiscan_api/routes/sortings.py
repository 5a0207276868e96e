"""Which of many files belong together, told from their first bytes. Nothing is stored."""

import io
from functools import partial
from os.path import commonpath
from pathlib import PurePosixPath
from typing import Any

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field
from python_multipart.multipart import parse_options_header

from mandiscan.network.multipart import Multipart
from mandiscan.reading import limits
from mandiscan.reading.dicom.streams import HeaderBudget
from mandiscan.reading.files.sources import identified
from mandiscan.reading.studies import Entry, entry_of, sort_into_studies
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.access import Submitter
from mandiscan_api.bodies import stream_body
from mandiscan_api.problems import Problem, documented

router = APIRouter(prefix="/v1/sortings", tags=["Analyses"])

MAX_PATH = 1024
_HEADS = {
    "type": "array",
    "minItems": 1,
    "items": {"type": "string", "format": "binary"},
    "description": "The first bytes of each file; 8 kB mostly do. Its file name is its path in the folder.",
}
_FORM = {"type": "object", "required": ["file"], "properties": {"file": _HEADS}}


class SortedStudy(BaseModel):
    name: str = Field(description="The file, or the folder of a scan. Empty for slices in no folder.")
    files: list[int] = Field(description="Send these together to `POST /v1/analyses`.")


class LeftOut(BaseModel):
    file: int
    code: str
    detail: str


class Sorted(BaseModel):
    """Files are counted from 0, as they were sent. Each is in one study, or is left out."""

    studies: list[SortedStudy]
    left_out: list[LeftOut]
    cut_short: list[int] = Field(
        description="These ended within their header, and were taken as damaged. "
        "If you have more of any, ask again with more of it."
    )


def _no_file() -> Problem:
    return Problem(422, ErrorCode.NO_FILE, "Send each file as a form part named `file`, with a file name.")


class _Head(io.BytesIO):
    """The start of a file, which notes when a reader wanted more."""

    def __init__(self, data: bytes, ran_out: list[bool]) -> None:
        super().__init__(data)
        self._ran_out = ran_out

    def read(self, size: Any = -1) -> bytes:
        data = super().read(size)
        if len(data) != size:
            self._ran_out.append(True)
        return data


class _Heads:
    """Keeps only the entry of each part, so that memory does not grow with the body."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.cut_short: list[int] = []
        self._budget = HeaderBudget()
        self._data = bytearray()

    def begin(self, headers: dict[str, str]) -> None:
        if len(self.entries) >= limits.MAX_FILES:
            detail = f"At most {limits.MAX_FILES:,} files can be sorted at once."
            raise Problem(413, ErrorCode.TOO_MANY_PARTS, detail)
        about = parse_options_header(headers.get("content-disposition"))[1]
        if about.get(b"name") != b"file" or not (name := about.get(b"filename")):
            raise _no_file()
        self._path = PurePosixPath(name.decode(errors="replace")[-MAX_PATH:].lstrip("/"))
        self._data.clear()

    def write(self, data: bytes) -> None:
        self._data += data[: limits.MAX_HEADER_BYTES - len(self._data)]

    def end(self) -> None:
        ran_out: list[bool] = []
        file = identified(partial(_Head, bytes(self._data), ran_out), len(self._data))
        entry = entry_of(self._path, file, is_picked=len(self._path.parts) < 2, budget=self._budget)
        self._budget.enforce()
        if file.is_dicom and ran_out and not entry.role and len(self._data) < limits.MAX_HEADER_BYTES:
            self.cut_short.append(len(self.entries))
        self.entries.append(entry)

    def sorted(self) -> Sorted:
        sorting = sort_into_studies(self.entries)
        return Sorted(
            studies=[
                SortedStudy(name=commonpath([self.entries[index].path for index in files]), files=files)
                for files in sorting.studies
            ],
            left_out=[
                LeftOut(file=index, code=reason.code, detail=reason.detail)
                for index, reason in sorting.left_out.items()
            ],
            cut_short=self.cut_short,
        )


@router.post(
    "",
    responses=documented(408),
    openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}},
)
async def sort_files(request: Request, _: Submitter) -> Sorted:
    """Sort many files into studies before sending any, by the rule of `mandiscan analyse`."""
    heads = _Heads()
    parts = Multipart(request.headers.get("content-type", ""), heads.begin, heads.write, heads.end)
    await stream_body(request, parts.write)
    parts.finish()
    if not heads.entries:
        raise _no_file()
    return await run_in_threadpool(heads.sorted)
