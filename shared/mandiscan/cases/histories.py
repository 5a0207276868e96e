"""A case with all its revisions, loaded and saved as one. Nothing else writes either."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mandiscan.backend import keyspace, refcounts
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import records, search, summaries
from mandiscan.cases.records import CaseRecord, Record
from mandiscan.jobs import leases, queues


@dataclass
class History:
    case: CaseRecord
    revisions: list[Record] = field(default_factory=list)  # oldest first; empty once the case is erased
    # What has happened since it was loaded or last saved, for hooks
    ended: list[Record] = field(default_factory=list)
    removed: list[Record] = field(default_factory=list)
    previous: Record | None = None  # the revision that was current then
    # What Redis holds, so that only differences are written
    texts: dict[str, str] = field(default_factory=dict)
    terms: dict[str, frozenset[str]] = field(default_factory=dict)

    @property
    def current(self) -> Record:
        return next(record for record in self.revisions if record.current)

    def find(self, id: str | None) -> Record | None:
        return next((record for record in self.revisions if record.id == id), None)


# Lets a layer above follow a case's change, in the same transaction. Services pass `pacs.hooks.on_change`.
Hook = Callable[[Transaction, History], None]


def load(tx: Transaction, case_id: str) -> History | None:
    """Read a case in order to change it. Within a transaction, one case is always the same object."""
    key = keyspace.case(case_id)
    if key not in tx.loaded:
        tx.watch(key)
        if not (case := records.read_case(tx.store, case_id)):
            return None
        tx.watch(*map(keyspace.analysis, case.revision_ids))
        tx.loaded[key] = loaded = History(case, records.read_many(tx.store, case.revision_ids))
        loaded.previous = next((record for record in loaded.revisions if record.current), None)
        if len(loaded.revisions) < len(case.revision_ids) or not loaded.previous:
            tx.start_again_if(records.read_case(tx.store, case_id) != case)
        loaded.texts = {record.id: record.model_dump_json() for record in loaded.revisions}
        loaded.texts[case.id] = case.model_dump_json()
        loaded.terms = {record.id: search.terms(record, case) for record in loaded.revisions}
    history: History = tx.loaded[key]
    return history if history.revisions else None


def load_revision(tx: Transaction, id: str) -> tuple[History, Record] | None:
    """Read an analysis, with its case, in order to change it."""
    seen = records.read(tx.store, id)
    history = load(tx, seen.case_id) if seen else None
    record = history.find(id) if history else None
    return (history, record) if history and record else None


def save(tx: Transaction, history: History, on_change: Hook | None) -> list[str]:
    """Write what has changed. Returns the folders that removed revisions have left for the sweeper to tidy.

    Pass no hook only for a new case, or for a change that leaves its outcomes and current revision alone.
    """
    if on_change:
        on_change(tx, history)
    case = history.case
    folders = [folder for record in history.removed for folder in _erase(tx, history, record)]
    case.revision_ids = [record.id for record in history.revisions]
    for record in history.revisions:
        _write(tx, history, record)
    if history.revisions:
        if history.texts.get(case.id) != (text := case.model_dump_json()):
            tx.write.set(keyspace.case(case.id), text)
            history.texts[case.id] = text
    else:
        tx.write.delete(keyspace.case(case.id))
    if history.revisions and history.current.stands:
        summaries.write(tx, case, history.current)
    else:
        summaries.erase(tx, case)
    history.ended, history.removed = [], []
    history.previous = history.current if history.revisions else None
    tx.loaded[keyspace.case(case.id)] = history
    return folders


def _write(tx: Transaction, history: History, record: Record) -> None:
    if history.texts.get(record.id) != (text := record.model_dump_json()):
        Record.model_validate_json(text)  # a NaN is written as null, and the result could not be read back
        tx.write.set(keyspace.analysis(record.id), records.encode(text))
        history.texts[record.id] = text
    terms = search.terms(record, history.case)
    search.update(tx, record, old=history.terms.get(record.id, frozenset()), new=terms)
    history.terms[record.id] = terms


def _erase(tx: Transaction, history: History, record: Record) -> list[str]:
    tx.write.delete(keyspace.analysis(record.id), *filter(None, [record.idempotency]))
    search.update(tx, record, old=history.terms.pop(record.id), new=frozenset())
    queues.dequeue(tx, record.job)
    leases.release(tx, record.id)
    tx.write.zrem(keyspace.IMAGES_KEPT, record.id)
    tx.write.publish(keyspace.EVENTS_CHANNEL, record.id)
    tx.write.incr(keyspace.UNSCRUBBED)  # Redis's append-only file still holds what has been deleted
    return refcounts.release(tx, [*record.files, refcounts.whole_folder(record.reports_folder)])
