"""A clinician's part: the worklist, and confirming or rejecting a result."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse

from mandiscan.backend.transactions import transact
from mandiscan.cases import records, reviews, worklist
from mandiscan.cases.worklist import WorklistQuery
from mandiscan.clinics import audit
from mandiscan.pacs.hooks import on_change
from mandiscan.schemas.review import CaseReview, Review, ReviewRequest, Reviews
from mandiscan.schemas.worklist import Worklist
from mandiscan_api.access import Reader, Staff, StoreDep, Visible, note_reading
from mandiscan_api.problems import documented
from mandiscan_api.routes.analyses import loaded

router = APIRouter(prefix="/v1", tags=["Reviews"])


@router.get("/worklist")
def get_worklist(
    request: Request, caller: Reader, store: StoreDep, query: Annotated[WorklistQuery, Query()]
) -> Worklist:
    """The current analyses by what they wait for, and how many there are at each stage."""
    found = worklist.read(store, caller.clinic, query)
    if found.items:
        note_reading(request, caller, "listed", ",".join(analysis.id for analysis in found.items))
    return found


@router.get("/worklist.csv", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}})
def export_worklist(
    caller: Reader, store: StoreDep, query: Annotated[WorklistQuery, Query()]
) -> StreamingResponse:
    """Every row that matches, for a spreadsheet. `limit` does not apply."""
    audit.note(store, caller.clinic, caller.id, "exported worklist", audit.ANY_CASE)
    saved_as = {"Content-Disposition": 'attachment; filename="worklist.csv"'}
    return StreamingResponse(worklist.as_csv(store, caller.clinic, query), 200, saved_as, "text/csv")


@router.post("/analyses/{id}/reviews", status_code=201, responses=documented(404, 409))
def review_analysis(caller: Staff, record: Visible, store: StoreDep, asked: ReviewRequest) -> Review:
    """Confirm or reject the current revision under the caller's name. A later review replaces this one.

    Confirming signs the reports, which are then sent again. Rejecting withdraws them.
    """
    return transact(store, lambda tx: reviews.review(tx, *loaded(tx, record), caller, asked, on_change))


@router.get("/analyses/{id}/reviews", responses=documented(404))
def list_reviews(request: Request, caller: Reader, record: Visible, store: StoreDep) -> Reviews:
    """Every review of every revision of this analysis's case."""
    note_reading(request, caller, "read", record.id)
    case = records.read_case(store, record.case_id)
    items = [
        CaseReview(**dict(review), analysis_id=revision.id)
        for revision in records.read_many(store, case.revision_ids if case else [])
        for review in revision.reviews
    ]
    return Reviews(items=sorted(items, key=lambda review: review.reviewed_at, reverse=True))
