"""A person says whose image a case holds."""

from mandiscan.backend.transactions import Transaction
from mandiscan.cases import histories, revisions
from mandiscan.cases.histories import History
from mandiscan.clinics import audit
from mandiscan.clinics.principals import Principal
from mandiscan.pacs import conflicts
from mandiscan.pacs.hooks import on_change
from mandiscan.schemas.withdrawal import PatientSettlement


def settle(tx: Transaction, history: History, settlement: PatientSettlement, by: Principal) -> None:
    if settlement.patient == "other":
        conflicts.withdraw(tx, history, "wrong_patient", by.id, on_change)
        return
    if history.current.withdrawal:
        revisions.reinstate(history, tx.now)
        history.case.copies = []
        histories.save(tx, history, on_change)  # which finds its conflicts again
    if settlement.patient == "this":
        for id in list(history.case.conflicts):
            if other := histories.load(tx, id):
                conflicts.withdraw(tx, other, "wrong_patient", by.id, on_change)
    conflicts.unmark(tx, history)
    audit.add(tx, by.clinic, by.id, f"settled patient ({settlement.patient})", history.current.id)
    histories.save(tx, history, None)
