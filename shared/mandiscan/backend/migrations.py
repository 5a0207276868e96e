"""Steps that bring stored data up to date. Every process runs them as it starts; one does the work."""

import logging
import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar

from redis import RedisError

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store, Unavailable
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.runtime.logs import fields
from mandiscan.runtime.parallel import default_workers
from mandiscan.runtime.settings import Settings
from mandiscan.runtime.supervision import end_with

log = logging.getLogger(__name__)

T = TypeVar("T")

# How long the others wait for a process that was killed at its work.
LOCK_S = 5
# Small enough that a batch takes a fraction of LOCK_S.
BATCH = 200
# Fewer batches are done before more processes would have started. More processes would wait for Redis.
PARALLEL_FROM, MOST_PROCESSES = 20, 4


@dataclass(frozen=True)
class Step:
    """`run` yields after each batch of work. It may be killed anywhere and run again, so it must change
    things in transactions and skip what is done. It is run once more whenever `version` changes."""

    run: Callable[[Store], Iterator[None]]
    version: int = 1


class NewerData(Exception):
    def __str__(self) -> str:
        return "A later release of Mandiscan has upgraded this data. Run that release, or restore a backup."


def apply(store: Store, steps: Mapping[str, Step]) -> None:
    """Return once every step has been done, in order. Waits for Redis, and for any process that is at it."""
    while True:
        store.wait_for_redis()
        # Also on losing the lock, which a process that stalls may.
        with suppress(RedisError, Unavailable, BrokenExecutor):
            if _pending(store, steps):
                _apply_in_turn(store, steps)
            return
        log.warning("upgrade of the stored data interrupted")


def _pending(store: Store, steps: Mapping[str, Step]) -> list[str]:
    done = store.redis.hgetall(keyspace.VERSIONS)
    if done.keys() - steps.keys():
        raise NewerData
    return [name for name, step in steps.items() if done.get(name) != str(step.version)]


def _apply_in_turn(store: Store, steps: Mapping[str, Step]) -> None:
    with store.redis.lock(keyspace.MIGRATION_LOCK, timeout=LOCK_S, sleep=0.05) as lock:
        if not (pending := _pending(store, steps)):
            return
        # The last step builds the indexes, which any other step may put out of date.
        last = list(steps)[-1]
        store.redis.hdel(keyspace.VERSIONS, last)
        for name in dict.fromkeys([*pending, last]):
            log.info("upgrading the stored data", extra=fields(step=name))
            for _ in steps[name].run(store):
                lock.reacquire()
            lock.reacquire()
            store.redis.hset(keyspace.VERSIONS, name, steps[name].version)


def transact_each(store: Store, body: Callable[[T, Transaction], None], work: list[T]) -> Iterator[None]:
    """One transaction for each item of work, in any order. `body` must be importable by name."""
    if len(work) < PARALLEL_FROM:
        for item in work:
            yield transact(store, partial(body, item))
        return
    settings = store.settings.model_copy(update={"storage_url": None})  # only Redis is needed
    processes = min(default_workers(), MOST_PROCESSES)
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), end_with, (os.getpid(),))
    try:
        for future in [pool.submit(_transact, settings, body, item) for item in work]:
            while wait([future], LOCK_S / 5).not_done:
                yield None
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _transact(settings: Settings, body: Callable[[T, Transaction], None], item: T) -> None:
    transact(Store(settings), partial(body, item))


def batches(items: Iterable[T], size: int | None = None) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size or BATCH)):
        yield batch


def keys_like(store: Store, pattern: str) -> Iterator[list[str]]:
    """In batches. A key may come twice."""
    return batches(store.redis.scan_iter(pattern, count=5 * BATCH))
