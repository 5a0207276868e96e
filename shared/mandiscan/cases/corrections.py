"""Analysing a case's stored images again, with changed options."""

from datetime import UTC, datetime

from mandiscan.backend.transactions import Transaction
from mandiscan.cases import histories, records, revisions, submission
from mandiscan.cases.histories import History
from mandiscan.cases.records import Record
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header
from mandiscan.schemas.options import Options

# Stating an option withdraws the earlier ones that would overrule or contradict it.
WITHDRAWS = {
    "mm_per_px": ("pixel_spacing_mm", "magnification", "known_length"),
    "pixel_spacing_mm": ("mm_per_px", "known_length"),
    "magnification": ("mm_per_px", "known_length"),
    "known_length": ("mm_per_px", "pixel_spacing_mm", "magnification"),
    "site_right": ("roi_right",),
    "site_left": ("roi_left",),
    "roi_right": ("site_right",),
    "roi_left": ("site_left",),
}
# What is true of the images, and so of every revision that is made from them.
INHERITED = (
    "case_id",
    "clinic",
    "sender",
    "file_name",
    "file_count",
    "files",
    "images_kept",
    "sample",
    "incomplete",
    "study",
)


def changed_options(first: Options, stated: Options, cleared: set[str]) -> Options:
    given = stated.model_dump(exclude_unset=True)
    withdrawn = cleared.union(*(WITHDRAWS.get(name, ()) for name in given))
    return Options.model_validate(first.model_dump(exclude=withdrawn) | given)


def derive(tx: Transaction, history: History, basis: Record, options: Options, author: Principal) -> Record:
    """Add a revision of the same images, with no outcome yet. Queue it or end it, and save the history."""
    record = Record(
        id=records.new_id(),
        created_at=datetime.fromtimestamp(tx.now, UTC),
        source="rerun",
        author=author.id,
        options=options,
        reference=options.reference,
        patient=Header(patient=basis.patient).overridden_by(options).patient,
        **{name: getattr(basis, name) for name in INHERITED},
    )
    revisions.add_correction(history, record, basis)
    submission.hold_files(tx, record)
    return record


def reanalyse(
    tx: Transaction, history: History, basis: Record, options: Options, author: Principal
) -> Record:
    record = derive(tx, history, basis, options, author)
    if not record.images_kept:
        detail = "The images were erased when their retention time passed. Upload them again."
        raise Refusal(ErrorCode.IMAGES_EXPIRED, detail)
    submission.enqueue(tx, record, author.id)
    histories.save(tx, history, None)
    return record
