"""A film, or the slices of a series, become a case or a revision of one.

What has arrived is compared with what is remembered under its UID. The same pixels under another patient or
study are the PACS's correction. Other pixels are a revision for the same patient and study, and else another
case. The same content changes nothing, and neither does content that has been corrected.
"""

from collections.abc import Iterable

from mandiscan.backend.transactions import Transaction
from mandiscan.cases import corrections, histories, revisions, submission
from mandiscan.cases.histories import History
from mandiscan.cases.records import ArchiveLink, Record
from mandiscan.cases.subjects import header_of
from mandiscan.pacs import deliveries, groups, rejections, skipped
from mandiscan.pacs.groups import Closed, Group
from mandiscan.pacs.hooks import on_change
from mandiscan.pacs.members import Members, Opening, files_of
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header
from mandiscan.schemas.options import Options

OUR_FAULTS = (ErrorCode.INTERNAL_ERROR, ErrorCode.WORKER_LOST)
SEVERAL_SENDERS = "several senders"  # the id of no principal, so that no `submit` key sees another's slices
CORRECTED = Refusal(
    ErrorCode.ALREADY_CORRECTED, "This content has been corrected. The correction stands, with its analysis."
)


def close(
    tx: Transaction, uid: str, opening: Opening, arrived: Members, broke_at: float = 0
) -> Record | None:
    """Returns the analysis that it has queued, if any."""
    sender, header = opening.sender, opening.label.header
    name = groups.name_of(sender.clinic, uid)
    group = groups.load(tx, name)
    retired = set[str]().union(*(closed.retired for closed in group.cases))
    stale = {uid for uid, one in arrived.items() if {one.fingerprint, one.header_hash} & retired}
    _skip(tx, opening, stale)
    arrived = rejections.accepted(
        tx, opening.visit, {uid: arrived[uid] for uid in arrived if uid not in stale}
    )
    closed = _case_among(tx, group, opening, arrived) if arrived else None
    found = closed.load(tx) if closed else None
    if not (closed and found):
        if not files_of(arrived):
            return None
        group.cases.append(closed := Closed(members=arrived, broke_at=broke_at))
        return _analyse(tx, name, closed, submission.new_case(sender.clinic), opening, Options())

    history, earlier = found
    before = header_of(earlier).as_in_files()
    is_moved = _is_moved(before, header)
    news = {
        uid: member
        for uid, member in arrived.items()
        if uid not in closed.members or (member.file and not closed.members[uid].holds(member))
    }
    if news and _would_undo(closed, history, opening, arrived):
        _skip(tx, opening, news)
        return None
    if not news and not _is_worth_another_try(closed, earlier, arrived, broke_at):
        groups.save(tx, name)
        if earlier.archive and not sender.archive:
            _deliver_after_all(tx, history, earlier.archive)
        return None

    is_same_image = _is_same_image(closed, arrived)
    is_correction = bool(news.keys() & closed.members.keys()) and (is_moved or _is_renamed(before, header))
    _merge(closed, arrived, is_correction=is_correction, has_files=bool(earlier.files))
    closed.members = rejections.accepted(tx, opening.visit, closed.members)
    closed.broke_at = max(closed.broke_at, broke_at)
    is_scan = any(member.role for member in arrived.values())
    options = corrections.carried_over(
        history.current.options, of_patient=not is_correction, of_image=is_same_image or is_scan
    )
    return _analyse(
        tx, name, closed, history, opening, options, are_new_pixels=not (is_same_image or is_scan)
    )


def _skip(tx: Transaction, opening: Opening, uids: Iterable[str]) -> None:
    for uid in uids:
        skipped.note(tx, opening.sender.clinic, uid, CORRECTED)


def _case_among(tx: Transaction, group: Group, opening: Opening, arrived: Members) -> Closed | None:
    def is_of_this_visit(closed: Closed) -> bool:
        if closed.visit:
            return closed.visit == opening.visit
        found = closed.load(tx)
        return bool(found and not _is_moved(header_of(found[1]).as_in_files(), opening.label.header))

    # Of two patients in one request, neither is the correction.
    sent_at = max(member.last_sent for member in arrived.values())
    same_image = [one for one in group.cases if _is_same_image(one, arrived) and one.since != sent_at]
    return next(filter(is_of_this_visit, same_image or group.cases), next(iter(same_image), None))


def _is_same_image(closed: Closed, arrived: Members) -> bool:
    hashes = [
        (one.pixel_hash, closed.members[uid].pixel_hash)
        for uid, one in arrived.items()
        if uid in closed.members
    ]
    return {new == old for new, old in hashes if new and old} == {True}


def _is_moved(before: Header, after: Header) -> bool:
    return before.patient.is_other_than(after.patient) or before.study.uid != after.study.uid


