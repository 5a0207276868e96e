"""A lease gives a job to one attempt, for as long as that attempt renews it.

The sweeper is told of a lease that runs out. The job's next lease has another token, and so whatever the old
attempt writes later can be ignored.
"""

from uuid import uuid4

from mandiscan.backend import schedule
from mandiscan.backend.transactions import Transaction


def grant(tx: Transaction, id: str) -> str:
    """Returns the attempt's token."""
    renew(tx, id)
    return uuid4().hex


def renew(tx: Transaction, id: str) -> None:
    schedule.add(tx, "lease", id, tx.store.settings.lease_s)


def release(tx: Transaction, id: str) -> None:
    schedule.cancel(tx, "lease", id)


def has_run_out(tx: Transaction, id: str) -> bool:
    return (schedule.due_at(tx.store, "lease", id) or 0) <= tx.now
