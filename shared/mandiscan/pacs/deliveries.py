"""The state of an analysis's deliveries. Each is a due time, so it survives any restart."""

from collections.abc import Callable
from datetime import UTC, datetime

from mandiscan.backend import schedule
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import records
from mandiscan.cases.records import Delivery, Record
from mandiscan.clinics import audit
from mandiscan.pacs.destinations import DESTINATIONS, Destination, Webhook

# Short enough that reports follow soon after a PACS is back; the attempts then last about a week.
LONGEST_WAIT_S = 60
MAX_ATTEMPTS = 10_000


def start(tx: Transaction, record: Record) -> None:
    """Schedule an ended record for each destination that is due its reports and has not got them."""
    if record.superseded_by:
        return
    before = {delivery.destination: delivery for delivery in record.deliveries}
    for name, destination in DESTINATIONS.get(tx.store, record.clinic).items():
        delivery = before.get(name) or Delivery(destination=name)
        if delivery.state != "delivered" and _is_due(tx.store, record, name, destination):
            before[name] = Delivery(destination=name, sent=delivery.sent)
            schedule.add(tx, "delivery", f"{record.id}:{name}")
    record.deliveries = list(before.values())


def _is_due(store: Store, record: Record, name: str, destination: Destination) -> bool:
    if isinstance(destination, Webhook) or record.source in ("stow", "cstore"):
        return True
    # A corrected result follows the first to wherever that went.
    first = records.read(store, record.supersedes or record.rerun_of) if record.rerun_of else None
    if first and any(delivery.destination == name for delivery in first.deliveries):
        return record.result is not None
    return destination.uploads and record.study.uid is not None and "sample" not in record.notes


def cancel(tx: Transaction, record: Record) -> None:
    for delivery in record.deliveries:
        schedule.cancel(tx, "delivery", f"{record.id}:{delivery.destination}")


def note_attempt(store: Store, id: str, name: str, sent: list[str], error: str | None) -> float | None:
    """Record what an attempt got across. Returns the wait before the next, if there is to be one."""

    def update(tx: Transaction, record: Record, delivery: Delivery) -> None:
        delivery.attempts += 1
        delivery.sent += [report for report in sent if report not in delivery.sent]
        delivery.error = error
        if not error:
            delivery.state, delivery.delivered_at = "delivered", datetime.fromtimestamp(tx.now, UTC)
            audit.add(tx, record.clinic, f"destination {name}", "delivered", id)
        elif delivery.attempts >= MAX_ATTEMPTS:
            delivery.state = "failed"

    delivery = _update(store, id, name, update)
    if not delivery or delivery.state != "pending":
        return None
    doubled_s: float = store.settings.delivery_backoff_s * 2 ** min(delivery.attempts - 1, 20)
    return min(doubled_s, LONGEST_WAIT_S)


def withdraw(store: Store, id: str, name: str, reason: str) -> None:
    def update(tx: Transaction, record: Record, delivery: Delivery) -> None:
        delivery.state, delivery.error = "cancelled", reason

    _update(store, id, name, update)


def pending(record: Record | None, name: str) -> Delivery | None:
    deliveries = record.deliveries if record else []
    return next((one for one in deliveries if one.destination == name and one.state == "pending"), None)


def _update(
    store: Store, id: str, name: str, update: Callable[[Transaction, Record, Delivery], None]
) -> Delivery | None:
    def body(tx: Transaction) -> Delivery | None:
        record = records.load(tx, id)
        if record and (delivery := pending(record, name)):
            update(tx, record, delivery)
            records.save(tx, record)
            return delivery
        return None

    return transact(store, body)
