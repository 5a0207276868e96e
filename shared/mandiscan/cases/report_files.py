"""Reports are rendered by a worker the first time that they are asked for, and then kept in storage."""

import json
import re
import time

from mandiscan.backend import keyspace, refcounts, schedule
from mandiscan.backend.storage import storage_faults
from mandiscan.backend.store import Store, Unavailable
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import records
from mandiscan.cases.records import Record
from mandiscan.jobs import queues
from mandiscan.jobs.queues import Job
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.results.findings import Failure

MEDIA_TYPES = {
    "png": "image/png",
    "jpg": "image/jpeg",
    "pdf": "application/pdf",
    "dcm": "application/dicom",
    "nii.gz": "application/gzip",
    "csv": "text/csv; charset=utf-8",
    "json": "application/json",
}
NAME_PATTERN = rf"^[a-z0-9][a-z0-9_-]{{0,63}}\.({'|'.join(map(re.escape, MEDIA_TYPES))})$"
# A request has no lease, and so may be lost: whoever waits asks again this often, for so long.
ASK_AGAIN_S = 5
PATIENCE_S = 60


def no_such_report() -> Refusal:
    return Refusal(ErrorCode.NO_SUCH_REPORT, "This analysis has no such report.")


def too_slow() -> Unavailable:
    return Unavailable(
        ErrorCode.REPORT_NOT_READY, "No worker has rendered the report yet. Try again shortly."
    )


def stored_name(record: Record, name: str) -> str:
    """A document says who has reviewed it, and a PDF whether it stands. Each state has its own name."""
    if not name.endswith((".pdf", ".dcm")):
        return name
    state = "withdrawn" if record.withdrawal else "replaced" if record.superseded_by else ""
    if state and name.endswith(".pdf"):
        return f"{record.edition}~{state}~{name}"
    return f"{record.edition}~{name}" if record.edition else name


def asked_for(record: Record, stored_as: str) -> tuple[Record, str]:
    """The reverse of `stored_name`. The record may have changed since the request was made."""
    *marks, name = stored_as.split("~")
    then = record.at_edition(int(marks[0]) if marks else 0)
    if "withdrawn" not in marks:
        then.withdrawal = None
        then.superseded_by = record.superseded_by if "replaced" in marks else None
    return then, name


def topic(id: str, name: str) -> str:
    return f"{id}/{name}"


def stored(store: Store, id: str, name: str) -> bytes | None:
    with storage_faults():
        return store.storage.get(f"reports/{id}/{name}")


def stored_or_request(store: Store, record: Record, name: str, *, background: bool = False) -> bytes | None:
    """The report, or None after asking for it. `name` is a `stored_name`; listen to its `topic` first."""

    def request(tx: Transaction) -> None:
        _check_not_deleted(tx, record)
        lane = queues.lane_of(record.clinic, background=background)
        queues.enqueue(tx, Job(queues.REPORTS, lane, topic(record.id, name)))

    data = stored(store, record.id, name)
    if data is None:
        transact(store, request)
    return data


def keep(store: Store, record: Record, name: str, data: bytes) -> None:
    """Store a file beside an analysis, which may be deleted, or its images expire, at any moment of this."""
    folder = record.reports_folder

    def begin(tx: Transaction) -> schedule.Claim:
        _check_not_deleted(tx, record)
        return schedule.add(tx, "tidy", folder, PATIENCE_S)

    store.check_room(len(data), reserve_share=0.5)
    claim = transact(store, begin)
    with storage_faults():
        store.storage.put(f"{folder}/{name}", data)
    refcounts.tidy(store, folder)  # which erases it after a deletion
    if record.images_kept and (latest := records.read(store, record.id)) and not latest.images_kept:
        with storage_faults():
            store.storage.remove(folder, [f"{folder}/{name}"])
        refcounts.tidy(store, folder)
    schedule.settle(store, claim, None)


def _check_not_deleted(tx: Transaction, record: Record) -> None:
    tx.watch(key := keyspace.analysis(record.id))
    if not tx.store.redis.exists(key):
        raise no_such_report()


def announce(store: Store, id: str, name: str, error: Refusal | Unavailable | None) -> None:
    failure = error and {"code": error.code, "detail": error.detail, "ours": isinstance(error, Unavailable)}
    store.redis.publish(keyspace.EVENTS_CHANNEL, f"{topic(id, name)} {json.dumps(failure)}")


def raise_announced(payload: str) -> None:
    if announced := json.loads(payload):
        failure = Failure.model_validate(announced)
        raise (Unavailable if announced["ours"] else Refusal)(ErrorCode(failure.code), failure.detail)


def fetch(store: Store, record: Record, name: str) -> bytes:
    """A report of an ended analysis, for callers that can block."""
    name = stored_name(record, name)
    deadline = time.monotonic() + PATIENCE_S
    with store.redis.pubsub() as events:
        events.subscribe(keyspace.EVENTS_CHANNEL)
        events.get_message(timeout=ASK_AGAIN_S)  # the confirmation
        while (data := stored_or_request(store, record, name, background=record.background)) is None:
            if time.monotonic() > deadline:
                raise too_slow()
            ask_again = time.monotonic() + ASK_AGAIN_S
            while message := events.get_message(timeout=max(ask_again - time.monotonic(), 0)):
                heard, _, payload = str(message["data"]).partition(" ")
                if heard == topic(record.id, name):
                    raise_announced(payload)
                    break
    return data
