"""Who sent, read or deleted what. A line names principals and analyses by their ids, never a patient."""

from datetime import UTC, datetime

from pydantic import BaseModel, Field

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact


class AuditLine(BaseModel):
    id: str
    time: datetime
    actor: str = Field(
        description="A principal's id, such as a key's or an AE title, or `operator` for the command line."
    )
    action: str
    subject: str = Field(description="What was acted on: mostly the ids of analyses, joined by commas.")


def add(tx: Transaction, clinic: str, actor: str, action: str, subject: str = "") -> None:
    tx.write.xadd(keyspace.audit(clinic), {"v": 1, "actor": actor, "action": action, "subject": subject})


def note(store: Store, clinic: str, actor: str, action: str, subject: str = "") -> None:
    transact(store, lambda tx: add(tx, clinic, actor, action, subject))


def lines(store: Store, clinic: str, limit: int, before: str | None = None) -> list[AuditLine]:
    """Newest first."""
    entries = store.redis.xrevrange(keyspace.audit(clinic), f"({before}" if before else "+", count=limit)
    return [
        AuditLine(id=id, time=datetime.fromtimestamp(int(id.partition("-")[0]) / 1000, UTC), **entry)
        for id, entry in entries
    ]
