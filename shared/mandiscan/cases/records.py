"""An analysis, as clients see it and as Redis keeps it."""

import secrets
import time
import zlib
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, PrivateAttr

from mandiscan.backend import refcounts, schedule
from mandiscan.backend.refcounts import StoredFile
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import search
from mandiscan.jobs import queues
from mandiscan.jobs.queues import Queue
from mandiscan.schemas.header import Patient, Study
from mandiscan.schemas.options import Options
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.findings import Failure

Status = Literal["queued", "running", "succeeded", "failed"]
Source = Literal["rest", "stow", "cstore", "rerun"]
ID_PATTERN = "^[0-9a-f]{32}$"
# Carries the id of each analysis that ends or is deleted, and the name of each report that is rendered.
EVENTS = "events"
# Ended analyses whose images are kept, by the time they ended.
KEPT = "kept"
UNSCRUBBED = "unscrubbed"


class Progress(BaseModel):
    stage: str = Field(description="`reading` or `measuring`.")
    share: float = Field(description="How much of this stage is done, from 0 to 1.")


class ChangedOption(BaseModel):
    option: str
    before: Any
    after: Any


class Delivery(BaseModel):
    """The state of this analysis's reports at one of the clinic's destinations."""

    destination: str
    state: Literal["pending", "delivered", "failed", "cancelled"] = "pending"
    attempts: int = 0
    sent: list[str] = Field([], description="The DICOM reports that the destination has confirmed.")
    error: str | None = Field(None, description="Why the last attempt failed, or why there will be no more.")
    delivered_at: datetime | None = None


class Analysis(BaseModel):
    id: str
    status: Status = "queued"
    created_at: datetime
    ended_at: datetime | None = None
    source: Source = Field("rest", description="How the images arrived.")
    reference: str | None = Field(None, description="The caller's own identifier.")
    file_name: str | None = Field(None, description="The first file's name, as it was sent.")
    file_count: int = 0
    options: Options = Options()
    patient: Patient = Patient()
    study: Study = Study()
    progress: Progress | None = Field(None, description="Set while the analysis runs.")
    result: Result | None = Field(None, description="Set once it has succeeded.")
    error: Failure | None = Field(None, description="Set once it has failed.")
    rerun_of: str | None = Field(None, description="The analysis whose images this one measures again.")
    changed: list[ChangedOption] = Field([], description="How the options differ from that one's.")
    supersedes: str | None = Field(None, description="The analysis that this one replaces.")
    superseded_by: str | None = Field(None, description="The analysis that replaces this one.")
    deliveries: list[Delivery] = []
    images_kept: bool = Field(True, description="False once the retention time has passed.")

    @property
    def ended(self) -> bool:
        return self.status in ("succeeded", "failed")


class Record(Analysis):
    version: Literal[1] = 1
    clinic: str
    sender: str  # a key's id, or a calling AE title
    files: list[StoredFile] = []
    queue: Queue = "panoramic"
    attempts: int = 0
    owner: str | None = None  # the token of the one attempt that may write the outcome
    evidence: str | None = None
    idempotency: str | None = None  # the Redis key that leads a retry here
    notes: dict[str, str] = {}

    _indexed: frozenset[str] = PrivateAttr(frozenset())

    @property
    def reports_folder(self) -> str:
        return f"reports/{self.id}"

    def public(self) -> Analysis:
        return Analysis.model_construct(**{name: getattr(self, name) for name in Analysis.model_fields})


def new_id() -> str:
    """Ids sort by time, so the index needs no other order."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def encode(record: Record) -> bytes:
    text = record.model_dump_json().encode()
    Record.model_validate_json(
        text
    )  # a NaN is written as null, and would then break every list that it is in
    return zlib.compress(text, 1)  # results live in Redis's memory, and are mostly digits


def decode(stored: bytes) -> Record:
    return Record.model_validate_json(zlib.decompress(stored))


def read_many(store: Store, ids: Sequence[str]) -> list[Record]:
    if not ids:
        return []
    found = store.redis.execute_command("MGET", *(f"analysis:{id}" for id in ids), NEVER_DECODE=True)
    return [decode(stored) for stored in found if stored]


def read(store: Store, id: str) -> Record | None:
    return next(iter(read_many(store, [id])), None)


def load(tx: Transaction, id: str) -> Record | None:
    """Read a record in order to change it."""
    tx.watch(f"analysis:{id}")
    record = read(tx.store, id)
    if record:
        record._indexed = search.terms(record)
    return record


def save(tx: Transaction, record: Record) -> None:
    tx.write.set(f"analysis:{record.id}", encode(record))
    terms = search.terms(record)
    search.update(tx, record, old=record._indexed, new=terms)
    record._indexed = terms


def erase(tx: Transaction, record: Record) -> list[str]:
    """Remove every trace of a loaded record. Returns the folders that the sweeper will now tidy."""
    tx.write.delete(f"analysis:{record.id}", *filter(None, [record.idempotency]))
    search.update(tx, record, old=record._indexed, new=frozenset())
    queues.dequeue(tx, record.queue, record.id)
    tx.write.zrem(KEPT, record.id)
    tx.write.publish(EVENTS, record.id)
    schedule.cancel(tx, "lease", record.id)
    request_scrub(tx)
    return refcounts.release(tx, [*record.files, refcounts.whole_folder(record.reports_folder)])


def request_scrub(tx: Transaction) -> None:
    """Have Redis's append-only file rewritten, since it still holds what has been deleted."""
    tx.write.incr(UNSCRUBBED)
