"""A case: one radiograph or scan of one patient, with every analysis of it."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Request

from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import histories, retention, views
from mandiscan.pacs import settlements
from mandiscan.pacs.hooks import on_change
from mandiscan.schemas.analysis import Case
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.withdrawal import PatientSettlement
from mandiscan_api.access import Admin, Caller, Staff, StoreDep, note_reading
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


@router.post("/settlements", responses=documented(404))
def settle_patient(
    request: Request, caller: Staff, case: VisibleCase, store: StoreDep, settlement: PatientSettlement
) -> Case:
    """Say whose image this is: for a case with `conflicts`, or to withdraw or reinstate any case.

    A withdrawn case leaves the lists and the figures, and all that was delivered of it is taken back.
    """

    def body(tx: Transaction) -> None:
        if history := histories.load(tx, case.id):
            settlements.settle(tx, history, settlement, caller)

    transact(store, body)
    return get_case(request, caller, visible_case(case.id, caller, store))
