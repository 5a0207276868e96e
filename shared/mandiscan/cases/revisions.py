"""Analysing stored images again with changed options. The first result is kept, and points to the new one."""

from mandiscan.backend.transactions import Transaction
from mandiscan.cases import records
from mandiscan.cases.records import Record
from mandiscan.cases.submission import submit
from mandiscan.schemas.header import Header
from mandiscan.schemas.options import Options

# Stating an option withdraws the earlier ones that would overrule or contradict it.
WITHDRAWS = {
    "mm_per_px": ("pixel_spacing_mm", "magnification"),
    "pixel_spacing_mm": ("mm_per_px",),
    "magnification": ("mm_per_px",),
    "site_right": ("roi_right",),
    "site_left": ("roi_left",),
    "roi_right": ("site_right",),
    "roi_left": ("site_left",),
}
# The notes that are true of the files. The others tie the first analysis to its place in a PACS series.
NOTES_OF_FILES = ("incomplete", "sample")


def changed_options(first: Options, stated: Options, cleared: set[str]) -> Options:
    given = stated.model_dump(exclude_unset=True)
    withdrawn = cleared.union(*(WITHDRAWS.get(name, ()) for name in given))
    return Options.model_validate(first.model_dump(exclude=withdrawn) | given)


def start(tx: Transaction, first: Record, options: Options, actor: str) -> Record:
    """Queue the files of a loaded record again."""
    record = submit(
        tx,
        clinic=first.clinic,
        sender=actor,
        files=first.files,
        options=options,
        source="rerun",
        header=Header(patient=first.patient, study=first.study),
        rerun_of=first,
        notes={name: first.notes[name] for name in NOTES_OF_FILES if name in first.notes},
    )
    # The images are still the first sender's: its saved unit applies to them, and its key may see the result.
    record.sender = first.sender
    records.save(tx, record)
    return record


def newest(tx: Transaction, record: Record) -> Record:
    """The last of the re-runs that have replaced a loaded record, or the record itself."""
    while record.superseded_by and (later := records.load(tx, record.superseded_by)) and later.rerun_of:
        record = later
    return record


def take_over(tx: Transaction, record: Record) -> None:
    """Let a re-run that has ended replace its forerunner. One that failed must not hide a referral."""
    if not (record.rerun_of and record.result and (first := records.load(tx, record.rerun_of))):
        return
    while first.error and first.rerun_of and (before := records.load(tx, first.rerun_of)):
        first = before
    current = newest(tx, first)
    if current.superseded_by and records.load(tx, current.superseded_by):
        record.superseded_by = current.superseded_by  # the PACS has since sent other images
    else:
        record.supersedes, current.superseded_by = current.id, record.id
        records.save(tx, current)
    records.save(tx, record)


def hand_back(tx: Transaction, record: Record) -> None:
    """A re-run is being deleted, so what it replaced stands again."""
    earlier = records.load(tx, record.supersedes) if record.rerun_of and record.supersedes else None
    if earlier and earlier.superseded_by == record.id:
        earlier.superseded_by = record.superseded_by
        records.save(tx, earlier)
    later = records.load(tx, record.superseded_by) if record.superseded_by else None
    if later and later.rerun_of:
        later.supersedes = record.supersedes
        records.save(tx, later)
