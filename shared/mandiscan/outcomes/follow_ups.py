"""Recording what became of a patient, and finding the referrals that have waited too long."""

from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import histories, patients, summaries, views
from mandiscan.cases.histories import History
from mandiscan.cases.records import FollowUpRecord
from mandiscan.cases.summaries import Summaries
from mandiscan.clinics import audit
from mandiscan.clinics.principals import Principal
from mandiscan.clinics.profile import PROFILE
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.follow_up import FollowUp, FollowUpChange, today


def record(store: Store, by: Principal, case_id: str, change: FollowUpChange | None) -> FollowUp | None:
    """Replace a case's follow-up, or with None remove it."""

    def body(tx: Transaction) -> FollowUp | None:
        if not (history := histories.load(tx, case_id)):
            raise Refusal(ErrorCode.NOT_FOUND, "There is no such case.")
        write(tx, by, history, change)
        return views.follow_up_of(history.current, history.case)

    return transact(store, body)


def write(tx: Transaction, by: Principal, history: History, change: FollowUpChange | None) -> None:
    case = history.case
    if case.follow_up:
        tx.write.incr(keyspace.UNSCRUBBED)  # Redis's append-only file still holds the one before
    case.follow_up = _changed(tx, by, history, change) if change else None
    audit.add(
        tx, case.clinic, by.id, "recorded follow-up" if change else "removed follow-up", history.current.id
    )
    histories.save(tx, history, None)


def _changed(tx: Transaction, by: Principal, history: History, change: FollowUpChange) -> FollowUpRecord:
    before = views.own_follow_up(history.current, history.case)
    referred_on, due_on = before and before.referred_on, None
    if change.state == "referred":
        if before and before.state == "referred":  # a new note must not restart the wait
            due_on = before.due_on
        else:
            referred_on = today()
            due_on = referred_on + timedelta(PROFILE.get(tx.store, by.clinic).overdue_after_days)
    return FollowUpRecord(
        **change.model_dump(exclude={"due_on"}),
        referred_on=referred_on,
        due_on=due_on and (change.due_on or due_on),
        recorded_at=datetime.fromtimestamp(tx.now, UTC),
        recorded_by=by.name or by.id,
        patient_id_digest=patients.id_digest(patients.known_id(history.current.patient)),
        issuer_digest=patients.id_digest(history.current.patient.issuer),
    )


def is_overdue(rows: Summaries) -> NDArray[np.bool_]:
    return np.asarray(rows["due_on"] < np.datetime64(today()))  # only a referral has the date


def overdue(store: Store, clinic: str) -> Summaries:
    """Longest overdue first."""
    rows = summaries.read_all(store, clinic)
    return np.sort(rows[is_overdue(rows)], order=["due_on", "analysis_id"])
