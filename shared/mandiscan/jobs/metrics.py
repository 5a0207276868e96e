"""Counts of what the workers did. They live in Redis, so any API can report for every worker."""

from mandiscan.jobs.changes import Change
from mandiscan.jobs.store import Store

OUTCOMES, STAGES, WORKERS = "metrics:outcomes", "metrics:stages", "workers"
BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 600, float("inf"))
WORKER_SILENCE_S = 8


def count_outcome(change: Change, kind: str, outcome: str) -> None:
    change.write.hincrby(OUTCOMES, f"{kind} {outcome}")


def observe(change: Change, kind: str, stage: str, seconds: float) -> None:
    change.write.hincrby(STAGES, f"{kind} {stage} {next(edge for edge in BUCKETS_S if seconds <= edge)}")
    change.write.hincrbyfloat(STAGES, f"{kind} {stage} sum", seconds)


def report_alive(store: Store, worker: str) -> None:
    now = store.now()
    beat = store.redis.pipeline().zadd(WORKERS, {worker: now})
    beat.zremrangebyscore(WORKERS, "-inf", now - WORKER_SILENCE_S).execute()


def workers_alive(store: Store) -> list[str]:
    return list(store.redis.zrangebyscore(WORKERS, store.now() - WORKER_SILENCE_S, "+inf"))
