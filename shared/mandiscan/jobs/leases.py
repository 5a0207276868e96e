"""A job's life: queued, leased to one attempt, ended exactly once.

An attempt renews its lease while it runs. If it stops, the sweeper queues the job again under a new owner
token, and whatever the old attempt writes later is ignored.
"""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from uuid import uuid4

from mandiscan.jobs import due, endings, metrics, queues, records
from mandiscan.jobs.changes import Change, transact
from mandiscan.jobs.records import Progress, Record
from mandiscan.jobs.store import Store
from mandiscan.logs import fields
from mandiscan.results.findings import Failure

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
WORKER_LOST = Failure(
    code="worker_lost",
    detail="The analysis stopped unexpectedly each time it was tried. Export the image again and resend it; "
    "if that fails too, tell the administrator.",
)


def claim(store: Store, id: str) -> Record | None:
    """Start an attempt. None if the job is gone, ended or running: a message may arrive twice."""

    def body(change: Change) -> Record | None:
        record = records.load(change, id)
        if not record or record.status != "queued":
            return None
        record.status, record.owner = "running", uuid4().hex
        record.attempts += 1
        record.progress = Progress(stage="reading", share=0)
        records.save(change, record)
        queues.dequeue(change, record.queue, id)
        due.schedule(change, "lease", id, change.store.settings.lease_s)
        metrics.observe(change, record.queue, "waiting", change.now - record.created_at.timestamp())
        return record

    return transact(store, body)


def while_owned(store: Store, attempt: Record, action: Callable[[Change, Record], None]) -> bool:
    """Apply `action` to the stored record, unless the attempt has lost it."""

    def body(change: Change) -> bool:
        record = records.load(change, attempt.id)
        if not record or record.owner != attempt.owner:
            return False
        action(change, record)
        return True

    return transact(store, body)


def renew(change: Change, record: Record) -> None:
    records.save(change, record)
    due.schedule(change, "lease", record.id, change.store.settings.lease_s)


def requeue(change: Change, record: Record) -> None:
    record.status, record.owner, record.progress = "queued", None, None
    records.save(change, record)
    due.cancel(change, "lease", record.id)
    queues.enqueue(change, record.queue, record.id)


def end(change: Change, record: Record) -> None:
    """End a record whose `result` or `error` has been set."""
    record.status = "failed" if record.error else "succeeded"
    record.ended_at = datetime.fromtimestamp(change.now, UTC)
    record.owner = record.progress = None
    records.save(change, record)
    due.cancel(change, "lease", record.id)
    change.write.zadd(records.KEPT, {record.id: change.now})
    outcome = record.error.code if record.error else "succeeded"
    metrics.count_outcome(change, record.result.kind if record.result else record.queue, outcome)
    endings.on_end(change, record)
    change.write.publish(records.EVENTS, record.id)
    about = fields(analysis=record.id, outcome=outcome, attempts=record.attempts)
    change.after(lambda: log.info("analysis ended", extra=about))


def recover(store: Store, id: str) -> None:
    """Deal with a lease that has run out."""

    def body(change: Change) -> None:
        record = records.load(change, id)
        if not record or record.status != "running" or (due.due_at(store, "lease", id) or 0) > change.now:
            return
        change.after(lambda: log.warning("lease lost", extra=fields(analysis=id)))
        if record.attempts < MAX_ATTEMPTS:
            requeue(change, record)
        else:
            record.error = WORKER_LOST
            end(change, record)

    transact(store, body)
