"""Data that must go: deleted analyses, images past their retention time, and Redis's memory of both."""

import logging
import time

from redis import RedisError

from mandiscan.backend import keyspace, refcounts, schedule
from mandiscan.backend.storage import storage_faults
from mandiscan.backend.store import Store, Unavailable
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import histories, records, revisions
from mandiscan.cases.histories import History, Hook
from mandiscan.clinics import audit
from mandiscan.jobs import queues
from mandiscan.schemas.codes import ErrorCode

log = logging.getLogger(__name__)

DAY_S = 86_400
EXPIRE_AT_ONCE = 100


def delete(store: Store, id: str, actor: str, on_change: Hook) -> None:
    """Erase one revision. Its case goes with its last."""

    def body(tx: Transaction) -> list[str]:
        found = histories.load_revision(tx, id)
        return _remove(tx, found[0], [found[1]], actor, on_change) if found else []

    _tidy(store, transact(store, body))


def delete_case(store: Store, case_id: str, actor: str, on_change: Hook) -> None:
    def body(tx: Transaction) -> list[str]:
        history = histories.load(tx, case_id)
        return _remove(tx, history, list(history.revisions), actor, on_change) if history else []

    _tidy(store, transact(store, body))


def _remove(
    tx: Transaction, history: History, unwanted: list[records.Record], actor: str, on_change: Hook
) -> list[str]:
    for record in unwanted:
        revisions.remove(history, record, tx.now)
        audit.add(tx, record.clinic, actor, "deleted", record.id)
    return histories.save(tx, history, on_change)


def _tidy(store: Store, folders: list[str]) -> None:
    try:
        for folder in dict.fromkeys(folders):
            refcounts.tidy(store, folder)
    except (RedisError, Unavailable):
        log.warning("deleted files left for the sweeper")


def expire_images(store: Store, _: str) -> float:
    """Erase the uploads, and the pictures made from them, of analyses older than the retention time."""
    if store.settings.retention_days is None:
        return 60
    retention_s = store.settings.retention_days * DAY_S
    ids = store.redis.zrangebyscore(
        keyspace.IMAGES_KEPT, "-inf", store.now() - retention_s, 0, EXPIRE_AT_ONCE
    )
    for id in ids:
        _expire(store, id)
    return 0 if ids else min(60, retention_s)


def _expire(store: Store, id: str) -> None:
    def body(tx: Transaction) -> records.Record | None:
        if not (found := histories.load_revision(tx, id)):
            return None
        history, record = found
        if record.images_kept:
            refcounts.release(tx, record.files)
            record.files, record.evidence, record.images_kept = [], None, False
            histories.save(tx, history, None)
            audit.add(tx, record.clinic, "retention", "erased images", id)
        return record

    if record := transact(store, body):
        with storage_faults():
            store.storage.remove_folder(record.reports_folder)
        refcounts.tidy(store, record.reports_folder)
    store.redis.zrem(keyspace.IMAGES_KEPT, id)


def scrub(store: Store, _: str) -> float:
    """Rewrite Redis's append-only file if anything has been deleted since the last rewrite."""
    deletions = int(store.redis.get(keyspace.UNSCRUBBED) or 0)
    # What is still to be done for a deleted analysis will write its id again. That needs one more rewrite.
    unfinished = queues.depth(store, (queues.REPORTS,)) or schedule.count_due(store, "tidy")
    if deletions > 0 and store.redis.info("persistence")["aof_enabled"]:
        _wait_for_rewrite(store)  # one that is under way may have begun before the deletion
        store.redis.bgrewriteaof()
        if not _wait_for_rewrite(store):
            raise Unavailable(ErrorCode.SCRUB_FAILED, "Redis could not rewrite its append-only file.")
    if deletions and not unfinished:
        store.redis.decrby(keyspace.UNSCRUBBED, deletions)
    return store.settings.scrub_after_s


def _wait_for_rewrite(store: Store) -> bool:
    while True:  # Redis sends no notice of this
        state = store.redis.info("persistence")
        if not (state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"]):
            return bool(state["aof_last_bgrewrite_status"] == "ok")
        time.sleep(0.1)
