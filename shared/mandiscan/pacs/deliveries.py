"""The state of a case's deliveries. Each is a due time, so it survives any restart."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import get_args

from mandiscan.backend import keyspace, metrics, schedule
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import histories
from mandiscan.cases.histories import History
from mandiscan.cases.records import CaseDelivery, CaseRecord, Recall, Record
from mandiscan.cases.subjects import header_of, report_status
from mandiscan.clinics import audit
from mandiscan.pacs import notices
from mandiscan.pacs.destinations import DESTINATIONS, Destination, HealthRecord, Webhook
from mandiscan.schemas.results.presentation import ReportStatus

# Short enough that reports follow soon after a PACS is back; the attempts then last about a week.
LONGEST_WAIT_S = 60
MAX_ATTEMPTS = 10_000
REPLACED = "A later analysis replaces this one."
WITHDRAWN = "The result has been withdrawn."
NOT_TAKEN = "This destination takes only confirmed results, or only referrals."
REASSIGNED = "The patient is not the one in the DICOM header. Correct the patient in the PACS."


def follow(tx: Transaction, history: History) -> None:
    """Deliver what has ended, and stop delivering what has been replaced or removed."""
    case = history.case
    known = DESTINATIONS.get(tx.store, case.clinic) if case.deliveries else {}
    for delivery in case.deliveries:
        record = history.find(delivery.analysis_id)
        reason = why_not(record, known.get(delivery.destination)) if record else REPLACED
        if delivery.state == "pending" and reason:
            delivery.state, delivery.error = "cancelled", reason
            for background in (False, True):
                schedule.cancel(tx, "delivery", _due_key(delivery), lane=_lane(case, delivery, background))
    _recall_removed(tx, history)
    case.deliveries = [delivery for delivery in case.deliveries if history.find(delivery.analysis_id)]
    for record in history.ended:
        if _is_to_be_sent(case, record):
            start(tx, case, record)
    if history.revisions and (_is_behind(history, known) or _stands_again(tx, history)):
        start(tx, case, history.current)
    for delivery in _to_health_records(tx, history):
        if delivery.analysis_id == history.current.id and _reopen_if_behind(tx, history, delivery):
            schedule.add(
                tx, "delivery", _due_key(delivery), lane=_lane(case, delivery, history.current.background)
            )


def why_not(record: Record, destination: Destination | None) -> str | None:
    """Why a revision's reports must not leave. A health record is sent its withdrawal as a report."""
    if record.superseded_by:
        return REPLACED
    if isinstance(destination, HealthRecord):
        return None
    if record.withdrawal or record.rejected:
        return WITHDRAWN
    if destination and not destination.takes(record):
        return NOT_TAKEN
    return REASSIGNED if not isinstance(destination, Webhook) and header_of(record).is_reassigned else None


def status_at(destination: Destination, record: Record, revisions: Sequence[Record]) -> ReportStatus:
    """A health record that does not take the current result must not go on showing the one before."""
    return report_status(record, revisions) if destination.takes(record) else "withdrawn"


def may_have_left(delivery: CaseDelivery) -> bool:
    return delivery.error != NOT_TAKEN


def _is_to_be_sent(case: CaseRecord, record: Record) -> bool:
    """A screening's results are delivered only if it asked for that."""
    return bool(not record.archive or record.archive.deliver or case.deliveries)


def _stands_again(tx: Transaction, history: History) -> bool:
    """Whether this transaction has reinstated a result. If it did not stand when it ended, none was sent."""
    current = history.current
    if not (current.reinstated_at and current.stands and current.ended):
        return False
    is_now = current.reinstated_at == datetime.fromtimestamp(tx.now, UTC)
    return is_now and _is_to_be_sent(history.case, current)


def _is_behind(history: History, known: dict[str, Destination]) -> bool:
    """Whether the current revision has a new edition, or stands again. What was taken back needs new UIDs."""
    current = history.current
    own = [
        one
        for one in history.case.deliveries
        if one.analysis_id == current.id
        and one.destination in known
        and not why_not(current, known[one.destination])
    ]
    if any(one.withdrawal and one.edition == current.edition for one in own):
        current.edition += 1
    return any(
        (one.state == "cancelled" and one.error in (REPLACED, WITHDRAWN))
        or (one.error == NOT_TAKEN and known[one.destination].takes(current))
        or (one.edition != current.edition and not isinstance(known[one.destination], HealthRecord))
        for one in own
    )


