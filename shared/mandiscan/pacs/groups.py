"""What is remembered of a scan's series, or of one film, once it has an analysis.

A group is named by a UID. Faulty units repeat UIDs, so it may have several cases.
"""

from typing import Any, Literal

from pydantic import BaseModel, model_validator

from mandiscan.backend import keyspace
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import histories, revisions
from mandiscan.cases.histories import History
from mandiscan.cases.records import Record
from mandiscan.pacs import open_series, skipped
from mandiscan.pacs.members import Members
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal


class Closed(BaseModel):
    """The instances of one case."""

    analysis: str = ""  # the last that was made from them
    case_id: str = ""  # this and the next are empty if 0.1.0 stored it
    visit: str = ""
    since: float = 0  # when they were first sent under this patient and study
    members: Members = {}
    retired: set[str] = set()  # the fingerprints, or the headers' hashes, of what has been corrected
    broke_at: float = 0  # when a transfer was broken off, if none has made up for it

    def load(self, tx: Transaction) -> tuple[History, Record] | None:
        if not self.case_id:
            return histories.load_revision(tx, self.analysis)
        history = histories.load(tx, self.case_id)
        return (history, record) if history and (record := history.find(self.analysis)) else None


class Group(BaseModel):
    version: Literal[2] = 2
    cases: list[Closed] = []

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, stored: Any) -> Any:
        return {"cases": [stored]} if stored.get("version") == 1 else stored


def name_of(clinic: str, uid: str) -> str:
    return f"{clinic}:{uid}"


def load(tx: Transaction, name: str) -> Group:
    """Within a transaction, one group is always the same object."""
    return tx.load(keyspace.series_closed(name), Group)


def save(tx: Transaction, name: str) -> None:
    group = load(tx, name)
    if group.cases:
        tx.write.set(keyspace.series_closed(name), group.model_dump_json())
    else:
        tx.write.delete(keyspace.series_closed(name))


def _find(tx: Transaction, history: History, ids: set[str]) -> Closed | None:
    name = history.case.pacs_group
    return next((one for one in load(tx, name).cases if one.analysis in ids), None) if name and ids else None


def discard_if_not_for_us(tx: Transaction, history: History) -> None:
    """Remove an ended analysis of something that a PACS forwarded only because it was in the study."""
    for record in list(history.ended):
        # Images that have had a report get another, which replaces it.
        if not (error := record.error) or error.code not in record.skip_on or record.supersedes:
            continue
        if closed := _find(tx, history, {record.id}):
            for uid in closed.members:
                skipped.note(tx, record.clinic, uid, Refusal(ErrorCode(error.code), error.detail))
            # They may be the first slices of a scan whose jaw is still to come.
            if not record.archive and (
                slices := {uid: one for uid, one in closed.members.items() if one.role}
            ):
                open_series.set_aside(tx, closed.visit, slices)
        revisions.remove(history, record, tx.now)


def forget_removed(tx: Transaction, history: History) -> None:
    """Let the instances of a removed analysis be sent again. While their case lasts, they return to it."""
    name = history.case.pacs_group
    if not (name and (closed := _find(tx, history, {record.id for record in history.removed}))):
        return
    if history.revisions:
        closed.analysis = history.current.id
        closed.members = {uid: member.awaited() for uid, member in closed.members.items()}
    else:
        load(tx, name).cases.remove(closed)
    save(tx, name)
