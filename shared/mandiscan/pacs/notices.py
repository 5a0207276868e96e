"""Taking back what was delivered: a rejection note to an archive, and a call to a webhook.

A notice holds all that it needs, so that it still leaves after its case has been erased.
"""

from typing import Literal

from pydantic import BaseModel

from mandiscan.backend import keyspace, schedule
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import histories, records, views
from mandiscan.cases.histories import History
from mandiscan.cases.records import CaseDelivery, Record
from mandiscan.cases.subjects import header_of, subject_of
from mandiscan.clinics import audit
from mandiscan.pacs.destinations import DESTINATIONS, CStore, Destination, Stow, Webhook
from mandiscan.reports.dicom.filing import PARTS, filed_as
from mandiscan.schemas.header import Header, SourceSeries
from mandiscan.schemas.withdrawal import Reason, Withdrawal


class Notice(BaseModel):
    version: Literal[1] = 1
    clinic: str
    destination: str
    analysis_id: str
    withdrawal: Withdrawal
    attempts: int = 0
    header: Header = Header()  # for an archive: the patient and study of the note
    reports: list[SourceSeries] = []  # and what it rejects
    body: str = ""  # for a webhook


def follow(tx: Transaction, history: History) -> None:
    """Give notice of everything that was delivered and must not be relied on. Erasing a case gives none."""
    case = history.case
    if not history.revisions:
        return
    known = {record.id: record for record in (*history.revisions, *history.removed)}
    for delivery in case.deliveries:
        record = known[delivery.analysis_id]
        copies = [copy for copy in case.copies if copy.analysis_id == record.id]
        if not (delivery.filed or copies):
            continue
        destination = DESTINATIONS.get(tx.store, case.clinic).get(delivery.destination)
        if not (withdrawal := _withdrawal(tx, history, record, destination)):
            continue
        notice = Notice(
            clinic=case.clinic, destination=delivery.destination, analysis_id=record.id, withdrawal=withdrawal
        )
        if isinstance(destination, Webhook) and delivery.filed:
            shown = views.analysis_of(record, case)
            shown.withdrawal, shown.current = withdrawal, False
            _queue(tx, delivery, notice, body=shown.model_dump_json(exclude={"deliveries"}))
        elif isinstance(destination, CStore | Stow):
            if reports := _reports(record, delivery):
                _queue(tx, delivery, notice, header=_filed_under(record, history.current), reports=reports)
            for copy in copies:
                _queue(tx, delivery, notice, header=copy.header, reports=copy.reports)
        delivery.filed = []
    case.copies = [
        copy
        for copy in case.copies
        if (original := history.find(copy.analysis_id)) and not _withdrawal(tx, history, original)
    ]


def _withdrawal(
    tx: Transaction, history: History, record: Record, destination: Destination | None = None
) -> Withdrawal | None:
    """None if a revision stands, or has only been replaced by another that is filed beside it."""
    current = history.current
    if current.withdrawal:
        return current.withdrawal
    reason = _moved(record, current)
    if not reason and (record.rejected or current.rejected):
        reason = "rejected"
    elif not reason and record.current and record is not current:
        reason = "deleted"
    elif not reason and record.superseded_by and current.ended and destination:
        reason = None if destination.takes(current) else "replaced"
    return Withdrawal.of(reason, tx.now) if reason else None


def _moved(record: Record, current: Record) -> Reason | None:
    was, now = record.patient, current.patient
    if current.source == "rerun":
        if (was.id or was.name) and was.is_other_than(now):
            return "wrong_patient"
    elif was.is_other_than(now):
        return "corrected_in_pacs"
    before, after = (one.origin.patient if one.origin else None for one in (record, current))
    is_renamed = before and after and (before.name, before.birth_date) != (after.name, after.birth_date)
    return "corrected_in_pacs" if is_renamed or record.study.uid != current.study.uid else None


def _reports(record: Record, delivery: CaseDelivery) -> list[SourceSeries]:
    subject = subject_of(record, [])
    return [filed_as(subject, PARTS[name], edition) for edition, name in delivery.filed if name in PARTS]


def _filed_under(record: Record, current: Record) -> Header:
    """A note goes into the study of what it rejects, and must not bring that study's old patient back."""
    header = header_of(current if current.study.uid == record.study.uid else record)
    return header.as_in_files()


def _queue(tx: Transaction, delivery: CaseDelivery, notice: Notice, **content: object) -> None:
    id = records.new_id()
    tx.write.set(keyspace.notice(id), notice.model_copy(update=content).model_dump_json())
    schedule.add(tx, "notice", id, lane=f"{notice.clinic}/{notice.destination}")
    delivery.withdrawal = "pending"


def read(store: Store, id: str) -> Notice | None:
    stored = store.redis.get(keyspace.notice(id))
    return Notice.model_validate_json(stored) if stored else None


def note_attempt(store: Store, id: str, notice: Notice, error: str | None, *, is_last: bool) -> None:
    def body(tx: Transaction) -> None:
        if error and not is_last:
            tx.write.set(keyspace.notice(id), notice.model_dump_json(), xx=True)
        else:
            tx.write.delete(keyspace.notice(id))
            tx.write.incr(keyspace.UNSCRUBBED)
        if not error:
            audit.add(tx, notice.clinic, f"destination {notice.destination}", "withdrawn", notice.analysis_id)
        if found := histories.load_revision(tx, notice.analysis_id):
            for one in found[0].case.deliveries:
                if (one.analysis_id, one.destination) == (notice.analysis_id, notice.destination):
                    one.withdrawal = "delivered" if not error else "failed" if is_last else "pending"
                    one.error = error
            histories.save(tx, found[0], None)

    transact(store, body)
