"""A stored revision as the subject of its reports."""

from collections.abc import Sequence
from itertools import pairwise

from mandiscan.backend.store import Store
from mandiscan.cases import records
from mandiscan.cases.records import Record
from mandiscan.reports.subject import Subject
from mandiscan.schemas.header import Header, Origin
from mandiscan.schemas.results.presentation import ReportStatus


def read_subject(store: Store, record: Record) -> Subject:
    case = records.read_case(store, record.case_id)
    return subject_of(record, records.read_many(store, case.revision_ids) if case else [])


def subject_of(record: Record, revisions: Sequence[Record], deleted: Sequence[Record] = ()) -> Subject:
    """`revisions` are those of its case, oldest first. `deleted` ones may still have reports filed."""
    earlier = [one for one in revisions if one.id < record.id and one.adopted]
    predecessor = next((one for one in earlier if one.id == record.supersedes), None)
    review, withdrawal = record.review, record.withdrawal
    changes = (
        review.reviewed_at if review else None,
        withdrawal.withdrawn_at if withdrawal else None,
        record.reinstated_at,
    )
    return Subject(
        id=record.id,
        case_id=record.case_id,
        created_at=record.created_at,
        header=header_of(record),
        result=record.result,
        error=record.error,
        supersedes=record.supersedes,
        superseded_study_uid=record.superseded_study_uid,
        superseded_result=predecessor.result if predecessor else None,
        status=report_status(record, revisions),
        status_since=max(filter(None, changes), default=None),
        is_replaced=record.superseded_by is not None,
        withdrawal=record.withdrawal,
        review=review,
        edition=record.edition,
        earlier_edition=_last_issued(record, record.edition - 1) if record.edition else None,
        superseded_edition=_last_issued(predecessor, predecessor.edition) if predecessor else 0,
        earlier_measurements=[
            measurement
            for one in (*earlier, *deleted)
            if one.result and is_same_patient(one, record)
            for measurement in one.result.measurements
        ],
    )


def report_status(record: Record, revisions: Sequence[Record]) -> ReportStatus:
    """As in HL7 and FHIR: only a clinician makes a report final, and only a final one can be corrected."""
    if record.superseded_by or record.withdrawal or record.rejected:
        return "withdrawn"
    earlier = (one for one in revisions if one.id < record.id and is_same_patient(one, record))
    if any(review.decision == "confirmed" for one in earlier for review in one.reviews):
        return "corrected"
    if ("confirmed", "rejected") in pairwise(review.decision for review in record.reviews):
        return "corrected"
    return "final" if record.review else "preliminary"


def _last_issued(record: Record, up_to: int) -> int:
    """The last edition that could be filed: a rejected one is not."""
    return next(edition for edition in range(up_to, -1, -1) if not record.at_edition(edition).rejected)


def is_same_patient(one: Record, other: Record) -> bool:
    return (one.patient.issuer, one.patient.id) == (other.patient.issuer, other.patient.id)


def header_of(record: Record) -> Header:
    return Header(patient=record.patient, study=record.study, origin=origin_of(record) or Origin())


def origin_of(record: Record) -> Origin | None:
    """None if 0.1.0 stored the record, or its files were never read."""
    if record.origin and record.result and not record.origin.sources:
        return record.origin.model_copy(update={"sources": record.result.provenance.sources})
    return record.origin


def keep_origin(record: Record, origin: Origin) -> None:
    """A scan's UIDs are most of its record, so they are stored once: in its provenance, if that has them."""
    is_in_result = record.result and record.result.provenance.sources
    record.origin = origin.model_copy(update={"sources": []}) if is_in_result else origin
