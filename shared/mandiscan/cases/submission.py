"""The one way in: REST, STOW-RS and C-STORE all start an analysis here."""

from collections.abc import Sequence
from datetime import UTC, datetime

from mandiscan.backend import refcounts
from mandiscan.backend.refcounts import StoredFile
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import histories, records, revisions
from mandiscan.cases.histories import History
from mandiscan.cases.records import CaseRecord, Record
from mandiscan.clinics import audit, models
from mandiscan.clinics.principals import Principal
from mandiscan.jobs import queues
from mandiscan.jobs.queues import Queue
from mandiscan.runtime.settings import MB
from mandiscan.schemas.analysis import Source
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header
from mandiscan.schemas.options import Kind, Options

# An uncompressed 16-bit panoramic is about 10 MB.
LARGEST_PANORAMIC_BYTES = 32 * MB


def submit(
    tx: Transaction,
    sender: Principal,
    files: Sequence[StoredFile],
    options: Options = Options(),  # noqa: B008 (frozen)
    *,
    file_name: str | None = None,
    idempotency: str | None = None,
    sample: Kind | None = None,
) -> Record:
    """Open a case with files that are safe in storage. Once committed, its analysis will end."""
    history = new_case(sender.clinic)
    record = add_images(tx, history, sender.id, files, options)
    record.file_name, record.idempotency, record.sample = file_name, idempotency, sample
    histories.save(tx, history, None)
    return record


def new_case(clinic: str) -> History:
    return History(CaseRecord(id=records.new_id(), clinic=clinic))


def add_images(
    tx: Transaction,
    history: History,
    sender_id: str,
    files: Sequence[StoredFile],
    options: Options = Options(),  # noqa: B008 (frozen)
    *,
    source: Source = "rest",
    header: Header | None = None,
    background: bool = False,
) -> Record:
    """Queue an analysis of files as the case's current revision. The caller saves the history."""
    header = (header or Header()).overridden_by(options)
    record = Record(
        id=records.new_id(),
        case_id=history.case.id,
        clinic=history.case.clinic,
        created_at=datetime.fromtimestamp(tx.now, UTC),
        source=source,
        sender=sender_id,
        reference=options.reference,
        file_count=len(files),
        files=list(files),
        options=options,
        patient=header.patient,
        study=header.study,
        background=background,
    )
    if not history.revisions:
        history.case.from_archive = background
    revisions.add_images(history, record)
    hold_files(tx, record)
    enqueue(tx, record, sender_id)
    return record


def hold_files(tx: Transaction, record: Record) -> None:
    refcounts.hold(tx, [*record.files, refcounts.whole_folder(record.reports_folder)])


def enqueue(tx: Transaction, record: Record, actor: str) -> None:
    if record.options.model and not models.exists(tx.store, record.clinic, record.options.model):
        raise Refusal(
            ErrorCode.MODEL_NOT_FOUND, "The clinic has no model of that name. GET /v1/models lists them."
        )
    record.queue = _first_queue(record.files, record.options)
    queues.enqueue(tx, record.job)
    audit.add(tx, record.clinic, actor, "submitted", record.id)


def _first_queue(files: Sequence[StoredFile], options: Options) -> Queue:
    """By bulk alone. Only the reader says what the files are: its worker passes a small scan on."""
    if options.kind != "auto":
        return options.kind
    is_bulky = len(files) > 1 or any(file.archive or file.size > LARGEST_PANORAMIC_BYTES for file in files)
    return "cbct" if is_bulky else "panoramic"