def _to_health_records(tx: Transaction, history: History) -> list[CaseDelivery]:
    if not (history.revisions and history.case.deliveries):
        return []
    known = DESTINATIONS.get(tx.store, history.case.clinic)
    left = filter(may_have_left, history.case.deliveries)
    return [one for one in left if isinstance(known.get(one.destination), HealthRecord)]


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
        standing.state, standing.sent, standing.error = "delivered", [], None  # and so behind


def _forget_recalls(tx: Transaction, case: CaseRecord, name: str) -> None:
    if any(one.destination == name for one in case.recalls):
        case.recalls = [one for one in case.recalls if one.destination != name]
        tx.write.incr(keyspace.UNSCRUBBED)  # Redis's append-only file still holds the deleted revisions


def _reopen_if_behind(tx: Transaction, history: History, delivery: CaseDelivery) -> bool:
    """`sent` holds the status that a health record has accepted. A review may have changed it since."""
    destination = DESTINATIONS.get(tx.store, history.case.clinic).get(delivery.destination)
    if not destination:
        return False
    status = status_at(destination, history.current, history.revisions)
    if status in delivery.sent:
        return False
    delivery.sent = [each for each in delivery.sent if each not in get_args(ReportStatus)]
    if delivery.state != "delivered":
        return False
    delivery.state, delivery.attempts, delivery.error = "pending", 0, None
    return True


def start(tx: Transaction, case: CaseRecord, record: Record) -> None:
    """Schedule an ended revision for each destination that is due its reports and has not got them."""
    if record.superseded_by or record.held:
        return
    for name, destination in DESTINATIONS.get(tx.store, case.clinic).items():
        delivery = find(case, record.id, name)
        has_had_some = any(one.destination == name and may_have_left(one) for one in case.deliveries)
        reason = why_not(record, destination)
        if reason or not (has_had_some or destination.takes(record)):
            reason = reason or NOT_TAKEN
            # The entry says why, and lets a review or a correction follow to this destination.
            if not (record.withdrawal or delivery) and _is_due(case, record, name, destination):
                case.deliveries.append(
                    CaseDelivery(analysis_id=record.id, destination=name, state="cancelled", error=reason)
                )
            continue
        if delivery and delivery.edition != record.edition and not isinstance(destination, HealthRecord):
            delivery.state, delivery.sent, delivery.withdrawal = "cancelled", [], None
            delivery.edition = record.edition
        if (delivery and delivery.state == "delivered") or not _is_due(case, record, name, destination):
            continue
        if (record.withdrawal or record.rejected) and not has_had_some:
            continue  # a health record that has had nothing needs no withdrawal
        if not delivery:
            delivery = CaseDelivery(analysis_id=record.id, destination=name, edition=record.edition)
            case.deliveries.append(delivery)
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
    if record.sample:
        return False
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
    return destination.uploads and filed_under is not None


def note_attempt(
    store: Store,
    id: str,
    name: str,
    sent: list[str],
    error: str | None,
    filed: Sequence[str] = (),
    edition: int | None = None,
) -> float | None:
    """Record what an attempt got across, even if cancelled meanwhile. Returns the wait for the next.

    `filed` are the reports of that `edition` which an archive or a webhook may now have, confirmed or not.
    """

    def update(tx: Transaction, case: CaseRecord, delivery: CaseDelivery) -> None:
        delivery.filed = sorted({*delivery.filed, *((edition or 0, report) for report in filed)})
        if edition not in (None, delivery.edition):
            return  # the next edition has its own attempts
        delivery.attempts += 1
        metrics.count_delivery(tx, case.clinic, name, failed=bool(error))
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
    return wait_after(store, delivery.attempts)


def wait_after(store: Store, attempts: int) -> float:
    doubled_s: float = store.settings.delivery_backoff_s * 2 ** min(attempts - 1, 20)
    return min(doubled_s, LONGEST_WAIT_S)


def cancel(store: Store, id: str, name: str, reason: str) -> None:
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
                _reopen_if_behind(tx, history, delivery)  # it may have been reviewed on its way
            if id == history.current.id and delivery.state != "pending":
                _forget_recalls(tx, history.case, name)
            notices.follow(tx, history)  # it may have been withdrawn while it was on its way
            histories.save(tx, history, None)
        return delivery

    return transact(store, body)
