"""An analysis's life as a job: queued, leased to one attempt, and ended exactly once."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from redis import RedisError

from mandiscan.backend import keyspace, metrics
from mandiscan.backend.store import Store, Unavailable
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import cautions, corrections, histories, reviews, revisions
from mandiscan.cases.histories import History, Hook
from mandiscan.cases.records import Record
from mandiscan.jobs import leases, queues
from mandiscan.jobs.queues import Job
from mandiscan.runtime.logs import fields
from mandiscan.schemas.analysis import Progress
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.results.findings import Failure

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
WORKER_LOST = Failure(
    code=ErrorCode.WORKER_LOST,
    detail="The analysis stopped unexpectedly each time it was tried. Export the image again and resend it; "
    "if that fails too, tell the administrator.",
)

Action = Callable[[Transaction, History, Record], None]


def claim(store: Store, id: str) -> Record | None:
    """Start an attempt. None if the job is gone, ended or running: two workers may try for it."""

    def body(tx: Transaction) -> Record | None:
        if not (found := histories.load_revision(tx, id)) or found[1].status != "queued":
            return None
        history, record = found
        record.status, record.owner = "running", leases.grant(tx, id)
        record.attempts += 1
        record.progress = Progress(stage="reading", share=0)
        queues.dequeue(tx, record.job)
        metrics.observe(tx, record.queue, "waiting", tx.now - record.created_at.timestamp())
        histories.save(tx, history, None)
        return record

    return transact(store, body)


def claim_next(store: Store, queue: str) -> Record | None:
    """Start an attempt at the job whose turn it is."""
    while job := queues.next_job(store, queue):
        try:
            if record := claim(store, job.id):
                return record
            transact(store, partial(_drop_if_stale, job))
        except (RedisError, Unavailable):
            raise
        except Exception:  # a record that cannot be read must not hold up the rest.
            transact(store, partial(_put_last, job))
            raise
    return None


def _drop_if_stale(job: Job, tx: Transaction) -> None:
    found = histories.load_revision(tx, job.id)
    if not (found and found[1].status == "queued") and queues.is_waiting(tx.store, job):
        queues.dequeue(tx, job)


def _put_last(job: Job, tx: Transaction) -> None:
    queues.dequeue(tx, job)
    queues.add(tx, job)


def while_owned(store: Store, attempt: Record, action: Action) -> bool:
    """Apply `action` to the stored record, unless the attempt has lost it."""

    def body(tx: Transaction) -> bool:
        history = histories.load(tx, attempt.case_id)
        if not (history and (record := history.find(attempt.id)) and record.owner == attempt.owner):
            return False
        action(tx, history, record)
        return True

    return transact(store, body)


def renew(tx: Transaction, history: History, record: Record) -> None:
    leases.renew(tx, record.id)
    histories.save(tx, history, None)


def requeue(tx: Transaction, history: History, record: Record) -> None:
    record.status, record.owner, record.progress = "queued", None, None
    leases.release(tx, record.id)
    queues.enqueue(tx, record.job)
    histories.save(tx, history, None)


def end(tx: Transaction, history: History, record: Record, on_change: Hook) -> None:
    """End a record whose `result` or `error` has been set, and save its case."""
    record.error = record.error or corrections.lost_site(record, history.current)
    cautions.apply(record)
    if record.error:
        record.result = record.automatic = None
    record.status = "failed" if record.error else "succeeded"
    record.ended_at = datetime.fromtimestamp(tx.now, UTC)
    record.owner = record.progress = None
    leases.release(tx, record.id)
    tx.write.zadd(keyspace.IMAGES_KEPT, {record.id: tx.now})
    outcome = record.error.code if record.error else "succeeded"
    outcome = ErrorCode.SERIES_INCOMPLETE if record.incomplete else outcome
    metrics.count_outcome(tx, record.result.kind if record.result else record.queue, outcome)
    if record.result and not (record.sample or record.source == "rerun"):
        metrics.count_verdict(tx, record.result.kind, record.result.diagnosis.label)
    reviews.keep_rejection(history, record)
    revisions.conclude(history, record)
    histories.save(tx, history, on_change)
    tx.write.publish(keyspace.EVENTS_CHANNEL, record.id)
    about = fields(analysis=record.id, outcome=outcome, attempts=record.attempts)
    tx.after(lambda: log.info("analysis ended", extra=about))


def recover(store: Store, id: str, on_change: Hook) -> None:
    """Deal with a lease that has run out."""

    def body(tx: Transaction) -> None:
        found = histories.load_revision(tx, id)
        if not (found and found[1].status == "running" and leases.has_run_out(tx, id)):
            return
        history, record = found
        tx.after(lambda: log.warning("lease lost", extra=fields(analysis=id)))
        if record.attempts < MAX_ATTEMPTS:
            requeue(tx, history, record)
        else:
            record.error = WORKER_LOST
            end(tx, history, record, on_change)

    transact(store, body)
