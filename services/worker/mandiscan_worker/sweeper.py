"""The loop that runs what is due. It stands beside the pools, not in the queues that it repairs."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from redis import RedisError

from mandiscan.backend import keyspace, metrics, schedule, scratch
from mandiscan.backend.schedule import Claim
from mandiscan.backend.store import Store, Unavailable
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.runtime.logs import fields
from mandiscan.upgrade import upgrade_stored_data
from mandiscan_worker.scheduled_tasks import SCHEDULED_TASKS

log = logging.getLogger(__name__)

BEAT_S = 2
RETRY_S = 3
# Leases run out while Redis is away. Jobs that are alive get this long to renew theirs.
RENEWAL_S = 1
# Of a kind that has lanes, for all of one clinic's together.
CLINIC_THREADS = 24


class _Threads(NamedTuple):
    by_kind: int
    by_clinic: int
    by_lane: int


class Sweeper:
    """Any number may run at once. Each kind has its own threads, so a silent PACS delays no lost lease."""

    def __init__(self, store: Store, name: str, pools_ready: Callable[[], bool]) -> None:
        self.store, self.name, self.pools_ready = store, name, pools_ready
        self.threads = {kind: ThreadPoolExecutor(task.threads) for kind, task in SCHEDULED_TASKS.items()}
        self.running: set[Claim] = set()
        self.next_beat = 0.0

    def run(self) -> None:
        upgrade_stored_data(self.store)
        while True:
            try:
                self._run_while_connected()
            except (RedisError, Unavailable):
                log.warning("sweeper lost Redis")
                self.store.wait_for_redis()
                time.sleep(RENEWAL_S)

    def _run_while_connected(self) -> None:
        transact(self.store, _schedule_recurring)
        if not self.store.redis.info("persistence").get("aof_enabled"):
            log.warning("Redis keeps no append-only file: accepted studies will be lost if it stops")
        with self.store.redis.pubsub() as wake:
            wake.subscribe(keyspace.DUE_CHANNEL)
            while True:
                if time.monotonic() >= self.next_beat:
                    self._beat()
                sleep_s = min(self._start_due(), max(self.next_beat - time.monotonic(), 0))
                while wake.get_message(timeout=sleep_s):
                    sleep_s = 0

    def _beat(self) -> None:
        for claim in list(self.running):
            schedule.renew(self.store, claim)
        scratch.remove_abandoned()
        ready = self.pools_ready()
        if ready:
            metrics.report_alive(self.store, self.name)
        self.next_beat = time.monotonic() + (BEAT_S if ready else 0.05)

    def _start_due(self) -> float:
        now = self.store.now()
        places = [(kind, "") for kind in SCHEDULED_TASKS]
        for kind in (kind for kind, task in SCHEDULED_TASKS.items() if task.lane_threads):
            places += [(kind, lane) for lane in schedule.lanes(self.store, kind)]
        due, sleep_s = schedule.next_times(self.store, places, now)
        # When threads are short, the clinic that has the fewest gets the next.
        for kind, lane in sorted(due, key=lambda place: self._in_use(*place).by_clinic):
            task, used = SCHEDULED_TASKS[kind], self._in_use(kind, lane)
            free = task.threads - used.by_kind
            if task.lane_threads:
                free = min(free, task.lane_threads(lane) - used.by_lane, CLINIC_THREADS - used.by_clinic)
            for claim in schedule.take(self.store, kind, lane, now, free) if free > 0 else ():
                self.running.add(claim)
                self.threads[kind].submit(self._do, claim)
        return sleep_s

    def _in_use(self, kind: str, lane: str) -> _Threads:
        lanes = [claim.lane for claim in list(self.running) if claim.kind == kind]
        clinics = [one.partition("/")[0] for one in lanes]
        return _Threads(len(lanes), clinics.count(lane.partition("/")[0]), lanes.count(lane))

    def _do(self, claim: Claim) -> None:
        try:
            again_s = SCHEDULED_TASKS[claim.kind].handler(self.store, claim.key)
        except Exception:
            log.exception("scheduled task failed", extra=fields(kind=claim.kind))
            again_s = RETRY_S
        self.running.remove(claim)
        with suppress(RedisError):  # the claim will lapse, and the task be run again
            schedule.settle(self.store, claim, again_s)
            self.store.redis.publish(keyspace.DUE_CHANNEL, claim.kind)


def _schedule_recurring(tx: Transaction) -> None:
    # At once, since the settings that chose the last interval may have changed.
    for kind, task in SCHEDULED_TASKS.items():
        for key in task.recurring:
            schedule.add(tx, kind, key)
