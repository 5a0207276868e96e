"""Stored cases and revisions, as clients see them."""

from collections.abc import Sequence

from mandiscan.backend.store import Store
from mandiscan.cases import patients, records
from mandiscan.cases.changes import OF_IDENTITY
from mandiscan.cases.records import CaseRecord, Record
from mandiscan.cases.stages import stage_of
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.analysis import Analysis, Case
from mandiscan.schemas.follow_up import FollowUp, today

_OF_THE_REVISION = Analysis.model_fields.keys() & Record.model_fields.keys() - {"current"}


def analysis_of(record: Record, case: CaseRecord) -> Analysis:
    follow_up = follow_up_of(record, case)
    return Analysis.model_construct(
        **{name: getattr(record, name) for name in _OF_THE_REVISION},
        current=record.stands,
        conflicts=case.conflicts,
        follow_up=follow_up,
        stage=stage_of(record, case, follow_up),
        deliveries=[delivery for delivery in case.deliveries if delivery.analysis_id == record.id],
    )


def for_link(analysis: Analysis) -> Analysis:
    """Without the clinic's notes, and without what may tell of a patient that the case had before."""
    review, is_first = analysis.review, not (analysis.rerun_of or analysis.supersedes)
    is_same_patient = not any(change.option in OF_IDENTITY for change in analysis.changed)
    shown = {
        "follow_up": None,
        "conflicts": [],
        "review": review and review.model_copy(update={"note": None}),
        "changed": [
            change for change in analysis.changed if change.option != "reference" and is_same_patient
        ],
        "file_name": analysis.file_name if is_first else None,
    }
    return analysis.model_copy(update=shown)


def follow_up_of(record: Record, case: CaseRecord) -> FollowUp | None:
    """A correction may have given the case another patient, whose outcome this is not."""
    if not (stored := case.follow_up):
        return None
    digests = (
        (stored.patient_id_digest, patients.id_digest(patients.known_id(record.patient))),
        (stored.issuer_digest, patients.id_digest(record.patient.issuer)),
    )
    other_patient = any(was and now and was != now for was, now in digests)
    if other_patient and not record.current:
        return None
    overdue = not other_patient and stored.due_on is not None and stored.due_on < today()
    return FollowUp(**dict(stored), overdue=overdue, other_patient=other_patient)


def own_follow_up(record: Record, case: CaseRecord) -> FollowUp | None:
    """The follow-up, if it is of the patient that this revision has. Only that one counts."""
    follow_up = follow_up_of(record, case)
    return None if follow_up and follow_up.other_patient else follow_up


def analyses(store: Store, found: Sequence[Record]) -> list[Analysis]:
    """Those whose case has been erased since they were read are left out."""
    cases = {case.id: case for case in records.read_cases(store, [record.case_id for record in found])}
    return [analysis_of(record, cases[record.case_id]) for record in found if record.case_id in cases]


def case_for(store: Store, principal: Principal, case_id: str) -> Case | None:
    """A case with the revisions that the principal may see. None if there are none."""
    if not (case := records.read_case(store, case_id)):
        return None
    found = records.read_many(store, case.revision_ids[::-1])
    seen = [analysis_of(record, case) for record in found if principal.sees(record.clinic, record.sender)]
    if not seen:
        return None
    # If a revision was added since the case was read, the newest of these names it.
    current_id = next((one.superseded_by or one.id for one in found if one.adopted), found[0].id)
    return Case(id=case.id, current_id=current_id, conflicts=case.conflicts, revisions=seen)
