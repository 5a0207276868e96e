"""Counts of what the workers did. They live in Redis, so any API can report for every worker."""

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction

BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 600, float("inf"))
WORKER_SILENCE_S = 8


def count_outcome(tx: Transaction, kind: str, outcome: str) -> None:
    tx.write.hincrby(keyspace.OUTCOME_COUNTS, f"{kind} {outcome}")


def count_verdict(tx: Transaction, kind: str, label: str) -> None:
    tx.write.hincrby(keyspace.VERDICT_COUNTS, f"{kind} {label}")


def count_delivery(tx: Transaction, clinic: str, destination: str, *, failed: bool) -> None:
    tx.write.hincrby(
        keyspace.DELIVERY_COUNTS, f"{clinic} {destination} {'failed' if failed else 'delivered'}"
    )


def observe(tx: Transaction, kind: str, stage: str, seconds: float) -> None:
    tx.write.hincrby(
        keyspace.STAGE_TIMES, f"{kind} {stage} {next(edge for edge in BUCKETS_S if seconds <= edge)}"
    )
    tx.write.hincrbyfloat(keyspace.STAGE_TIMES, f"{kind} {stage} sum", seconds)


def report_alive(store: Store, worker: str) -> None:
    now = store.now()
    beat = store.redis.pipeline().zadd(keyspace.WORKERS, {worker: now})
    beat.zremrangebyscore(keyspace.WORKERS, "-inf", now - WORKER_SILENCE_S).execute()


def workers_alive(store: Store) -> list[str]:
    return list(store.redis.zrangebyscore(keyspace.WORKERS, store.now() - WORKER_SILENCE_S, "+inf"))
