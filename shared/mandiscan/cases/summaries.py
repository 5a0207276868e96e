"""A few facts about each case, for statistics. They name no patient, and can be rebuilt from the records."""

from collections.abc import Iterator

from pydantic import BaseModel

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction
from mandiscan.cases.records import CaseRecord, Record
from mandiscan.schemas.analysis import Status
from mandiscan.schemas.options import Kind

READ_AT_ONCE = 5000


class Summary(BaseModel):
    """Of a case's current revision. After a change of these fields, raise `indexing.VERSION`."""

    case_id: str
    analysis_id: str
    day: str
    sample: bool
    status: Status
    unit_id: str | None = None
    error: str | None = None
    kind: Kind | None = None
    label: str | None = None
    refer: bool | None = None
    mcw_mm: float | None = None


def summarise(case: CaseRecord, current: Record) -> Summary:
    summary = Summary(
        case_id=case.id,
        analysis_id=current.id,
        day=current.day,
        sample=current.sample is not None,
        status=current.status,
        unit_id=current.study.unit.id if current.study.unit else None,
        error=current.error.code if current.error else None,
    )
    if result := current.result:
        summary.kind, summary.mcw_mm = result.kind, result.mcw.mm if result.mcw else None
        summary.label, summary.refer = result.diagnosis.label, result.diagnosis.refer
    return summary


def write(tx: Transaction, case: CaseRecord, current: Record) -> None:
    text = summarise(case, current).model_dump_json(exclude_none=True)
    tx.write.hset(keyspace.summaries(case.clinic), case.id, text)


def erase(tx: Transaction, case: CaseRecord) -> None:
    tx.write.hdel(keyspace.summaries(case.clinic), case.id)


def read_all(store: Store, clinic: str) -> Iterator[Summary]:
    """Each of a clinic's cases once, in no order."""
    texts = dict(store.redis.hscan_iter(keyspace.summaries(clinic), count=READ_AT_ONCE))
    return map(Summary.model_validate_json, texts.values())
