"""Instances from a PACS, gathered into analyses.

A group is a scan's series, or one film. A series stays open until it has been quiet for a while; a film
closes at once. On closing, what has arrived is compared with the group's last analysis: the same content
changes nothing, and anything else becomes a new revision of that case, of old and new together.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

from mandiscan.backend import keyspace, refcounts, schedule
from mandiscan.backend.refcounts import StoredFile
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import histories, submission
from mandiscan.cases.histories import History
from mandiscan.cases.records import ArchiveLink, Record
from mandiscan.clinics.principals import Principal
from mandiscan.pacs import deliveries, groups, skipped
from mandiscan.pacs.groups import Closed, Member
from mandiscan.pacs.hooks import on_change
from mandiscan.schemas.analysis import Source
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.header import Header

if TYPE_CHECKING:
    from mandiscan.pacs.arrivals import Arrival

OUR_FAULTS = (ErrorCode.INTERNAL_ERROR, ErrorCode.WORKER_LOST)


class Sender(BaseModel):
    """A principal that sends instances, as an open series remembers it."""

    clinic: str
    name: str  # the principal's id
    source: Source
    archive: ArchiveLink | None = None

    @classmethod
    def of(cls, principal: Principal) -> "Sender":
        source: Source = "cstore" if principal.kind == "dicom" else "stow"
        return cls(clinic=principal.clinic, name=principal.id, source=source)


class Label(BaseModel):
    """What a group's headers say of it."""

    header: Header
    skip_on: tuple[str, ...]  # the refusal codes after which it is skipped, and not reported on


class Opening(BaseModel):
    version: Literal[1] = 1  # of the open members too
    sender: Sender
    label: Label


def receive(store: Store, sender: Sender, arrivals: "Sequence[Arrival]") -> None:
    """Take instances whose files are durable. Once this returns, each will be analysed, or has its reason."""
    transact(store, lambda tx: take(tx, sender, arrivals))


def take(
    tx: Transaction, sender: Sender, arrivals: "Sequence[Arrival]", *, whole: bool = False
) -> list[Record]:
    """`receive`, within a transaction. Returns the analyses that it has queued.

    With `whole`, these are all the instances of their series, which therefore close at once.
    """
    groups: dict[str, list[Arrival]] = defaultdict(list)
    for arrival in arrivals:
        if arrival.skipped:
            skipped.note(tx, sender.clinic, arrival.uid, arrival.skipped)
        elif arrival.form == "slice" or arrival.file:
            uid = arrival.series_uid if arrival.form == "slice" else arrival.uid
            groups[f"{sender.clinic}:{uid}"].append(arrival)
    queued = []
    for group, arrived in groups.items():
        last = arrived[-1]
        opening = Opening(sender=sender, label=last.label)
        members = {one.uid: Member(fingerprint=one.fingerprint, file=one.file) for one in arrived if one.file}
        lost = [one.uid for one in arrived if not one.file]
        if last.form == "slice" and not whole:
            _add(tx, group, opening, members, lost)
        elif record := _close(tx, group, opening, dict.fromkeys(lost, Member()) | members):
            queued.append(record)
    return queued


def keep_open(store: Store, clinic: str, series_uid: str, lost: Sequence[str] = ()) -> None:
    """Start the quiet time again: more of a series is on its way, or was until `lost` were cut off."""
    group = f"{clinic}:{series_uid}"

    def body(tx: Transaction) -> None:
        tx.watch(keyspace.series_opening(group))
        if stored := store.redis.get(keyspace.series_opening(group)):
            _add(tx, group, Opening.model_validate_json(stored), {}, lost)

    transact(store, body)


def close_if_quiet(store: Store, group: str) -> None:
    """The sweeper's task."""

    def body(tx: Transaction) -> None:
        keys = keyspace.series_opening(group), keyspace.series_members(group)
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
    key = keyspace.series_members(group)
    if members:
        tx.watch(key)
        replaced = [Member.model_validate_json(one) for one in tx.store.redis.hmget(key, *members) if one]
        refcounts.hold(tx, _files(members))
        refcounts.release(tx, [member.file for member in replaced if member.file])
        tx.write.hset(key, mapping={uid: member.model_dump_json() for uid, member in members.items()})
    for uid in lost:
        tx.write.hsetnx(key, uid, Member().model_dump_json())
    tx.write.set(keyspace.series_opening(group), opening.model_dump_json())
    schedule.add(tx, "series", group, tx.store.settings.series_quiet_s)


def _close(tx: Transaction, group: str, opening: Opening, arrived: dict[str, Member]) -> Record | None:
    sender, closed = opening.sender, groups.load(tx, group)
    found = histories.load_revision(tx, closed.analysis) if closed else None
    history, earlier = found or (submission.new_case(sender.clinic), None)
    known = closed.members if closed and earlier else {}
    news = {uid: member for uid, member in arrived.items() if member.file or uid not in known}
    same = all(uid in known and known[uid].fingerprint == member.fingerprint for uid, member in news.items())
    if not _files(news) or (same and not (earlier and earlier.error and earlier.error.code in OUR_FAULTS)):
        if earlier and earlier.archive and not sender.archive:
            _deliver_after_all(tx, history, earlier.archive)
        return None
    if earlier and not earlier.files:
        known = dict.fromkeys(known, Member())
    members = known | news
    history.case.pacs_group = group
    record = submission.add_images(
        tx,
        history,
        sender.name,
        _files(members),
        source=sender.source,
        header=opening.label.header,
        background=bool(sender.archive and sender.archive.background),
    )
    record.archive = sender.archive
    record.skip_on, record.incomplete = opening.label.skip_on, len(record.files) < len(members)
    histories.save(tx, history, on_change)
    groups.save(tx, group, Closed(analysis=record.id, members=members))
    skipped.forget(tx, sender.clinic, members)
    return record


def _deliver_after_all(tx: Transaction, history: History, link: ArchiveLink) -> None:
    """A PACS forwards what a screening had fetched first. It is owed its reports all the same."""
    if not link.deliver:
        for record in history.revisions:
            record.archive = link.model_copy(update={"deliver": True})
        if history.current.ended:
            deliveries.start(tx, history.case, history.current)
        histories.save(tx, history, None)


def _files(members: dict[str, Member]) -> list[StoredFile]:
    return [member.file for member in members.values() if member.file]
