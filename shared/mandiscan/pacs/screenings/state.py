"""A screening as Redis keeps it. All that is left to do is in its lists, so any worker can go on with it.

A study moves from `listed` (the archive named it) to `todo` (it is worth fetching), to a fetcher's `taken`,
and then its analyses are in `analysing` until they end.
"""

from datetime import UTC, date, datetime
from typing import Literal

from pydantic import BaseModel

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction
from mandiscan.pacs.sources import MAX_AT_ONCE
from mandiscan.pacs.triage import Described
from mandiscan.schemas.screening import FailedStudy, Screening, ScreeningRequest, ScreeningStatus

TAKEN = tuple(f"taken:{fetcher}" for fetcher in range(MAX_AT_ONCE))
WORK = ("windows", "listed", "todo", *TAKEN, "pace")
PARTS = (*WORK, "record", "counts", "seen", "analysing", "failed", "incomplete")
FAILURES_SHOWN = 100


class SeriesPlan(BaseModel):
    uid: str
    count: int = 0  # of instances, by the archive's word; 0 if it gave none
    only: list[str] = []  # the instances to fetch, if not all
    probe: str | None = None  # an instance to look at before the rest is fetched


class StudyPlan(BaseModel):
    uid: str
    series_count: int = 0
    said: Described = None  # by its description, which is not kept
    series: list[SeriesPlan] | None = None  # None until they have been chosen
    attempts: int = 0
    failure: str | None = None


class ScreeningRecord(BaseModel):
    version: Literal[1] = 1  # of its other parts too
    id: str
    clinic: str
    author: str  # a principal's id
    request: ScreeningRequest
    created_at: datetime
    status: ScreeningStatus = "running"
    may_fetch: bool = True
    counted: bool = False
    ended_at: datetime | None = None
    scheduled: bool = False
    checked_until: date | None = None  # of a scheduled one: the day of the last check that finished

    def key(self, part: str) -> str:
        return keyspace.screening(self.id, part)


def read(store: Store, id: str) -> ScreeningRecord | None:
    stored = store.redis.get(keyspace.screening(id))
    return ScreeningRecord.model_validate_json(stored) if stored else None


def load(tx: Transaction, id: str) -> ScreeningRecord | None:
    tx.watch(keyspace.screening(id))
    return read(tx.store, id)


def save(tx: Transaction, record: ScreeningRecord) -> None:
    tx.write.set(record.key("record"), record.model_dump_json())


def end(tx: Transaction, record: ScreeningRecord, status: ScreeningStatus, error: str | None = None) -> None:
    record.status, record.ended_at = status, datetime.fromtimestamp(tx.now, UTC)
    tx.write.hset(record.key("counts"), "error", error or "")
    save(tx, record)


def count(tx: Transaction, record: ScreeningRecord, **steps: int) -> None:
    """Note progress, which also shows that the archive answers."""
    for name, step in steps.items():
        tx.write.hincrby(record.key("counts"), name, step)
    tx.write.hset(record.key("counts"), mapping={"progressed_at": tx.now, "error": "", "setbacks": 0})


def read_count(store: Store, record: ScreeningRecord, name: str) -> int:
    return int(store.redis.hget(record.key("counts"), name) or 0)


def of_clinic(store: Store, clinic: str) -> list[ScreeningRecord]:
    """Newest first."""
    ids = store.redis.zrevrange(keyspace.screenings(clinic), 0, -1)
    stored = store.redis.mget([keyspace.screening(id) for id in ids]) if ids else []
    return [ScreeningRecord.model_validate_json(one) for one in stored if one]


def view(store: Store, record: ScreeningRecord) -> Screening:
    ask = store.redis.pipeline()
    ask.get(record.key("record")).hgetall(record.key("counts")).hvals(record.key("analysing"))
    ask.lrange(record.key("failed"), 0, FAILURES_SHOWN - 1).smembers(record.key("incomplete"))
    stored, counts, analysing, failed, incomplete = ask.execute()
    record = ScreeningRecord.model_validate_json(stored) if stored else record
    plans = map(StudyPlan.model_validate_json, failed)
    derived = {
        "done": int(counts.get("handled", 0)) - len(set(filter(None, analysing))),
        "error": counts.get("error") or None,
        "progressed_at": float(counts.get("progressed_at", record.created_at.timestamp())),
        "failures": [FailedStudy(study_uid=plan.uid, reason=plan.failure or "") for plan in plans],
        "incomplete_days": sorted(incomplete),
    }
    return Screening.model_validate(dict(record) | counts | derived)


def views(store: Store, clinic: str) -> list[Screening]:
    return [view(store, record) for record in of_clinic(store, clinic)]
