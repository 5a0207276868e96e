"""A clinician confirms or rejects the revision that stands."""

from datetime import UTC, datetime

from mandiscan.backend.transactions import Transaction
from mandiscan.cases import corrections, histories, revisions
from mandiscan.cases.histories import History, Hook
from mandiscan.cases.records import Record
from mandiscan.clinics import audit
from mandiscan.clinics.principals import Principal
from mandiscan.clinics.profile import PROFILE
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.review import Review, ReviewRequest

MAX_REVIEWS = 50  # of one revision: each makes new reports


def review(
    tx: Transaction, history: History, record: Record, by: Principal, asked: ReviewRequest, on_change: Hook
) -> Review:
    """Sign a revision. A request that repeats its latest review changes nothing."""
    revisions.check_stands(history, record)
    name, last = by.name or by.id, record.review
    if last and (last.decision, last.note, last.reviewer) == (asked.decision, asked.note, name):
        return last
    if len(record.reviews) >= MAX_REVIEWS:
        raise Refusal(ErrorCode.TOO_MANY_REVIEWS, f"This result has {MAX_REVIEWS} reviews. Analyse it again.")
    record.earlier_reviews = record.reviews
    record.edition += 1
    record.review = Review(
        decision=asked.decision,
        note=asked.note,
        reviewer=name,
        clinic=PROFILE.get(tx.store, record.clinic).name or record.clinic,
        reviewed_at=datetime.fromtimestamp(tx.now, UTC),
        edition=record.edition,
        verdict_changed=_edits_changed_the_verdict(record),
    )
    audit.add(tx, record.clinic, by.id, asked.decision, record.id)
    histories.save(tx, history, on_change)
    return record.review


def keep_rejection(history: History, record: Record) -> None:
    """A corrected name or age must not send out again the very result that a clinician has rejected."""
    basis = history.find(record.rerun_of)
    if not (basis and basis.review and basis.rejected and basis.result and record.result):
        return
    changed = {change.option for change in record.changed}
    is_same_result = (
        changed <= corrections.OF_JUDGING
        and record.result.diagnosis.label == basis.result.diagnosis.label
        and not record.patient.is_other_than(basis.patient)
    )
    if changed and is_same_result:
        record.edition += 1
        record.review = basis.review.model_copy(update={"edition": record.edition})


def _edits_changed_the_verdict(record: Record) -> bool:
    if not (record.edits and record.result):
        return False
    return not record.automatic or record.automatic.diagnosis.label != record.result.diagnosis.label
