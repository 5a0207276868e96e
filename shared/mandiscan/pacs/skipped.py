"""All that is kept of a forwarded instance that was not analysed: its UID, and why."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction
from mandiscan.schemas.errors import Refusal

# Long enough to ask where a report has got to. A PACS forwards far more than is analysed, so not for ever.
KEPT_DAYS = 90
LISTED = 1000


class Skipped(BaseModel):
    version: Literal[1] = 1
    code: str = Field(description="Stable.")
    detail: str = Field(description="Why the instance was not analysed.")


class SkippedInstance(Skipped):
    instance_uid: str
    time: datetime


def note(tx: Transaction, clinic: str, uid: str, reason: Refusal) -> None:
    skipped = Skipped(code=reason.code, detail=reason.detail)
    tx.write.set(keyspace.skipped(clinic, uid), skipped.model_dump_json(), ex=KEPT_DAYS * 86_400)
    listed = keyspace.latest_skipped(clinic)
    tx.write.zadd(listed, {uid: tx.now}).zremrangebyrank(listed, 0, -LISTED - 1)
    tx.write.expire(listed, KEPT_DAYS * 86_400)


def forget(tx: Transaction, clinic: str, uids: Collection[str]) -> None:
    tx.write.delete(*(keyspace.skipped(clinic, uid) for uid in uids))
    tx.write.zrem(keyspace.latest_skipped(clinic), *uids)


def find(store: Store, clinic: str, uid: str) -> Skipped | None:
    stored = store.redis.get(keyspace.skipped(clinic, uid))
    return Skipped.model_validate_json(stored) if stored else None


def latest(store: Store, clinic: str, limit: int) -> list[SkippedInstance]:
    listed = store.redis.zrevrange(keyspace.latest_skipped(clinic), 0, limit - 1, withscores=True)
    reasons = store.redis.mget([keyspace.skipped(clinic, uid) for uid, _ in listed]) if listed else []
    return [
        SkippedInstance(
            **dict(Skipped.model_validate_json(reason)),
            instance_uid=uid,
            time=datetime.fromtimestamp(at, UTC),
        )
        for (uid, at), reason in zip(listed, reasons, strict=True)
        if reason
    ]
