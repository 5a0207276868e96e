"""What is remembered of a scan's series, or of one film, once it has an analysis."""

from typing import Literal

from pydantic import BaseModel

from mandiscan.backend import keyspace
from mandiscan.backend.refcounts import StoredFile
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import revisions
from mandiscan.cases.histories import History
from mandiscan.pacs import skipped
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal


class Member(BaseModel):
    """An instance of a group. It has no file if it is known to exist but has not arrived whole."""

    fingerprint: str = ""
    file: StoredFile | None = None


class Closed(BaseModel):
    version: Literal[1] = 1
    analysis: str
    members: dict[str, Member]


def load(tx: Transaction, group: str | None) -> Closed | None:
    if group is None:
        return None
    tx.watch(keyspace.series_closed(group))
    stored = tx.store.redis.get(keyspace.series_closed(group))
    return Closed.model_validate_json(stored) if stored else None


def save(tx: Transaction, group: str, closed: Closed) -> None:
    tx.write.set(keyspace.series_closed(group), closed.model_dump_json())


def discard_if_not_for_us(tx: Transaction, history: History) -> None:
    """Remove an ended analysis of something that a PACS forwarded only because it was in the study."""
    for record in list(history.ended):
        # Images that have had a report get another, which replaces it.
        if not (error := record.error) or error.code not in record.skip_on or record.supersedes:
            continue
        if (closed := load(tx, history.case.pacs_group)) and closed.analysis == record.id:
            for uid in closed.members:
                skipped.note(tx, record.clinic, uid, Refusal(ErrorCode(error.code), error.detail))
        revisions.remove(history, record)


def forget_removed(tx: Transaction, history: History) -> None:
    """Let the instances of a removed analysis be sent again. While their case lasts, they return to it."""
    group, removed = history.case.pacs_group, {record.id for record in history.removed}
    if not (group and removed and (closed := load(tx, group)) and closed.analysis in removed):
        return
    if history.revisions:
        save(tx, group, Closed(analysis=history.current.id, members=dict.fromkeys(closed.members, Member())))
    else:
        tx.write.delete(keyspace.series_closed(group))
