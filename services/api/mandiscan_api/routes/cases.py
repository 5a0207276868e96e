"""A case: one radiograph or scan of one patient, with every analysis of it."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Request

from mandiscan.cases import retention, views
from mandiscan.pacs.hooks import on_change
from mandiscan.schemas.analysis import Case
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.access import Admin, Caller, StoreDep, note_reading
from mandiscan_api.problems import Problem, documented

router = APIRouter(prefix="/v1/cases/{case_id}", tags=["Cases"])


def visible_case(
    case_id: Annotated[str, Path(description="An analysis's `case_id`.")], caller: Caller, store: StoreDep
) -> Case:
    if case := views.case_for(store, caller, case_id):
        return case
    raise Problem(404, ErrorCode.NOT_FOUND, "There is no such case.")


VisibleCase = Annotated[Case, Depends(visible_case)]


@router.get("", responses=documented(404))
def get_case(request: Request, caller: Caller, case: VisibleCase) -> Case:
    """The case with its history: the analysis that stands, and those before and after it."""
    note_reading(request, caller, "read", ",".join(analysis.id for analysis in case.revisions))
    return case


@router.delete("", status_code=204, responses=documented(404))
def delete_case(caller: Admin, case: VisibleCase, store: StoreDep) -> None:
    """Erase every analysis of the case and every file. Only the audit trail keeps their ids."""
    retention.delete_case(store, case.id, caller.id, on_change)
