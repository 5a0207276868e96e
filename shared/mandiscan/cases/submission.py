"""The one way in: REST, STOW-RS, C-STORE and re-runs all start an analysis here."""

from collections.abc import Sequence
from datetime import UTC, datetime

from mandiscan.backend import refcounts
from mandiscan.backend.refcounts import StoredFile
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import records
from mandiscan.cases.records import ChangedOption, Record, Source
from mandiscan.clinics import audit, models
from mandiscan.jobs import queues
from mandiscan.jobs.queues import Queue
from mandiscan.runtime.settings import MB
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header
from mandiscan.schemas.options import Options

# An uncompressed 16-bit panoramic is about 10 MB.
LARGEST_PANORAMIC_BYTES = 32 * MB


def submit(
    tx: Transaction,
    *,
    clinic: str,
    sender: str,
    files: Sequence[StoredFile],
    options: Options = Options(),  # noqa: B008 (frozen)
    source: Source = "rest",
    header: Header | None = None,
    file_name: str | None = None,
    rerun_of: Record | None = None,
    supersedes: Record | None = None,
    idempotency: str | None = None,
    notes: dict[str, str] | None = None,
) -> Record:
    """Queue an analysis of files that are safe in storage. Once committed, it will end.

    `rerun_of` and `supersedes` must have been loaded in this transaction.
    """
    if options.model and not models.exists(tx.store, clinic, options.model):
        raise Refusal(
            ErrorCode.MODEL_NOT_FOUND, "The clinic has no model of that name. GET /v1/models lists them."
        )
    header = (header or Header()).overridden_by(options)
    record = Record(
        id=records.new_id(),
        created_at=datetime.fromtimestamp(tx.now, UTC),
        source=source,
        reference=options.reference,
        file_name=file_name,
        file_count=len(files),
        options=options,
        patient=header.patient,
        study=header.study,
        clinic=clinic,
        sender=sender,
        files=list(files),
        queue=_likely_kind(files, options),
        idempotency=idempotency,
        notes=notes or {},
    )
    if rerun_of:
        record.rerun_of, record.file_name = rerun_of.id, file_name or rerun_of.file_name
        record.changed = [
            ChangedOption(option=name, before=before, after=getattr(options, name))
            for name, before in rerun_of.options
            if before != getattr(options, name)
        ]
    if supersedes:
        record.supersedes, supersedes.superseded_by = supersedes.id, record.id
        records.save(tx, supersedes)
    records.save(tx, record)
    refcounts.hold(tx, [*files, refcounts.whole_folder(record.reports_folder)])
    queues.enqueue(tx, record.queue, record.id)
    audit.add(tx, clinic, sender, "submitted", record.id)
    return record


def _likely_kind(files: Sequence[StoredFile], options: Options) -> Queue:
    """A guess made without decoding. It picks the queue and has no bearing on the result."""
    if options.kind != "auto":
        return options.kind
    scan = len(files) > 1 or any(file.archive or file.size > LARGEST_PANORAMIC_BYTES for file in files)
    return "cbct" if scan else "panoramic"
