"""One attempt to get an analysis's reports, or the notice that takes them back, to one destination."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store, Unavailable
from mandiscan.cases import records, report_files, views
from mandiscan.cases.records import CaseRecord, Record
from mandiscan.network.attempts import AttemptFailed, Unconfirmed, Unreachable
from mandiscan.pacs import deliveries, notices
from mandiscan.pacs.destinations import DESTINATIONS, CStore, Destination, Fhir, Hl7, Stow, Webhook
from mandiscan.pacs.notices import Notice
from mandiscan.reports.dicom.rejection import render_rejection_note
from mandiscan.runtime.logs import fields
from mandiscan.schemas.analysis import Delivery
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan_worker.delivery.record_updates import NoPatientId, update_record
from mandiscan_worker.delivery.transports import call_webhook, store_by_dimse, store_by_stow

log = logging.getLogger(__name__)

REMOVED = "The destination was removed."


def deliver(store: Store, key: str) -> float | None:
    """The sweeper's task. Returns the wait before the next attempt, if one is needed."""
    id, _, name = key.partition(":")
    record = records.read(store, id)
    case = records.read_case(store, record.case_id) if record else None
    delivery = deliveries.find(case, id, name) if case else None
    if not (record and case and delivery and delivery.state == "pending"):
        return None
    destination = DESTINATIONS.get(store, record.clinic).get(name)
    if reason := deliveries.why_not(record, destination) if destination else REMOVED:
        deliveries.cancel(store, id, name, reason)
        return None
    assert destination
    attempt = _Attempt(store, case, record, delivery)
    try:
        error = _try(store, record.clinic, name, id, partial(attempt.send, destination))
    except NoPatientId:
        deliveries.cancel(store, id, name, "A health record needs the patient's ID, and there is none.")
        return None
    edition = None if isinstance(destination, Hl7 | Fhir) else record.edition
    return deliveries.note_attempt(store, id, name, attempt.sent, error, attempt.filed, edition)


def give_notice(store: Store, id: str) -> float | None:
    """The sweeper's task, like `deliver`."""
    if not (notice := notices.read(store, id)):
        return None
    destination = DESTINATIONS.get(store, notice.clinic).get(notice.destination)
    if not isinstance(destination, CStore | Stow | Webhook):
        notices.note_attempt(store, id, notice, REMOVED, is_last=True)
        return None
    send = partial(_send_notice, store, id, notice, destination)
    error = _try(store, notice.clinic, notice.destination, notice.analysis_id, send)
    notice.attempts += 1
    is_last = notice.attempts >= deliveries.MAX_ATTEMPTS
    notices.note_attempt(store, id, notice, error, is_last=is_last)
    return deliveries.wait_after(store, notice.attempts) if error and not is_last else None


def _try(store: Store, clinic: str, name: str, id: str, send: Callable[[], None]) -> str | None:
    """Returns why it failed."""
    paused = keyspace.paused_destination(clinic, name)
    error: str | None = store.redis.get(paused)
    if not error:
        started = time.monotonic()
        try:
            send()
        except AttemptFailed as failure:
            error = str(failure)
            log.warning("delivery failed", extra=fields(analysis=id, destination=name, reason=error))
            # A silent destination's backlog must not hold the clinic's threads all the time.
            if isinstance(failure, Unreachable):
                store.redis.set(paused, error, px=math.ceil(2000 * (time.monotonic() - started)))
    return error


class _Attempt:
    def __init__(self, store: Store, case: CaseRecord, record: Record, delivery: Delivery) -> None:
        self._store, self._case, self._record, self._delivery = store, case, record, delivery
        self.sent: list[str] = []  # confirmed
        self.filed: list[str] = []  # confirmed, or cut off before the answer

    def send(self, destination: Destination) -> None:
        store, record = self._store, self._record
        if isinstance(destination, Webhook):
            body = views.analysis_of(record, self._case).model_dump_json(exclude={"deliveries"})
            with self._filing("json"):
                call_webhook(store.settings, record.clinic, destination, body.encode())
        elif isinstance(destination, Hl7 | Fhir):
            update_record(store, record, self._delivery.destination, destination, self.sent.append)
        else:
            self._send_reports(destination)

    def _send_reports(self, destination: CStore | Stow) -> None:
        refused = None
        for report in dict.fromkeys(destination.reports):
            try:
                if report not in self._delivery.sent:
                    self._send_report(destination, report)
            except Unreachable:
                raise
            except AttemptFailed as failure:  # an archive that takes no PDF must still get the rest
                refused = failure
        if refused:
            raise refused

    def _send_report(self, destination: CStore | Stow, report: str) -> None:
        try:
            file = report_files.fetch(self._store, self._record, report)
        except (Refusal, Unavailable) as error:
            if error.code in (ErrorCode.NO_SUCH_REPORT, ErrorCode.IMAGES_EXPIRED):
                return  # as a failed analysis has no overlay
            raise AttemptFailed(error.detail) from None
        # Rendering it and sending the one before took time, in which a correction may have come.
        now = records.read(self._store, self._record.id)
        if not now or now.edition != self._record.edition or deliveries.why_not(now, destination):
            raise AttemptFailed(deliveries.REPLACED)
        with self._filing(report):
            _store_file(self._store, now.clinic, destination, file)
        self.sent.append(report)

    @contextmanager
    def _filing(self, report: str) -> Iterator[None]:
        try:
            yield
        except Unconfirmed:
            self.filed.append(report)
            raise
        self.filed.append(report)


def _send_notice(store: Store, id: str, notice: Notice, destination: CStore | Stow | Webhook) -> None:
    if isinstance(destination, Webhook):
        call_webhook(store.settings, notice.clinic, destination, notice.body.encode())
        return
    why = notice.withdrawal
    note = render_rejection_note(id, why.withdrawn_at, notice.header, notice.reports, why.detail)
    _store_file(store, notice.clinic, destination, note)


def _store_file(store: Store, clinic: str, destination: CStore | Stow, file: bytes) -> None:
    if isinstance(destination, CStore):
        store_by_dimse(store.settings, clinic, destination, file)
    else:
        store_by_stow(store.settings, clinic, destination, file)
