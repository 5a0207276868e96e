"""Follow-up, the patient over time, and the clinic's own figures."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from mandiscan.cases import records, summaries, views
from mandiscan.clinics import audit
from mandiscan.outcomes import follow_ups
from mandiscan.outcomes.cohort_table import cohort_csv
from mandiscan.outcomes.dxa_import import ImportOptions, import_t_scores
from mandiscan.outcomes.dxa_table import MAX_TABLE_BYTES
from mandiscan.outcomes.priors import priors_of
from mandiscan.outcomes.selection import CaseSelection
from mandiscan.outcomes.statistics import statistics_of
from mandiscan.schemas.analysis import Analysis
from mandiscan.schemas.follow_up import FollowUp, FollowUpChange, Imported
from mandiscan.schemas.priors import Priors
from mandiscan.schemas.statistics import Statistics
from mandiscan_api.access import Caller, Reader, Staff, StoreDep, Visible, note_reading
from mandiscan_api.problems import documented
from mandiscan_api.routes.cases import VisibleCase
from mandiscan_api.small_files import file_body, read_file

router = APIRouter(prefix="/v1", tags=["Outcomes"])


class Overdue(BaseModel):
    items: list[Analysis] = Field(description="Longest overdue first.")
    total: int


@router.put("/cases/{case_id}/follow-up", responses=documented(404))
def set_follow_up(caller: Staff, case: VisibleCase, store: StoreDep, change: FollowUpChange) -> FollowUp:
    """Record what became of the patient. Any case may have a T-score, whether or not its result refers."""
    follow_up = follow_ups.record(store, caller, case.id, change)
    assert follow_up
    return follow_up


@router.delete("/cases/{case_id}/follow-up", status_code=204, responses=documented(404))
def remove_follow_up(caller: Staff, case: VisibleCase, store: StoreDep) -> None:
    """Erase a follow-up that was recorded by mistake."""
    follow_ups.record(store, caller, case.id, None)


@router.get("/overdue-referrals")
def list_overdue_referrals(
    request: Request,
    caller: Reader,
    store: StoreDep,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Overdue:
    """The cases that are referred, and still not examined after their `due_on`."""
    rows = follow_ups.overdue(store, caller.clinic)
    if ids := summaries.analysis_ids(rows[offset : offset + limit]):
        note_reading(request, caller, "listed", ",".join(ids))
    return Overdue(items=views.analyses(store, records.read_many(store, ids)), total=len(rows))


@router.post("/t-scores", responses=documented(408), openapi_extra=file_body("CSV or .xlsx."))
async def import_table_of_t_scores(
    request: Request, caller: Staff, store: StoreDep, options: Annotated[ImportOptions, Query()]
) -> Imported:
    """Record the T-scores of a table with the columns `patient_id`, `t_score` and, at best, `dxa_date`.

    Each goes to the patient's nearest panoramic. If any cell cannot be read, nothing is recorded.
    """
    table = await read_file(request, MAX_TABLE_BYTES)
    return await run_in_threadpool(import_t_scores, store, caller, table, options)


@router.get("/analyses/{id}/priors", responses=documented(404))
def list_priors(request: Request, caller: Caller, record: Visible, store: StoreDep) -> Priors:
    """The current analyses of this patient's earlier cases, each with the change since. No link opens it."""
    if items := priors_of(store, caller, record):
        note_reading(request, caller, "listed", ",".join(prior.id for prior in items))
    return Priors(items=items)


@router.get("/statistics")
def get_statistics(
    caller: Reader, store: StoreDep, selection: Annotated[CaseSelection, Query()]
) -> Statistics:
    """Counts and rates by month and unit, and the accuracy against the recorded DXA results."""
    return statistics_of(store, caller.clinic, selection)


@router.get("/cohort.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def get_cohort(caller: Reader, store: StoreDep, selection: Annotated[CaseSelection, Query()]) -> Response:
    """The measured panoramics that have a T-score, as `mandiscan evaluate` and `train` read them."""
    audit.note(store, caller.clinic, caller.id, "exported cohort", audit.ANY_CASE)
    saved_as = {"Content-Disposition": 'attachment; filename="cohort.csv"'}
    return Response(cohort_csv(store, caller.clinic, selection), media_type="text/csv", headers=saved_as)
