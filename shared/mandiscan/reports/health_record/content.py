"""What a report says in a health record, whichever standard carries it."""

import json
import uuid

from mandiscan.reports.subject import Subject
from mandiscan.schemas.results.findings import NOTICE
from mandiscan.schemas.results.presentation import Measurement

VERDICT = "verdict"
WITHDRAWN = "This report has been withdrawn. Disregard it."
_NAMESPACE = uuid.UUID("b1f4a7c0-52d9-4e1b-8a36-7c90e3d2f518")  # drawn at random, once


def report_uuid(subject: Subject) -> uuid.UUID:
    """One for all of a case's revisions, so that each replaces the last; but never one for two patients."""
    patient = subject.header.patient
    return uuid.uuid5(_NAMESPACE, json.dumps([subject.case_id or subject.id, patient.issuer, patient.id]))


def observations(subject: Subject) -> list[Measurement]:
    """The verdict, then the measurements."""
    verdict = Measurement(code=VERDICT, name="Screening verdict", value=subject.label, text=subject.verdict)
    return [verdict, *subject.measurements]


def retracted(subject: Subject) -> list[Measurement]:
    """What earlier revisions reported and this one does not, such as a region that has gone."""
    standing = {(each.code, each.region) for each in subject.measurements}
    earlier = {(each.code, each.region): each for each in subject.earlier_measurements}
    return [each for key, each in earlier.items() if key not in standing]


def is_abnormal(subject: Subject, observation: Measurement) -> bool:
    return observation.code == VERDICT and bool(subject.result and subject.result.diagnosis.refer)


def paragraphs(subject: Subject) -> list[str]:
    """The report in words."""
    if subject.status == "withdrawn":
        return [WITHDRAWN]
    words = subject.wordings
    warnings = subject.result.warnings if subject.result else []
    texts = [
        f"{words.verdict}. {subject.summary}",
        f"What to do: {words.next_step}",
        words.by_hand and f"By hand: {words.by_hand}",
        words.clinical_risk and f"Clinical risk: {words.clinical_risk}",
        *(f"Note: {warning.detail}" for warning in warnings),
        subject.replacement,
        words.limits,
        f"{NOTICE} "
        + (
            f"Confirmed by {subject.verifier}."
            if subject.verifier
            else "No clinician has verified this report."
        ),
        words.made_by and f"Made by {words.made_by}.",
    ]
    return [text for text in texts if text]


def name_parts(name: str | None) -> list[tuple[str, list[str]]]:
    """Each form of a DICOM name (A alphabetic, I ideographic, P phonetic) in five parts (PS3.5 6.2.1).

    The parts are the family, given and middle names, the prefix and the suffix.
    """
    forms = zip("AIP", (name or "").split("="), strict=False)
    padded = [(form, [part.strip() for part in (text + "^" * 4).split("^")[:5]]) for form, text in forms]
    return [(form, parts) for form, parts in padded if any(parts)]
