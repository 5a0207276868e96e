"""Instances from a PACS, gathered into analyses.

A film closes at once. Slices stay open until their study has been quiet for a while, and no transfer of it
goes on. They are then sorted into series by the reader's own rule.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mandiscan.backend import schedule
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases.records import Record
from mandiscan.pacs import closing, groups, moves, open_series, rejections, skipped
from mandiscan.pacs.hooks import on_change
from mandiscan.pacs.members import Member, Members, Opening, Sender, files_of
from mandiscan.reading.dicom.roles import are_slices, series_of
from mandiscan.reading.images import is_wide

if TYPE_CHECKING:
    from mandiscan.pacs.arrivals import Arrival

__all__ = ["Sender", "close_if_quiet", "take"]


def take(
    tx: Transaction,
    sender: Sender,
    arrivals: "Sequence[Arrival]",
    *,
    whole: bool = False,
    began: Callable[[str], float | None] = lambda visit: None,
) -> list[Record]:
    """Take instances whose files are durable: each gets an analysis or a reason. Returns those queued.

    With `whole`, these are all the instances of their series, which therefore close at once. `began` says
    when this transfer first brought a slice of a visit, if that was before now.
    """
    queued: list[Record | None] = []
    openings: dict[str, dict[str, Opening]] = defaultdict(dict)
    slices: dict[str, Members] = defaultdict(dict)
    for arrival in arrivals:
        if arrival.skipped:
            skipped.note(tx, sender.clinic, arrival.uid, arrival.skipped)
        elif arrival.label:
            opening = Opening(sender=sender, label=arrival.label)
            visit = opening.visit
            member = arrival.member(sender.name, (arrival.form == "slice" and began(visit)) or tx.now)
            if not member.role:
                queued.append(
                    closing.close(tx, arrival.uid, opening, {arrival.uid: member}) if member.file else None
                )
            elif member.file or arrival.uid not in slices[visit]:
                openings[visit][member.role.series_uid], slices[visit][arrival.uid] = opening, member
    for visit, members in slices.items():
        if whole:
            queued += _close(tx, openings[visit], members, 0)[0]
        else:
            open_series.add(tx, visit, openings[visit], members)
    for arrival in arrivals:
        if arrival.rejection:
            rejections.follow(tx, sender, arrival.rejection)
        if arrival.copy:
            moves.note_copy(tx, sender.clinic, arrival.copy, on_change)
    return [record for record in queued if record]


def close_if_quiet(store: Store, visit: str) -> float | None:
    """The sweeper's task."""

    def body(tx: Transaction) -> float | None:
        openings, members = open_series.read(tx, visit)
        if (schedule.due_at(store, "series", visit) or 0) > tx.now:
            return None
        if (broke_at := open_series.broke_at(tx, visit)) is None:
            return min(schedule.TICK_S, store.settings.series_quiet_s)
        if not openings:
            open_series.give_up(tx, visit, members)
            return None
        done = _close(tx, openings, members, broke_at)[1]
        open_series.end(tx, visit, done, {uid: members[uid] for uid in members.keys() - done.keys()})
        return None

    return transact(store, body)


def _close(
    tx: Transaction, openings: dict[str, Opening], members: Members, broke_at: float
) -> tuple[list[Record], Members]:
    """The analyses that are queued, and the members that are dealt with."""
    queued = []
    done: Members = {}
    for uid, sorted_members in _sorted(tx, openings, members).items():
        names = (member.role.series_uid if member.role else "" for member in sorted_members.values())
        if not (opening := next((openings[name] for name in names if name in openings), None)):
            continue
        if record := closing.close(tx, uid, opening, sorted_members, broke_at):
            queued.append(record)
        if record or files_of(sorted_members):
            done |= sorted_members
    return queued, done


def _sorted(tx: Transaction, openings: dict[str, Opening], members: Members) -> dict[str, Members]:
    """By the UID of their group: a series's, a film's own, or the study's for slices with a series each."""
    opening = next(iter(openings.values()))
    study = opening.label.header.study
    uids = {name: (one.label.header.study.series_uid or "").upper() for name, one in openings.items()}
    roles = [replace(member.role, uid=uid) for uid, member in members.items() if member.role]
    if len(roles) < len(members):  # 0.1.0 left them open
        return {(study.series_uid or "").upper(): members}
    pool = (study.uid or "").upper()
    known = groups.load(tx, groups.name_of(opening.sender.clinic, pool)).cases
    # Late slices are few, and show what they are only beside the earlier ones.
    roles += [
        replace(member.role, uid=uid)
        for closed in known
        for uid, member in closed.members.items()
        if member.role and uid not in members
    ]
    found: dict[str, dict[str, Member]] = defaultdict(dict)
    for role, series, is_slice in zip(roles, series_of(roles), are_slices(roles), strict=True):
        if role.uid in members:
            is_film = not is_slice and is_wide(role.shape)
            found[role.uid if is_film else uids.get(series, series) or pool][role.uid] = members[role.uid]
    return found
