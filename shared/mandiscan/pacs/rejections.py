"""Rejection notes from a PACS (IHE RAD-66): the results of the images that they name are withdrawn."""

import io
from dataclasses import dataclass

from pydicom import uid
from pydicom.filereader import read_dataset

from mandiscan.backend import keyspace
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import patients
from mandiscan.cases.records import Record
from mandiscan.cases.subjects import header_of
from mandiscan.pacs import conflicts, groups, skipped
from mandiscan.pacs.hooks import on_change
from mandiscan.pacs.members import Members, Sender, visit_of
from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.instances import Instance
from mandiscan.reading.files.sources import damaged
from mandiscan.runtime.settings import MB
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header

# For quality, for patient safety, and for a wrong worklist entry. An image whose retention has expired
# (113039) was not wrong, and its result stands.
_TITLES = ("113001", "113037", "113038")
MAX_NOTE_BYTES = 3 * MB  # enough for 10,000 instances
FOLLOWED = Refusal(
    ErrorCode.REJECTION_NOTE, "This is a rejection note. The images that it names are withdrawn."
)
REJECTED = Refusal(ErrorCode.REJECTED_IN_PACS, "The PACS has sent a rejection note for this instance.")


@dataclass(frozen=True)
class Rejection:
    header: Header
    instance_uids: frozenset[str]
    group_uids: frozenset[str]  # every UID that may name their group


def rejection_in(instance: Instance) -> Rejection | None:
    """Raises `Refusal` for a note that cannot be read whole: to acknowledge it would be to ignore it."""
    if tags.code(instance.dataset, "SOPClassUID") != uid.KeyObjectSelectionDocumentStorage:
        return None
    with instance.file.open() as stream:
        body = instance.pixels_in(stream).read(MAX_NOTE_BYTES)  # with no pixels, this is the data set
    if len(body) == MAX_NOTE_BYTES:
        raise damaged()
    syntax = instance.syntax
    note = read_dataset(
        io.BytesIO(body), syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian
    )
    title = tags.first_item(note, "ConceptNameCodeSequence")
    if not title or tags.code(title, "CodeValue") not in _TITLES:
        return None
    studies = tags.items(note, "CurrentRequestedProcedureEvidenceSequence")
    series = [one for study in studies for one in tags.items(study, "ReferencedSeriesSequence")]
    named = (one for each in series for one in tags.items(each, "ReferencedSOPSequence"))
    if not (uids := frozenset(tags.text(one, "ReferencedSOPInstanceUID") or "" for one in named) - {""}):
        raise damaged()
    others = {tags.code(one, "SeriesInstanceUID") for one in series} | {tags.code(note, "StudyInstanceUID")}
    return Rejection(tags.header_of(note), uids, uids | others)


def follow(tx: Transaction, sender: Sender, note: Rejection) -> None:
    """Withdraw what has been analysed, and remember the instances, which may still be on their way."""
    names = [groups.name_of(sender.clinic, one) for one in sorted(note.group_uids)]
    keys = [keyspace.series_closed(name) for name in names]
    tx.watch(*keys)
    holding = [
        (found[0], closed.visit)
        for name, key, stored in zip(names, keys, tx.store.redis.mget(keys), strict=True)
        if stored or key in tx.loaded
        for closed in groups.load(tx, name).cases
        if closed.members.keys() & note.instance_uids and (found := closed.load(tx))
    ]

    def is_meant(record: Record) -> bool:
        header = header_of(record).as_in_files()
        return header.study.uid == note.header.study.uid and not header.patient.is_other_than(
            note.header.patient
        )

    # A note on the wrong patient must not withdraw the correction, which may have kept the UIDs.
    meant = [(history, visit) for history, visit in holding if is_meant(history.current)]
    if not any(is_meant(record) for history, _ in holding for record in history.revisions):
        meant = holding if len(holding) == 1 else []
    for history, _ in meant:
        conflicts.withdraw(tx, history, "rejected_in_pacs", sender.name, on_change)
    for visit in {visit_of(sender.clinic, note.header), *(visit for _, visit in meant if visit)}:
        for one in note.instance_uids:
            tx.write.set(_key(visit, one), 1, ex=skipped.KEPT_DAYS * 86_400)


def accepted(tx: Transaction, visit: str, members: Members) -> Members:
    """Those that no note has named. The others are skipped."""
    if not (keys := [_key(visit, one) for one in members]):
        return {}
    tx.watch(*keys)
    rejected = {one for one, mark in zip(members, tx.store.redis.mget(keys), strict=True) if mark}
    for one in rejected:
        skipped.note(tx, visit.rpartition(":")[0], one, REJECTED)
    return {one: member for one, member in members.items() if one not in rejected}


def _key(visit: str, instance_uid: str) -> str:
    return keyspace.rejected(visit, f"{patients.digest(instance_uid):x}")
