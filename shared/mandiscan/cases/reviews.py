"""A clinician confirms or rejects the revision that stands."""

from datetime import UTC, datetime

from mandiscan.backend.transactions import Transaction
from mandiscan.cases import histories, revisions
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


def _edits_changed_the_verdict(record: Record) -> bool:
    if not (record.edits and record.result):
        return False
    return not record.automatic or record.automatic.diagnosis.label != record.result.diagnosis.label
