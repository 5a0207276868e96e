"""Release 0.1.0 kept one list of waiting jobs for all clinics. Each job moves to its clinic's lane."""

from collections.abc import Iterator
from functools import partial

from mandiscan.backend import keyspace, migrations
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import records
from mandiscan.jobs import queues


def jobs_to_lanes(store: Store) -> Iterator[None]:
    for key in map(keyspace.waiting_before_lanes, queues.QUEUES):
        while jobs := store.redis.zrange(key, 0, migrations.BATCH - 1, withscores=True):
            transact(store, partial(_move, key, dict(jobs)))
            yield


def _move(key: str, since: dict[str, float], tx: Transaction) -> None:
    for record in filter(None, records.read_many(tx.store, list(since))):
        queues.add(tx, record.job, since[record.id])
    tx.write.zrem(key, *since)