def _is_renamed(before: Header, after: Header) -> bool:
    return (before.patient.name, before.patient.birth_date) != (after.patient.name, after.patient.birth_date)


def _would_undo(closed: Closed, history: History, opening: Opening, arrived: Members) -> bool:
    """Whether these were overtaken by their correction, or bring back a patient who was found wrong."""
    if closed.visit not in ("", opening.visit):
        return max(one.first_sent for one in arrived.values()) < closed.since
    withdrawal = history.current.withdrawal
    return bool(
        withdrawal
        and withdrawal.reason in ("wrong_patient", "corrected_in_pacs")
        and not _is_moved(header_of(history.current).as_in_files(), opening.label.header)
    )


def _is_worth_another_try(closed: Closed, earlier: Record, arrived: Members, broke_at: float) -> bool:
    """For instances that are all known. Takes note that they have been sent again."""
    for uid, member in arrived.items():
        if member.file:
            closed.members[uid].last_sent = member.last_sent
    if earlier.withdrawal or not files_of(arrived):
        return False
    if earlier.incomplete:
        closed.broke_at = max(closed.broke_at, broke_at)
        return _is_whole(closed)
    return not broke_at and earlier.error is not None and earlier.error.code in OUR_FAULTS


def _merge(closed: Closed, arrived: Members, *, is_correction: bool, has_files: bool) -> None:
    """A correction's slices are never analysed together with those that it has yet to replace."""
    for uid, old in closed.members.items():
        new = arrived.get(uid) if uid in arrived and arrived[uid].file else None
        is_replaced = old.fingerprint not in ("", new.fingerprint) if new else old.file and is_correction
        if new and old.holds(new):
            new.first_sent = old.first_sent
        elif is_replaced:
            is_header_kept = new and new.header_hash == old.header_hash
            closed.retired.add(old.fingerprint if is_header_kept else old.header_hash)
        closed.members[uid] = new or (old if has_files and not is_correction else old.awaited())
    closed.members = arrived | closed.members


def _is_whole(closed: Closed) -> bool:
    """A break is made up for by a later transfer that ends well, and brings new slices or all of them."""
    here = [member for member in closed.members.values() if member.file]
    all_since = min((member.last_sent for member in here), default=0)
    lost = (member for member in closed.members.values() if not member.file)
    if any(not member.guessed or member.last_sent >= all_since for member in lost):
        return False
    return not closed.broke_at or max(all_since, *(member.first_sent for member in here)) > closed.broke_at


def _analyse(
    tx: Transaction,
    name: str,
    closed: Closed,
    history: History,
    opening: Opening,
    options: Options,
    *,
    are_new_pixels: bool = False,
) -> Record:
    sender, header = opening.sender, opening.label.header
    earlier = history.current if history.revisions else None
    history.case.pacs_group = name
    if not sender.archive:  # what a PACS forwards is delivered, and so needs a reviewer
        history.case.from_archive = False
    record = submission.add_images(
        tx,
        history,
        sender.name,
        files_of(closed.members),
        options,
        source=sender.source,
        header=header,
        background=bool(sender.archive and sender.archive.background),
    )
    senders = {one.sender or (earlier or record).sender for one in closed.members.values() if one.file}
    if earlier and options != Options():
        senders.add(earlier.sender)
    record.sender = senders.pop() if len(senders) == 1 else SEVERAL_SENDERS
    record.origin = header.origin if header.origin.verbatim else None
    record.archive, record.skip_on, record.incomplete = (
        sender.archive,
        opening.label.skip_on,
        not _is_whole(closed),
    )
    if earlier and not are_new_pixels and not any(one.role for one in closed.members.values()):
        record.edits = earlier.edits  # a scan's are of regions, which other slices would number anew
    revisions.describe(history, record, are_new_pixels=are_new_pixels)
    if not record.incomplete:
        closed.members, closed.broke_at = {uid: one for uid, one in closed.members.items() if one.file}, 0
    if closed.visit != opening.visit:
        closed.since = min((one.first_sent for one in closed.members.values() if one.file), default=0)
    closed.analysis, closed.case_id, closed.visit = record.id, record.case_id, opening.visit
    histories.save(tx, history, on_change)
    groups.save(tx, name)
    skipped.forget(tx, sender.clinic, closed.members)
    return record


def _deliver_after_all(tx: Transaction, history: History, link: ArchiveLink) -> None:
    """A PACS forwards what a screening had fetched first. It is owed its reports, and a reviewer."""
    if not link.deliver or history.case.from_archive:
        history.case.from_archive = history.case.has_later_image = False
        for record in history.revisions:
            record.archive = link.model_copy(update={"deliver": True})
        if history.current.ended:
            deliveries.start(tx, history.case, history.current)
        histories.save(tx, history, None)
