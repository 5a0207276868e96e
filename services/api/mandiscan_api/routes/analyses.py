"""Submit, poll, list and delete."""

from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import histories, idempotency, records, retention, search, views
from mandiscan.cases.histories import History
from mandiscan.cases.records import Record
from mandiscan.cases.search import Search
from mandiscan.cases.submission import submit
from mandiscan.pacs.hooks import on_change
from mandiscan.schemas.analysis import Analysis
from mandiscan_api import forms
from mandiscan_api.access import (
    Admin,
    Caller,
    Shown,
    StoreDep,
    Submitter,
    Visible,
    is_by_link,
    not_found,
    note_reading,
)
from mandiscan_api.bodies import receiving
from mandiscan_api.problems import documented
from mandiscan_api.waiting import MAX_WAIT_S, until_ended

router = APIRouter(prefix="/v1/analyses", tags=["Analyses"])

Wait = Annotated[
    float,
    Query(
        ge=0,
        allow_inf_nan=False,
        description=f"Answer when the analysis ends, or after this many seconds (at most {MAX_WAIT_S}).",
    ),
]
SUBMITTED: dict[int | str, dict[str, Any]] = {
    200: {"model": Analysis, "description": "It ended within `wait`."}
}
IdempotencyKey = Annotated[
    str | None,
    Header(
        max_length=255,
        description="Any unique text. For a day, the same request sent with the same text and API key "
        "returns the first analysis instead of making another.",
    ),
]


class Page(BaseModel):
    items: list[Analysis]
    next: str | None = Field(description="Send as `cursor` for the next page. Null on the last.")


def loaded(tx: Transaction, record: Record) -> tuple[History, Record]:
    """A revision with its case, in order to change them."""
    if found := histories.load_revision(tx, record.id):
        return found
    raise not_found()


async def public(request: Request, record: Record) -> Analysis:
    for analysis in await run_in_threadpool(views.analyses, request.app.state.store, [record]):
        return analysis
    raise not_found()


async def answer(request: Request, response: Response, record: Record, wait_s: float) -> Analysis:
    """The answer to a submission: 202, or 200 if the caller waited and it has ended."""
    record = await until_ended(request, record, wait_s)
    response.status_code = 200 if wait_s and record.ended else 202
    response.headers["Location"] = f"{router.prefix}/{record.id}"
    return await public(request, record)


@router.post(
    "",
    status_code=202,
    response_description="The files are safe, and the analysis will end. Poll its `Location`.",
    responses=SUBMITTED | documented(404, 408, 507),
    openapi_extra=forms.openapi(),
)
async def submit_analysis(
    request: Request,
    response: Response,
    caller: Submitter,
    store: StoreDep,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Analysis:
    """Send one panoramic (PNG, JPEG, TIFF or DICOM) or one CBCT scan (its DICOM files, or a ZIP).

    Use form data with one or more `file` parts and the options as fields, or send one file as the whole body
    with the options in the query. An image that cannot be measured ends as `failed`, with the reason.
    """
    async with receiving(store, caller.clinic, digest=bool(idempotency_key)) as upload:
        form = await forms.read_form(request, upload)
        options = forms.parse_options(form.fields)

        def body(tx: Transaction) -> Record:
            keyed = idempotency.keyed_request(caller, idempotency_key, form.files, options)
            if keyed and (earlier := idempotency.earlier(tx, keyed)):
                return earlier
            record = submit(
                tx,
                caller,
                form.files,
                options,
                file_name=form.file_name,
                idempotency=keyed.redis_key if keyed else None,
            )
            if keyed:
                idempotency.remember(tx, keyed, record)
            return record

        await run_in_threadpool(upload.sync)
        record = await run_in_threadpool(transact, store, body)
    return await answer(request, response, record, wait)


@router.get("")
def list_analyses(
    request: Request, caller: Caller, store: StoreDep, query: Annotated[Search, Query()]
) -> Page:
    """The current analysis of each of the clinic's cases, newest first. Every given filter must match."""
    ids, cursor = search.find(store, caller.clinic, query, caller.only_sender)
    found = records.read_many(store, ids)
    if found:
        note_reading(request, caller, "listed", ",".join(record.id for record in found))
    return Page(items=views.analyses(store, found), next=cursor)


@router.get("/{id}", responses=documented(404))
async def get_analysis(request: Request, record: Shown, wait: Wait = 0) -> Analysis:
    """The analysis, with its `result` or `error` once it has ended."""
    analysis = await public(request, await until_ended(request, record, wait))
    return views.for_link(analysis) if is_by_link(request) else analysis


@router.delete("/{id}", status_code=204, responses=documented(404))
def delete_analysis(caller: Admin, record: Visible, store: StoreDep) -> None:
    """Erase the record and every file, also in mid-analysis. Only the audit trail keeps its id.

    If it was current, the one before stands again, unless the PACS had corrected its patient. To erase a
    whole case, use `DELETE /v1/cases/{case_id}`.
    """
    retention.delete(store, record.id, caller.id, on_change)
