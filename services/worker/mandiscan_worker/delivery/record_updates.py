"""Bring a health record up to date: withdraw what went to another patient, and send what stands."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from redis.exceptions import LockError

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store, Unavailable
from mandiscan.cases import records, report_files
from mandiscan.cases.records import CaseRecord, Record
from mandiscan.cases.subjects import is_same_patient, subject_of
from mandiscan.network.attempts import AttemptFailed, Unreachable
from mandiscan.pacs import deliveries
from mandiscan.pacs.destinations import Fhir, Hl7
from mandiscan.reports.subject import Subject
from mandiscan.schemas.errors import Refusal
from mandiscan_worker.delivery.health_records import post_bundle, send_oru


class NoPatientId(Exception):
    """No attempt can succeed."""


def update_record(
    store: Store, record: Record, name: str, destination: Hl7 | Fhir, on_sent: Callable[[str], None]
) -> None:
    """`on_sent` hears the status of a report that was accepted, or `withdrawal` and an analysis's id."""
    pdf = _pdf(store, record) if destination.pdf and record.patient.id else None
    with _only_sender(store, record.case_id, name):
        case = records.read_case(store, record.case_id)
        revisions = records.read_many(store, case.revision_ids) if case else []
        standing = next((one for one in revisions if one.id == record.id and not one.superseded_by), None)
        if not (case and standing):
            raise AttemptFailed(deliveries.REPLACED)
        refused, deleted = None, [one.record for one in case.recalls if one.destination == name]
        for earlier, was_accepted in _misfiled(case, [*revisions, *deleted], standing, name):
            try:
                _send(store, case.clinic, destination, subject_of(earlier, revisions), None)
                on_sent(_withdrawal(earlier))
            except Unreachable:
                raise
            except AttemptFailed as failure:  # the right patient's report must not wait for this
                refused = failure if was_accepted else refused
        subject, delivery = subject_of(standing, revisions, deleted), deliveries.find(case, record.id, name)
        if times := [one.deleted_at for one in case.recalls if one.destination == name]:
            # A new time makes a new message, which no receiver takes for a retry.
            subject = replace(subject, status_since=max(times))
        subject = replace(subject, status=deliveries.status_at(destination, standing, revisions))
        if standing.patient.id and not (delivery and subject.status in delivery.sent):
            if destination.takes(standing) or _may_show(case, [*revisions, *deleted], standing, name):
                _send(store, case.clinic, destination, subject, pdf)
            on_sent(subject.status)
    if refused:
        raise refused
    if not standing.patient.id:
        raise NoPatientId


def _may_show(case: CaseRecord, revisions: Sequence[Record], standing: Record, name: str) -> bool:
    """Whether this patient's record may have a report of the case, which would need withdrawing."""
    left = {one.record.id for one in case.recalls if one.destination == name} | {
        one.analysis_id
        for one in filter(deliveries.may_have_left, case.deliveries)
        if one.destination == name and (one.analysis_id != standing.id or standing.review)
    }
    return any(one.id in left and is_same_patient(one, standing) for one in revisions)


def _misfiled(
    case: CaseRecord, revisions: Sequence[Record], standing: Record, name: str
) -> list[tuple[Record, bool]]:
    """For each other patient, the last revision that may have got there, and whether any is known to have."""
    left = filter(deliveries.may_have_left, case.deliveries)
    here = {one.analysis_id: one for one in left if one.destination == name}
    done = {sent for delivery in here.values() for sent in delivery.sent}
    sent_to = here.keys() | {one.record.id for one in case.recalls}
    others = [
        one
        for one in revisions
        if one.id in sent_to and one.patient.id and not is_same_patient(one, standing)
    ]
    accepted = [one for one in others if one.id not in here or here[one.id].sent or here[one.id].delivered_at]
    last = {(one.patient.issuer, one.patient.id): one for one in others}
    return [
        (one, any(is_same_patient(same, one) for same in accepted))
        for one in last.values()
        if _withdrawal(one) not in done
    ]


def _withdrawal(record: Record) -> str:
    return f"withdrawal {record.id}"


def _send(store: Store, clinic: str, destination: Hl7 | Fhir, subject: Subject, pdf: bytes | None) -> None:
    if isinstance(destination, Hl7):
        send_oru(store.settings, clinic, destination, subject, pdf)
    else:
        post_bundle(store.settings, clinic, destination, subject, pdf)


def _pdf(store: Store, record: Record) -> bytes:
    try:
        return report_files.fetch(store, record, "report.pdf")
    except (Refusal, Unavailable) as error:
        raise AttemptFailed(error.detail) from None


@contextmanager
def _only_sender(store: Store, case_id: str, name: str) -> Iterator[None]:
    """Each message replaces the last, so a slow one must not arrive after a later revision's."""
    lock = store.redis.lock(
        keyspace.delivery_lock(case_id, name), timeout=4 * store.settings.delivery_timeout_s
    )
    if not lock.acquire(blocking=False):
        raise AttemptFailed("An earlier report of this case is still on its way.")
    try:
        yield
    finally:
        with suppress(LockError):
            lock.release()
