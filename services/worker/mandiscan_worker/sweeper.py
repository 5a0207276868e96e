"""The loop that runs what is due. It stands beside the pools, not in the queues that it repairs."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from redis import RedisError

from mandiscan.jobs import due, metrics, scratch
from mandiscan.jobs.changes import Change, transact
from mandiscan.jobs.due import Turn
from mandiscan.jobs.store import Store, Unavailable
from mandiscan.logs import fields
from mandiscan_worker.chores import CHORES

log = logging.getLogger(__name__)

BEAT_S = 2
RETRY_S = 3
# Leases run out while Redis is away. Jobs that are alive get this long to renew theirs.
RENEWAL_S = 1


class Sweeper:
    """Any number may run at once. Each kind has its own threads, so a silent PACS delays no lost lease."""

    def __init__(self, store: Store, name: str, pools_ready: Callable[[], bool]) -> None:
        self.store, self.name, self.pools_ready = store, name, pools_ready
        self.threads = {kind: ThreadPoolExecutor(chore.threads) for kind, chore in CHORES.items()}
        self.running: set[Turn] = set()
        self.next_beat = 0.0

    def run(self) -> None:
        self.store.wait_for_redis()
        while True:
            try:
                self._run_while_connected()
            except (RedisError, Unavailable):
                log.warning("sweeper lost Redis")
                self.store.wait_for_redis()
                time.sleep(RENEWAL_S)

    def _run_while_connected(self) -> None:
        transact(self.store, _schedule_standing)
        if not self.store.redis.info("persistence").get("aof_enabled"):
            log.warning("Redis keeps no append-only file: accepted studies will be lost if it stops")
        with self.store.redis.pubsub() as wake:
            wake.subscribe(due.CHANNEL)
            while True:
                if time.monotonic() >= self.next_beat:
                    self._beat()
                sleep_s = min(self._start_due(), max(self.next_beat - time.monotonic(), 0))
                while wake.get_message(timeout=sleep_s):
                    sleep_s = 0

    def _beat(self) -> None:
        for turn in list(self.running):
            due.renew(self.store, turn)
        scratch.remove_abandoned()
        ready = self.pools_ready()
        if ready:
            metrics.report_alive(self.store, self.name)
        self.next_beat = time.monotonic() + (BEAT_S if ready else 0.05)

    def _start_due(self) -> float:
        now = self.store.now()
        kinds, sleep_s = due.next_times(self.store, list(CHORES), now)
        for kind in kinds:
            free = CHORES[kind].threads - sum(turn.kind == kind for turn in list(self.running))
            for turn in due.take(self.store, kind, now, free) if free > 0 else ():
                self.running.add(turn)
                self.threads[kind].submit(self._do, turn)
        return sleep_s

    def _do(self, turn: Turn) -> None:
        try:
            again_s = CHORES[turn.kind].handler(self.store, turn.key)
        except Exception:
            log.exception("chore failed", extra=fields(kind=turn.kind))
            again_s = RETRY_S
        self.running.remove(turn)
        with suppress(RedisError):  # the turn will lapse, and the chore be run again
            due.settle(self.store, turn, again_s)
            self.store.redis.publish(due.CHANNEL, turn.kind)


def _schedule_standing(change: Change) -> None:
    # At once, since the settings that chose the last interval may have changed.
    for kind, chore in CHORES.items():
        for key in chore.standing:
            due.schedule(change, kind, key)
