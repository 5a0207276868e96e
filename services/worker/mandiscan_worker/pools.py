"""A Celery pool for each queue, so that no kind of work waits behind another, and the sweeper beside them."""

import logging
import os
import resource
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing.sharedctypes import RawArray
from typing import Any

from billiard.process import current_process
from celery import signals
from celery.exceptions import SecurityWarning
from redis import RedisError

from mandiscan.backend.store import Store, Unavailable
from mandiscan.runtime.logs import silence_other_output
from mandiscan.runtime.memory import loading
from mandiscan.runtime.parallel import default_workers
from mandiscan.runtime.settings import MB, Settings
from mandiscan.runtime.supervision import start, supervise
from mandiscan.upgrade import upgrade_stored_data
from mandiscan_worker.analysing import analyse
from mandiscan_worker.rendering import render
from mandiscan_worker.sweeper import Sweeper
from mandiscan_worker.warming import warm_child, warm_up

log = logging.getLogger(__name__)

# A job that ignores its time limit, in a decoder's C code, is killed this much later.
KILL_AFTER_S = 5
REPORT_TIME_LIMIT_S = 60
# A job that has not ended this long after SIGTERM is left to its lease. Docker waits 10 s.
GRACE_S = 5
# When every pool is busy there are more processes than cores, and the shortest jobs should get them.
BEHIND_PANORAMICS = 4


@dataclass(frozen=True)
class Pool:
    queue: str
    processes: int
    time_limit_s: int
    niceness: int = 0


def run(settings: Settings, name: str) -> None:
    # Stored data that cannot be used ends the worker. In a child, since no S3 client survives a fork.
    upgrade = start("upgrade", lambda: upgrade_stored_data(Store(settings)))
    # Once, before any other fork: each process starts warm, shares the pages, and is replaced at once.
    with loading():
        warm_up()
    upgrade.join()
    if upgrade.exitcode == 1:
        raise SystemExit(1)
    processes = settings.workers or default_workers()
    pools = [
        Pool("panoramic", processes, settings.panoramic_time_limit_s),
        Pool("cbct", max(processes // 2, 1), settings.cbct_time_limit_s, BEHIND_PANORAMICS),
        Pool("reports", max(processes // 2, 2), REPORT_TIME_LIMIT_S, BEHIND_PANORAMICS),
    ]
    # In shared memory, a flag for each process of a pool and a last one for its head.
    ready = {pool: RawArray("b", pool.processes + 1) for pool in pools}
    parts: dict[str, Callable[[], None]] = {
        pool.queue: partial(_run_pool, settings, pool, ready[pool]) for pool in pools
    }
    parts["sweeper"] = lambda: Sweeper(Store(settings), name, lambda: all(map(all, ready.values()))).run()
    supervise(parts, grace_s=GRACE_S)


def _run_pool(settings: Settings, pool: Pool, ready: Any) -> None:
    ready[:] = [False] * len(ready)
    silence_other_output()
    parent = Store(settings)
    upgrade_stored_data(parent)
    app = parent.celery
    app.conf.update(
        task_acks_late=True,  # with a prefetch of 1, a message stays in the queue until a process is free
        worker_prefetch_multiplier=1,
        task_soft_time_limit=pool.time_limit_s,
        task_time_limit=pool.time_limit_s + KILL_AFTER_S,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        worker_proc_alive_timeout=60,  # for `prepare_child`, on a busy machine
        # Celery would wait up to 30 s between tries. Exiting and being forked again is quicker and cleaner.
        broker_connection_retry=False,
        broker_connection_retry_on_startup=False,
    )

    @cache
    def own_store() -> Store:  # first called in a pool's child
        return Store(settings)

    def register(task: Callable[[Store, str], None]) -> None:
        def run_task(*_: str) -> None:  # a message from release 0.1.0 names a job
            try:
                task(own_store(), pool.queue)
            except (RedisError, Unavailable):
                log.warning("task lost Redis; it will be sent again")
            except Exception:  # Celery would log its message, which may quote a record
                log.exception("task failed")

        app.task(run_task, name=task.__name__, shared=False)

    def prepare_child(**_: object) -> None:
        own_store().answers()
        warm_child(pool.queue)
        os.nice(pool.niceness)
        with suppress(ValueError):  # a lower limit is in force already
            resource.setrlimit(resource.RLIMIT_DATA, (settings.job_memory_mb * MB,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold the patient's images
        ready[current_process().index] = True

    register(analyse)
    register(render)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps ours
    signals.worker_process_init.connect(prepare_child, weak=False)
    signals.worker_ready.connect(lambda **_: ready.__setitem__(-1, True), weak=False)
    warnings.simplefilter("ignore", SecurityWarning)  # about root and pickle; only JSON is accepted
    app.Worker(
        hostname=pool.queue,
        queues=[pool.queue],
        concurrency=pool.processes,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
