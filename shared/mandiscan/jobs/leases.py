"""A job's life: queued, leased to one attempt, ended exactly once.

An attempt renews its lease while it runs. If it stops, the sweeper queues the job again under a new owner
token, and whatever the old attempt writes later is ignored.
"""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from uuid import uuid4

from mandiscan.backend import metrics, schedule
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import endings, records
from mandiscan.cases.records import Progress, Record
from mandiscan.jobs import queues
from mandiscan.runtime.logs import fields
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.results.findings import Failure

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
WORKER_LOST = Failure(
    code=ErrorCode.WORKER_LOST,
    detail="The analysis stopped unexpectedly each time it was tried. Export the image again and resend it; "
    "if that fails too, tell the administrator.",
)


def claim(store: Store, id: str) -> Record | None:
    """Start an attempt. None if the job is gone, ended or running: a message may arrive twice."""

    def body(tx: Transaction) -> Record | None:
        record = records.load(tx, id)
        if not record or record.status != "queued":
            return None
        record.status, record.owner = "running", uuid4().hex
        record.attempts += 1
        record.progress = Progress(stage="reading", share=0)
        records.save(tx, record)
        queues.dequeue(tx, record.queue, id)
        schedule.add(tx, "lease", id, tx.store.settings.lease_s)
        metrics.observe(tx, record.queue, "waiting", tx.now - record.created_at.timestamp())
        return record

    return transact(store, body)


def while_owned(store: Store, attempt: Record, action: Callable[[Transaction, Record], None]) -> bool:
    """Apply `action` to the stored record, unless the attempt has lost it."""

    def body(tx: Transaction) -> bool:
        record = records.load(tx, attempt.id)
        if not record or record.owner != attempt.owner:
            return False
        action(tx, record)
        return True

    return transact(store, body)


def renew(tx: Transaction, record: Record) -> None:
    records.save(tx, record)
    schedule.add(tx, "lease", record.id, tx.store.settings.lease_s)


def requeue(tx: Transaction, record: Record) -> None:
    record.status, record.owner, record.progress = "queued", None, None
    records.save(tx, record)
    schedule.cancel(tx, "lease", record.id)
    queues.enqueue(tx, record.queue, record.id)


def end(tx: Transaction, record: Record) -> None:
    """End a record whose `result` or `error` has been set."""
    record.status = "failed" if record.error else "succeeded"
    record.ended_at = datetime.fromtimestamp(tx.now, UTC)
    record.owner = record.progress = None
    records.save(tx, record)
    schedule.cancel(tx, "lease", record.id)
    tx.write.zadd(records.KEPT, {record.id: tx.now})
    outcome = record.error.code if record.error else "succeeded"
    metrics.count_outcome(tx, record.result.kind if record.result else record.queue, outcome)
    endings.on_end(tx, record)
    tx.write.publish(records.EVENTS, record.id)
    about = fields(analysis=record.id, outcome=outcome, attempts=record.attempts)
    tx.after(lambda: log.info("analysis ended", extra=about))


def recover(store: Store, id: str) -> None:
    """Deal with a lease that has run out."""

    def body(tx: Transaction) -> None:
        record = records.load(tx, id)
        if not record or record.status != "running" or (schedule.due_at(store, "lease", id) or 0) > tx.now:
            return
        tx.after(lambda: log.warning("lease lost", extra=fields(analysis=id)))
        if record.attempts < MAX_ATTEMPTS:
            requeue(tx, record)
        else:
            record.error = WORKER_LOST
            end(tx, record)

    transact(store, body)
