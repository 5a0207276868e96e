"""Analysing a case's stored images again, with changed options."""

from datetime import UTC, datetime

from mandiscan.backend.transactions import Transaction
from mandiscan.cases import editing, histories, records, revisions, submission
from mandiscan.cases.changes import OF_SCALE
from mandiscan.cases.histories import History
from mandiscan.cases.records import Record
from mandiscan.cases.subjects import origin_of
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.codes import ErrorCode, WarningCode
from mandiscan.schemas.edits import SIDES, Edits
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header, Patient
from mandiscan.schemas.options import Options
from mandiscan.schemas.results.findings import Failure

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
    "archive",
    "sample",
    "incomplete",
    "image_digest",
    "study",
    "saved_scales",
)
# The options that measuring does not depend on.
OF_JUDGING = {
    "patient_id",
    "patient_issuer",
    "patient_name",
    "age",
    "sex",
    "weight_kg",
    "not_known",
    "antiresorptive",
    "reference",
}


def changed_options(first: Options, stated: Options, cleared: set[str]) -> Options:
    given = stated.model_dump(exclude_unset=True)
    withdrawn = cleared.union(*(WITHDRAWS.get(name, ()) for name in given))
    changed = first.model_dump(exclude=withdrawn.union(stated.not_known or ())) | given
    changed["not_known"] = sorted(set(changed.get("not_known") or ()) - given.keys()) or None
    return Options.model_validate(changed)


def carried_over(options: Options, *, of_patient: bool, of_image: bool) -> Options:
    """What people have corrected, for images that a PACS sends again: it must not be undone by that."""
    about_patient = OF_JUDGING - {"reference"}
    about_image = Options.model_fields.keys() - OF_JUDGING
    dropped = {"model"}.union(() if of_patient else about_patient, () if of_image else about_image)
    return Options.model_validate(options.model_dump(exclude=dropped))


def derive(
    tx: Transaction,
    history: History,
    basis: Record,
    options: Options,
    author: Principal,
    edits: Edits | None = None,
) -> Record:
    """Add a revision of the same images, with no outcome yet. Queue it or end it, and save the history."""
    record = Record(
        id=records.new_id(),
        created_at=datetime.fromtimestamp(tx.now, UTC),
        source="rerun",
        author=author.id,
        options=options,
        edits=editing.kept_edits(basis, options) if edits is None else edits,
        reference=options.reference,
        patient=Header(patient=_patient_in_files(basis)).overridden_by(options).patient,
        origin=origin_of(basis),
        **{name: getattr(basis, name) for name in INHERITED},
    )
    revisions.add_correction(history, record, basis)
    submission.hold_files(tx, record)
    return record


def reanalyse(
    tx: Transaction,
    history: History,
    basis: Record,
    options: Options,
    author: Principal,
    *,
    edits: Edits | None = None,
    keep_referral: bool = False,
    background: bool = False,
) -> Record:
    record = derive(tx, history, basis, options, author, edits)
    record.keep_referral, record.background = keep_referral, background
    # Today's saved scale could change the verdict, which a moved site or a new name must not do unseen.
    if not record.changed or any(change.option in OF_SCALE for change in record.changed):
        record.saved_scales = None
    if not needs_only_judging(record, basis):
        check_images_kept(record)
    submission.enqueue(tx, record, author.id)
    histories.save(tx, history, None)
    return record


def needs_only_judging(record: Record, basis: Record) -> bool:
    """Whether the basis's measurements and scale still hold. With no change at all, it is measured anew."""
    changed = {change.option for change in record.changed}
    harmless = OF_JUDGING | Edits.model_fields.keys()
    if basis.result and basis.result.kind == "panoramic":  # a scan's model marks its regions
        harmless.add("model")
        if record.edits.has_marks and basis.result.pixel_aspect is None:  # 0.1.0 did not keep it
            return False
    return bool(basis.result and changed) and changed <= harmless


def lost_site(record: Record, current: Record) -> Failure | None:
    """A correction fails if its moved site was not measured: the other side alone would judge."""
    result = record.result
    if not (record.rerun_of and current.result and result and result.kind == "panoramic"):
        return None
    for side in SIDES:
        is_moved = record.options.place(side) not in (None, current.options.place(side))
        if is_moved and side not in result.sides.measured() and not record.edits.of_side(side):
            why = (warning.detail for warning in result.warnings if warning.code == WarningCode.ONE_SIDE_ONLY)
            return Failure(
                code=ErrorCode.SITE_MISPLACED, detail=" ".join([*why, "The earlier result stands."])
            )
    return None


def check_images_kept(record: Record) -> None:
    if not record.images_kept:
        detail = "The images were erased when their retention time passed. Upload them again."
        raise Refusal(ErrorCode.IMAGES_EXPIRED, detail)


def _patient_in_files(basis: Record) -> Patient:
    """With no origin, what an option has overridden is not known."""
    if basis.origin:
        return basis.origin.patient
    overridden = Header().overridden_by(basis.options).patient.model_dump(exclude_none=True)
    return basis.patient.model_copy(update=dict.fromkeys(overridden))
