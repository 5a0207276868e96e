"""Each kind of due time, and what the sweeper does when one comes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from mandiscan.backend import refcounts
from mandiscan.backend.store import Store
from mandiscan.cases import attempts, retention
from mandiscan.clinics import audit
from mandiscan.jobs import queues
from mandiscan.pacs import deliveries, series
from mandiscan.pacs.hooks import on_change
from mandiscan.pacs.screenings import control, tasks
from mandiscan_worker.delivery.probing import probe
from mandiscan_worker.delivery.tasks import deliver, give_notice


@dataclass(frozen=True)
class ScheduledTask:
    """`handler(store, key)` returns the seconds until it should run again, or None. It may be run twice."""

    handler: Callable[[Store, str], float | None]
    threads: int = 1
    recurring: tuple[str, ...] = ()  # keys that are always scheduled
    lane_threads: Callable[[str], int] | None = None  # for a kind with lanes: the most that a lane gets


SCHEDULED_TASKS: dict[str, ScheduledTask] = {
    "lease": ScheduledTask(partial(attempts.recover, on_change=on_change)),
    "resend": ScheduledTask(queues.resend_lost, threads=3, recurring=(*queues.QUEUES, queues.REPORTS)),
    "series": ScheduledTask(series.close_if_quiet),
    "delivery": ScheduledTask(deliver, threads=128, lane_threads=deliveries.at_once),
    "probe": ScheduledTask(probe, threads=8, lane_threads=lambda _: 2),
    "screening": ScheduledTask(tasks.run, threads=64, lane_threads=lambda _: len(control.JOBS)),
    "check": ScheduledTask(control.check),
    "notice": ScheduledTask(give_notice, threads=32, lane_threads=deliveries.at_once),
    "tidy": ScheduledTask(refcounts.tidy, threads=2),
    "expire": ScheduledTask(retention.expire_images, recurring=("images",)),
    "audit": ScheduledTask(audit.trim, recurring=("trails",)),
    "scrub": ScheduledTask(retention.scrub, recurring=("redis",)),
}
