"""Each kind of due time, and what the sweeper does when one comes."""

from collections.abc import Callable
from dataclasses import dataclass

from mandiscan.jobs import erasure, holds, leases, queues, series
from mandiscan.jobs.store import Store
from mandiscan_worker import delivering


@dataclass(frozen=True)
class Chore:
    """`handler(store, key)` returns the seconds until it should run again, or None. It may be run twice."""

    handler: Callable[[Store, str], float | None]
    threads: int = 1
    standing: tuple[str, ...] = ()  # keys that are always scheduled


CHORES: dict[str, Chore] = {
    "lease": Chore(leases.recover),
    "resend": Chore(queues.resend_lost, standing=queues.QUEUES),
    "series": Chore(series.close_if_quiet),
    "delivery": Chore(delivering.deliver, threads=8),
    "tidy": Chore(holds.tidy, threads=2),
    "expire": Chore(erasure.expire_images, standing=("images",)),
    "scrub": Chore(erasure.scrub, standing=("redis",)),
}
