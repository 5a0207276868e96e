"""One attempt to get an analysis's reports to one destination."""

import logging
import math
import time
from collections.abc import Callable

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store, Unavailable
from mandiscan.cases import records, report_files, views
from mandiscan.cases.records import CaseRecord, Record
from mandiscan.network.attempts import AttemptFailed, Unreachable
from mandiscan.pacs import deliveries
from mandiscan.pacs.destinations import DESTINATIONS, CStore, Destination, Fhir, Hl7, Stow, Webhook
from mandiscan.runtime.logs import fields
from mandiscan.schemas.analysis import Delivery
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan_worker.record_keeping import NoPatientId, update_record
from mandiscan_worker.transports import call_webhook, store_by_dimse, store_by_stow

log = logging.getLogger(__name__)


def deliver(store: Store, key: str) -> float | None:
    """The sweeper's task. Returns the wait before the next attempt, if one is needed."""
    id, _, name = key.partition(":")
    record = records.read(store, id)
    case = records.read_case(store, record.case_id) if record else None
    delivery = deliveries.find(case, id, name) if case else None
    if not (record and case and delivery and delivery.state == "pending"):
        return None
    destination = DESTINATIONS.get(store, record.clinic).get(name)
    if not destination or record.superseded_by:
        reason = deliveries.REPLACED if destination else "The destination was removed."
        deliveries.withdraw(store, id, name, reason)
        return None

    sent: list[str] = []
    paused = keyspace.paused_destination(record.clinic, name)
    error: str | None = store.redis.get(paused)
    if not error:
        started = time.monotonic()
        try:
            _send(store, case, record, destination, delivery, sent.append)
        except NoPatientId:
            deliveries.withdraw(store, id, name, "A health record needs the patient's ID, and there is none.")
            return None
        except AttemptFailed as failure:
            error = str(failure)
            log.warning("delivery failed", extra=fields(analysis=id, destination=name, reason=error))
            # A silent destination's backlog must not hold the clinic's threads all the time.
            if isinstance(failure, Unreachable):
                store.redis.set(paused, error, px=math.ceil(2000 * (time.monotonic() - started)))
    return deliveries.note_attempt(store, id, name, sent, error)


def _send(
    store: Store,
    case: CaseRecord,
    record: Record,
    destination: Destination,
    delivery: Delivery,
    on_sent: Callable[[str], None],
) -> None:
    if isinstance(destination, Webhook):
        body = views.analysis_of(record, case).model_dump_json(exclude={"deliveries"})
        call_webhook(store.settings, record.clinic, destination, body.encode())
        return
    if isinstance(destination, Hl7 | Fhir):
        update_record(store, record, delivery.destination, destination, on_sent)
        return
    refused = None
    for report in dict.fromkeys(destination.reports):
        try:
            if report not in delivery.sent and _file(store, record, destination, report):
                on_sent(report)
        except Unreachable:
            raise
        except AttemptFailed as failure:  # an archive that takes no PDF must still get the rest
            refused = failure
    if refused:
        raise refused


def _file(store: Store, record: Record, destination: CStore | Stow, report: str) -> bool:
    """Send one report. False if the analysis has none such, as a failed one has no overlay."""
    try:
        file = report_files.fetch(store, record, report)
    except (Refusal, Unavailable) as error:
        if error.code in (ErrorCode.NO_SUCH_REPORT, ErrorCode.IMAGES_EXPIRED):
            return False
        raise AttemptFailed(error.detail) from None
    if isinstance(destination, CStore):
        store_by_dimse(store.settings, record.clinic, destination, file)
    else:
        store_by_stow(store.settings, record.clinic, destination, file)
    return True
