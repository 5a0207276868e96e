"""The state of a case's deliveries. Each is a due time, so it survives any restart."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import get_args

from mandiscan.backend import schedule
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import histories
from mandiscan.cases.histories import History
from mandiscan.cases.records import CaseDelivery, CaseRecord, Recall, Record
from mandiscan.cases.subjects import report_status
from mandiscan.clinics import audit
from mandiscan.pacs.destinations import DESTINATIONS, Destination, HealthRecord, Webhook
from mandiscan.schemas.results.presentation import ReportStatus

# Short enough that reports follow soon after a PACS is back; the attempts then last about a week.
LONGEST_WAIT_S = 60
MAX_ATTEMPTS = 10_000
REPLACED = "A later analysis replaces this one."


def follow(tx: Transaction, history: History) -> None:
    """Deliver what has ended, and stop delivering what has been replaced or removed."""
    case = history.case
    for delivery in case.deliveries:
        record = history.find(delivery.analysis_id)
        if delivery.state == "pending" and (not record or record.superseded_by):
            delivery.state, delivery.error = "cancelled", REPLACED
            for background in (False, True):
                schedule.cancel(tx, "delivery", _due_key(delivery), lane=_lane(case, delivery, background))
    _recall_removed(tx, history)
    case.deliveries = [delivery for delivery in case.deliveries if history.find(delivery.analysis_id)]
    for record in history.ended:
        if not record.archive or record.archive.deliver or case.deliveries:  # a screening's, only if asked
            start(tx, case, record)
    for delivery in _to_health_records(tx, history):
        if delivery.analysis_id == history.current.id and _reopen_if_behind(history, delivery):
            schedule.add(
                tx, "delivery", _due_key(delivery), lane=_lane(case, delivery, history.current.background)
            )


def _to_health_records(tx: Transaction, history: History) -> list[CaseDelivery]:
    if not (history.revisions and history.case.deliveries):
        return []
    known = DESTINATIONS.get(tx.store, history.case.clinic)
    return [one for one in history.case.deliveries if isinstance(known.get(one.destination), HealthRecord)]


def _recall_removed(tx: Transaction, history: History) -> None:
    """A health record shows the last that it got. If that is deleted, it must get what stands again."""
    case, removed = history.case, {record.id: record for record in history.removed}
    for delivery in _to_health_records(tx, history) if removed else []:
        record, name = removed.get(delivery.analysis_id), delivery.destination
        standing = find(case, history.current.id, name)
        if not record or (record.superseded_by and standing and standing.state == "delivered"):
            continue
        gone = record.model_copy(update={"superseded_by": history.current.id, "files": [], "origin": None})
        case.recalls.append(
            Recall(destination=name, record=gone, deleted_at=datetime.fromtimestamp(tx.now, UTC))
        )
        if not history.current.ended:
            continue
        if not standing:
            case.deliveries.append(standing := CaseDelivery(analysis_id=history.current.id, destination=name))
        standing.state, standing.sent = "delivered", []  # and so behind


def _reopen_if_behind(history: History, delivery: CaseDelivery) -> bool:
    """`sent` holds the status that a health record has accepted. A review may have changed it since."""
    status = report_status(history.current, history.revisions)
    if status in delivery.sent:
        return False
    delivery.sent = [each for each in delivery.sent if each not in get_args(ReportStatus)]
    if delivery.state != "delivered":
        return False
    delivery.state, delivery.attempts, delivery.error = "pending", 0, None
    return True


def start(tx: Transaction, case: CaseRecord, record: Record) -> None:
    """Schedule an ended revision for each destination that is due its reports and has not got them."""
    if record.superseded_by:
        return
    for name, destination in DESTINATIONS.get(tx.store, case.clinic).items():
        delivery = find(case, record.id, name)
        if (delivery and delivery.state == "delivered") or not _is_due(case, record, name, destination):
            continue
        if not delivery:
            case.deliveries.append(delivery := CaseDelivery(analysis_id=record.id, destination=name))
        delivery.state, delivery.attempts, delivery.error = "pending", 0, None
        schedule.add(tx, "delivery", _due_key(delivery), lane=_lane(case, delivery, record.background))


def find(case: CaseRecord, id: str, name: str) -> CaseDelivery | None:
    return next((one for one in case.deliveries if (one.analysis_id, one.destination) == (id, name)), None)


def _due_key(delivery: CaseDelivery) -> str:
    return f"{delivery.analysis_id}:{delivery.destination}"


def _lane(case: CaseRecord, delivery: CaseDelivery, background: bool) -> str:
    return f"{case.clinic}/{delivery.destination}{'/background' if background else ''}"


def at_once(lane: str) -> int:
    """How many deliveries of a lane a worker attempts at a time."""
    return 2 if lane.count("/") > 1 else 8


def _is_due(case: CaseRecord, record: Record, name: str, destination: Destination) -> bool:
    if isinstance(destination, Webhook) or record.source in ("stow", "cstore", "archive"):
        return True
    if not record.current:
        return False
    if record.archive:
        return True
    # A corrected result follows the case's earlier ones to wherever they went.
    if any(one.destination == name and one.analysis_id != record.id for one in case.deliveries):
        return True
    filed_under = record.patient.id if isinstance(destination, HealthRecord) else record.study.uid
    return destination.uploads and filed_under is not None and not record.sample


def note_attempt(store: Store, id: str, name: str, sent: list[str], error: str | None) -> float | None:
    """Record what an attempt got across, even if cancelled meanwhile. Returns the wait for the next."""

    def update(tx: Transaction, case: CaseRecord, delivery: CaseDelivery) -> None:
        delivery.attempts += 1
        delivery.sent += [report for report in sent if report not in delivery.sent]
        if not error and delivery.state != "delivered":
            delivery.state, delivery.error = "delivered", None
            delivery.delivered_at = datetime.fromtimestamp(tx.now, UTC)
            audit.add(tx, case.clinic, f"destination {name}", "delivered", id)
        elif delivery.state == "pending":
            delivery.state = "failed" if delivery.attempts >= MAX_ATTEMPTS else "pending"
            delivery.error = error

    delivery = _update(store, id, name, update)
    if not delivery or delivery.state != "pending":
        return None
    doubled_s: float = store.settings.delivery_backoff_s * 2 ** min(delivery.attempts - 1, 20)
    return min(doubled_s, LONGEST_WAIT_S)


def withdraw(store: Store, id: str, name: str, reason: str) -> None:
    def update(tx: Transaction, case: CaseRecord, delivery: CaseDelivery) -> None:
        if delivery.state == "pending":
            delivery.state, delivery.error = "cancelled", reason

    _update(store, id, name, update)


def _update(
    store: Store, id: str, name: str, update: Callable[[Transaction, CaseRecord, CaseDelivery], None]
) -> CaseDelivery | None:
    def body(tx: Transaction) -> CaseDelivery | None:
        if not (found := histories.load_revision(tx, id)):
            return None
        history, _ = found
        if delivery := find(history.case, id, name):
            update(tx, history.case, delivery)
            if id == history.current.id and delivery in _to_health_records(tx, history):
                _reopen_if_behind(history, delivery)  # it may have been reviewed while it was on its way
            if id == history.current.id and delivery.state != "pending":
                history.case.recalls = [one for one in history.case.recalls if one.destination != name]
            histories.save(tx, history, None)
        return delivery

    return transact(store, body)
