"""A row of facts about each case, for statistics. They name no patient, and can be rebuilt from the records.

The rows are packed, so that a hundred thousand become one array with nothing to parse.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import patients, scale_summaries, views
from mandiscan.cases.records import CaseRecord, Record

# Of a case's current revision. After any change to these, raise `indexing.VERSION`.
_FLAGS = (
    *("sample", "scan", "ended", "refused", "inconclusive", "decided", "refers"),
    *("reviewed", "rejected", "agreed", "referred", "declined", "examined"),
)
ROW = np.dtype(
    [
        ("analysis_id", "S32"),
        ("patient", "<u8"),  # a digest of the issuer and the ID; with no ID, of the case
        ("patient_id", "<u8"),  # `patients.id_digest`
        ("unit_id", "S16"),
        ("day", "<M8[D]"),
        ("width_mm", "<f4"),  # NaN unless it is a panoramic's, and fit to compare with others
        ("t_score", "<f8"),
        ("dxa_date", "<M8[D]"),
        ("due_on", "<M8[D]"),
        *((name, "?") for name in _FLAGS),
    ]
)
Summaries = NDArray[np.void]


def summarise(case: CaseRecord, current: Record) -> Summaries:
    result, unit = current.result, current.study.unit
    label = result.diagnosis.label if result else None
    review, rejected = current.review, current.rejected
    adult_width = (
        result and result.kind == "panoramic" and result.method == "edges" and label != "not_applicable"
    )
    facts: dict[str, Any] = {
        "analysis_id": current.id,
        "patient": patients.digest(patients.identity(current.patient) or case.id),
        "patient_id": patients.id_digest(patients.known_id(current.patient)),
        "unit_id": unit.id if unit else "",
        "day": current.day,
        "width_mm": result.mcw.mm if result and result.mcw and adult_width and not rejected else None,
        "sample": current.sample is not None,
        "scan": current.is_scan,
        "ended": current.ended,
        "refused": current.status == "failed",
        "inconclusive": label == "inconclusive",
        "decided": label not in (None, "inconclusive", "not_applicable") and not rejected,
        "refers": current.refers,
        "reviewed": review is not None,
        "rejected": rejected,
        "agreed": review and not (rejected or review.verdict_changed),
    }
    if follow_up := views.own_follow_up(current, case):
        facts |= follow_up.model_dump(include={"t_score", "dxa_date", "due_on"}) | {follow_up.state: True}
    return np.array([tuple(map(facts.get, ROW.names or ()))], ROW)  # None becomes NaN, NaT or False


def write(tx: Transaction, case: CaseRecord, current: Record, *, is_first: bool = False) -> None:
    """With `is_first`, Redis is not asked for an earlier summary to replace."""
    tx.write.hset(keyspace.summaries(case.clinic), case.id, summarise(case, current).tobytes())
    (scale_summaries.add if is_first else scale_summaries.write)(tx, case, current)


def erase(tx: Transaction, case: CaseRecord) -> None:
    tx.write.hdel(keyspace.summaries(case.clinic), case.id)
    scale_summaries.erase(tx, case)


def read_all(store: Store, clinic: str) -> Summaries:
    """Each of a clinic's cases once, in no order."""
    rows = store.redis_bytes.hvals(keyspace.summaries(clinic))
    return np.frombuffer(b"".join(rows), ROW)


def analysis_ids(rows: Summaries) -> list[str]:
    return [id.decode() for id in rows["analysis_id"].tolist()]
