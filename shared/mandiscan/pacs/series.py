"""Instances from a PACS, gathered into analyses.

A group is a scan's series, or one film. A series stays open until it has been quiet for a while; a film
closes at once. On closing, what has arrived is compared with the group's last analysis: the same content
changes nothing, and anything else starts an analysis of old and new together, which supersedes it.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

from mandiscan.backend import refcounts, schedule
from mandiscan.backend.refcounts import StoredFile
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import records, revisions
from mandiscan.cases.records import Record, Source
from mandiscan.cases.submission import submit
from mandiscan.pacs import skipped
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header
from mandiscan.schemas.results.findings import Failure

if TYPE_CHECKING:
    from mandiscan.pacs.arrivals import Arrival

OUR_FAULTS = (ErrorCode.INTERNAL_ERROR, ErrorCode.WORKER_LOST)
INCOMPLETE = Failure(
    code=ErrorCode.SERIES_INCOMPLETE,
    detail="Some slices of this scan did not arrive whole. Send the series again.",
)


class Sender(BaseModel):
    clinic: str
    name: str  # a key's id, or a calling AE title
    source: Source


class Member(BaseModel):
    """An instance of a group. It has no file if it is known to exist but has not arrived whole."""

    fingerprint: str = ""
    file: StoredFile | None = None


class Label(BaseModel):
    """What a group's headers say of it."""

    header: Header
    skip_on: tuple[str, ...]  # the refusal codes after which it is skipped, and not reported on


class Opening(BaseModel):
    version: Literal[1] = 1  # of the open members too
    sender: Sender
    label: Label


class Closed(BaseModel):
    version: Literal[1] = 1
    analysis: str
    members: dict[str, Member]


def receive(store: Store, sender: Sender, arrivals: "Sequence[Arrival]") -> None:
    """Take instances whose files are durable. Once this returns, each will be analysed, or has its reason."""
    groups: dict[str, list[Arrival]] = defaultdict(list)
    for arrival in arrivals:
        if arrival.form == "slice" or arrival.file:
            uid = arrival.series_uid if arrival.form == "slice" else arrival.uid
            groups[f"{sender.clinic}:{uid}"].append(arrival)

    def body(tx: Transaction) -> None:
        for arrival in arrivals:
            if arrival.skipped:
                skipped.note(tx, sender.clinic, arrival.uid, arrival.skipped)
        for group, arrived in groups.items():
            last = arrived[-1]
            opening = Opening(sender=sender, label=last.label)
            members = {
                one.uid: Member(fingerprint=one.fingerprint, file=one.file) for one in arrived if one.file
            }
            if last.form == "slice":
                _add(tx, group, opening, members, lost=[one.uid for one in arrived if not one.file])
            else:
                _close(tx, group, opening, members)

    transact(store, body)


def keep_open(store: Store, clinic: str, series_uid: str, lost: Sequence[str] = ()) -> None:
    """Start the quiet time again: more of a series is on its way, or was until `lost` were cut off."""
    group = f"{clinic}:{series_uid}"

    def body(tx: Transaction) -> None:
        tx.watch(f"series:opening:{group}")
        if stored := store.redis.get(f"series:opening:{group}"):
            _add(tx, group, Opening.model_validate_json(stored), {}, lost)

    transact(store, body)


def close_if_quiet(store: Store, group: str) -> None:
    """The sweeper's task."""

    def body(tx: Transaction) -> None:
        keys = f"series:opening:{group}", f"series:open:{group}"
        tx.watch(*keys)
        stored = store.redis.get(keys[0])
        if not stored or (schedule.due_at(store, "series", group) or 0) > tx.now:
            return
        members = {uid: Member.model_validate_json(one) for uid, one in store.redis.hgetall(keys[1]).items()}
        _close(tx, group, Opening.model_validate_json(stored), members)
        refcounts.release(tx, _files(members))
        tx.write.delete(*keys)

    transact(store, body)


def _add(
    tx: Transaction, group: str, opening: Opening, members: dict[str, Member], lost: Sequence[str]
) -> None:
    key = f"series:open:{group}"
    if members:
        tx.watch(key)
        replaced = [Member.model_validate_json(one) for one in tx.store.redis.hmget(key, *members) if one]
        refcounts.hold(tx, _files(members))
        refcounts.release(tx, [member.file for member in replaced if member.file])
        tx.write.hset(key, mapping={uid: member.model_dump_json() for uid, member in members.items()})
    for uid in lost:
        tx.write.hsetnx(key, uid, Member().model_dump_json())
    tx.write.set(f"series:opening:{group}", opening.model_dump_json())
    schedule.add(tx, "series", group, tx.store.settings.series_quiet_s)


def _close(tx: Transaction, group: str, opening: Opening, arrived: dict[str, Member]) -> None:
    closed = _closed(tx, group)
    earlier = records.load(tx, closed.analysis) if closed else None
    known = closed.members if closed and earlier else {}
    news = {uid: member for uid, member in arrived.items() if member.file or uid not in known}
    same = all(uid in known and known[uid].fingerprint == member.fingerprint for uid, member in news.items())
    if not _files(news) or (same and not (earlier and earlier.error and earlier.error.code in OUR_FAULTS)):
        return
    if earlier and not earlier.images_kept:
        known = dict.fromkeys(known, Member())
    members = known | news
    notes = {"group": group, "skip_on": " ".join(opening.label.skip_on)}
    if len(_files(members)) < len(members):
        notes["incomplete"] = "yes"
    if earlier and earlier.study.uid:
        notes["superseded_study"] = earlier.study.uid
    sender = opening.sender
    record = submit(
        tx,
        clinic=sender.clinic,
        sender=sender.name,
        source=sender.source,
        files=_files(members),
        header=opening.label.header,
        supersedes=revisions.newest(tx, earlier) if earlier else None,
        notes=notes,
    )
    tx.write.set(f"series:closed:{group}", Closed(analysis=record.id, members=members).model_dump_json())
    skipped.forget(tx, sender.clinic, members)


def _closed(tx: Transaction, group: str) -> Closed | None:
    tx.watch(f"series:closed:{group}")
    stored = tx.store.redis.get(f"series:closed:{group}")
    return Closed.model_validate_json(stored) if stored else None


def _files(members: dict[str, Member]) -> list[StoredFile]:
    return [member.file for member in members.values() if member.file]


def withhold_if_incomplete(record: Record) -> bool:
    """A scan that is known to lack slices gets no verdict, even if the hole does not show."""
    if not ("incomplete" in record.notes and record.result):
        return False
    record.result, record.error, record.status = None, INCOMPLETE, "failed"
    return True


def discard_if_not_for_us(tx: Transaction, record: Record) -> bool:
    """Erase an ended analysis of something that a PACS forwarded only because it was in the study."""
    error = record.error
    # Images that have had a report get another, which replaces it.
    if not error or error.code not in record.notes.get("skip_on", "").split() or record.supersedes:
        return False
    for uid in forget(tx, record):
        skipped.note(tx, record.clinic, uid, Refusal(ErrorCode(error.code), error.detail))
    if record.superseded_by and (later := records.load(tx, record.superseded_by)):
        later.supersedes = None
        records.save(tx, later)
    records.erase(tx, record)
    return True


def forget(tx: Transaction, record: Record) -> list[str]:
    """Drop what is known of the record's instances, unless a later analysis has them. Returns their UIDs."""
    group = record.notes.get("group")
    if not group or not (closed := _closed(tx, group)) or closed.analysis != record.id:
        return []
    tx.write.delete(f"series:closed:{group}")
    return list(closed.members)
