"""An analysis's pictures and documents."""

import re
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from mandiscan.cases import report_files, revisions
from mandiscan.cases.records import Record
from mandiscan.cases.subjects import header_of, read_subject
from mandiscan.reports.health_record import fhir
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.access import Shown, is_by_link
from mandiscan_api.problems import Problem, documented
from mandiscan_api.waiting import next_event

router = APIRouter(prefix="/v1/analyses/{id}", tags=["Reports"])

MAIN_REPORTS = {
    "overlay.png": "The image with what was measured drawn on it.",
    "report.pdf": "For the physician, with a scan's sections. A failed analysis has one too, which says why.",
    "sr.dcm": "A DICOM structured report (TID 1500).",
    "mask.nii.gz": "A scan's labels on its own grid, as NIfTI: 1 is the mandible, and 1 + n is region n.",
    "seg.dcm": "The same labels as a DICOM Segmentation.",
}
OtherName = Annotated[
    str,
    Path(
        description="`preview.jpg`; for a scan `lines.csv`, `viewer.json`, `slices.jpg`, `arch.jpg`, "
        "`sections.json`, `sections.jpg` or `panorama.jpg`.",
        examples=["preview.jpg"],
    ),
]


def _media_type(name: str) -> str:
    return report_files.MEDIA_TYPES[name.partition(".")[2]]


def _header_names_another(record: Record) -> bool:
    header = header_of(record)
    return not header.is_reassigned and header.patient.name != header.as_in_files().patient.name


async def report_response(request: Request, record: Record, name: str) -> Response:
    if not re.fullmatch(report_files.NAME_PATTERN, name):
        raise report_files.no_such_report()
    if is_by_link(request) and name.endswith(".dcm") and _header_names_another(record):
        raise Problem(403, ErrorCode.FORBIDDEN, "This file repeats a DICOM header that has been corrected.")
    revisions.check_ended(record)
    store, kept = request.app.state.store, report_files.stored_name(record, name)
    deadline = time.monotonic() + report_files.PATIENCE_S
    with request.app.state.events.listening(report_files.topic(record.id, kept)) as heard:
        while (data := await run_in_threadpool(report_files.stored_or_request, store, record, kept)) is None:
            if time.monotonic() > deadline:
                raise report_files.too_slow()
            if payload := await next_event(heard, report_files.ASK_AGAIN_S):
                report_files.raise_announced(payload)
    saved_as = {"Content-Disposition": f'inline; filename="mandiscan-{record.id}-{name}"'}
    return Response(data, media_type=_media_type(name), headers=saved_as)


def _responses(*media_types: str) -> dict[int | str, dict[str, Any]]:
    content: dict[str, Any] = {media_type.partition(";")[0]: {} for media_type in media_types}
    rendered = {"description": "The file. The first request waits while it is rendered.", "content": content}
    return {200: rendered, **documented(404, 409, 410, 507)}


def _route_for(name: str) -> Callable[..., Awaitable[Response]]:
    async def get_report(request: Request, record: Shown) -> Response:
        return await report_response(request, record, name)

    return get_report


for _name, _description in MAIN_REPORTS.items():
    router.add_api_route(
        f"/{_name}",
        _route_for(_name),
        name=f"get_{_name.partition('.')[0]}",
        summary=f"Get {_name}",
        description=_description,
        response_class=Response,
        responses=_responses(_media_type(_name)),
    )


@router.get("/fhir.json", response_class=Response, responses=_responses(fhir.MEDIA_TYPE))
async def get_fhir_bundle(request: Request, record: Shown) -> Response:
    """A FHIR R4 transaction: the DiagnosticReport with its PDF, and the Observations. Safe to repeat."""
    pdf = bytes((await report_response(request, record, "report.pdf")).body)
    subject = await run_in_threadpool(read_subject, request.app.state.store, record)
    return Response(await run_in_threadpool(fhir.render_bundle, subject, pdf), media_type=fhir.MEDIA_TYPE)


@router.get("/{name}", response_class=Response, responses=_responses(*report_files.MEDIA_TYPES.values()))
async def get_other_file(request: Request, record: Shown, name: OtherName) -> Response:
    """The other files that are made from an analysis."""
    return await report_response(request, record, name)
