"""STOW-RS (PS3.18 10.5): instances from a PACS. The answer comes once they are safe, before any analysis."""

from email.message import Message
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from mandiscan.backend.store import Store
from mandiscan.cases.uploads import Upload
from mandiscan.clinics.principals import Principal
from mandiscan.network.multipart import Multipart
from mandiscan.pacs import series
from mandiscan.pacs.arrivals import Arrival
from mandiscan.pacs.transfers import Transfer
from mandiscan.pacs.triage import FILTER
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.access import StoreDep, Submitter
from mandiscan_api.bodies import receiving, stream_body
from mandiscan_api.problems import Problem, documented
from mandiscan_api.stow_answer import JSON, XML, answer

router = APIRouter(prefix="/dicomweb/studies", tags=["PACS"])

_FILE = {"schema": {"type": "string", "format": "binary"}}
_ANSWER = {JSON: {"schema": {"type": "object"}}, XML: {}}
_DOCUMENTATION: dict[str, Any] = {
    "response_class": Response,
    "openapi_extra": {
        "requestBody": {"required": True, "content": {"multipart/related": _FILE, "application/dicom": _FILE}}
    },
    "responses": {
        200: {"description": "Every instance was accepted.", "content": _ANSWER},
        202: {"description": "Some were accepted, and the rest are listed as failed.", "content": _ANSWER},
        409: {"description": "None was accepted.", "content": _ANSWER},
        **documented(400, 408, 413, 415, 507),
    },
}


@router.post("", **_DOCUMENTATION)
async def store_instances(request: Request, store: StoreDep, caller: Submitter) -> Response:
    """Takes DICOM files of any studies. Panoramics and jaw scans are analysed; the rest is skipped."""
    return await _receive(request, store, caller, None)


@router.post("/{study_uid}", **_DOCUMENTATION)
async def store_instances_of_study(
    request: Request, store: StoreDep, caller: Submitter, study_uid: Annotated[str, Path(max_length=64)]
) -> Response:
    """The same, but an instance of any other study fails."""
    return await _receive(request, store, caller, study_uid.upper())


async def _receive(request: Request, store: Store, caller: Principal, study_uid: str | None) -> Response:
    content_type = request.headers.get("content-type", "")
    is_multipart = _is_multipart(content_type)
    sender = series.Sender.of(caller)
    async with receiving(store, caller.clinic) as upload:
        parts = await run_in_threadpool(_Parts, upload, sender, study_uid)
        try:
            if is_multipart:
                body = Multipart(content_type, parts.begin, parts.write, parts.end)
                await stream_body(request, body.write)
                body.finish()
            else:
                parts.begin({})
                await stream_body(request, parts.write)
                await run_in_threadpool(parts.end)
            if not any(arrival.size for arrival in parts.arrivals):
                raise Problem(400, ErrorCode.NO_INSTANCES, "The request holds no DICOM instance.")
            await run_in_threadpool(parts.commit)
        except Exception:
            await run_in_threadpool(parts.abandon)
            raise
    return answer(parts.arrivals, request.headers.get("accept", ""))


def _is_multipart(content_type: str) -> bool:
    header = Message()
    header["content-type"] = content_type
    media_type, parts_type = header.get_content_type(), header.get_param("type", "application/dicom")
    if media_type == "multipart/related" and str(parts_type).lower().partition(";")[0] == "application/dicom":
        return True
    if media_type == "application/dicom":
        return False
    raise Problem(
        415,
        ErrorCode.UNSUPPORTED_MEDIA_TYPE,
        'Send DICOM files as multipart/related; type="application/dicom", or one as application/dicom.',
    )


class _Parts:
    """The instances of one request. None counts until the request has ended whole."""

    def __init__(self, upload: Upload, sender: series.Sender, study_uid: str | None) -> None:
        self.arrivals: list[Arrival] = []
        self._upload, self._store, self._study_uid = upload, upload.store, study_uid
        self._wanted = FILTER.get(self._store, sender.clinic)
        self._transfer = Transfer(self._store, sender)

    def begin(self, headers: dict[str, str]) -> None:
        most = self._store.settings.max_files
        if len(self.arrivals) >= most:
            raise Problem(413, ErrorCode.TOO_MANY_FILES, f"One request may hold at most {most:,} instances.")
        previous = self.arrivals[-1] if self.arrivals else None
        # An earlier request may have opened this series, which must not close while this one streams in.
        self._transfer.announce(previous)
        self.arrivals.append(Arrival(self._upload, self._wanted, self._study_uid, previous))

    def write(self, data: bytes) -> None:
        self.arrivals[-1].write(data)
        self._transfer.announce()

    def end(self) -> None:
        self.arrivals[-1].end()

    def commit(self) -> None:
        self._upload.sync()
        self._transfer.receive(self.arrivals, are_last=True)

    def abandon(self) -> None:
        self._transfer.end([arrival.lost() for arrival in self.arrivals], is_broken=True)
