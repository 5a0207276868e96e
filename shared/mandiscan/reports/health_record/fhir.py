"""A report as a FHIR R4 transaction.

Every entry is conditional on an identifier, so sending a bundle twice changes nothing, and a later revision
updates the resources of the first.
"""

import base64
import json
import re
import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from fhirclient.models.bundle import Bundle

from mandiscan.judging.measurements import interval_ends
from mandiscan.reports.health_record import content
from mandiscan.reports.subject import Subject
from mandiscan.schemas.header import Patient
from mandiscan.schemas.results.presentation import Measurement

MEDIA_TYPE = "application/fhir+json"
SYSTEM = "urn:mandiscan:code"
_IDENTIFIERS = "urn:mandiscan:id"
_HL7 = "http://terminology.hl7.org/CodeSystem"
_SNOMED = "http://snomed.info/sct"
_IN_ERROR = "entered-in-error"
_GENDERS = {"F": "female", "M": "male", "O": "other"}
_EMPTY: tuple[object, ...] = (None, "", [], {})

Json = dict[str, Any]


def render_bundle(
    subject: Subject, pdf: bytes | None, patient_systems: Mapping[str, str] | None = None
) -> bytes:
    """`patient_systems` has the identifier system of each issuer's IDs, and under "" that for no issuer."""
    stands = subject.status != "withdrawn"
    report_id = content.report_uuid(subject)
    patient, study = subject.header.patient, subject.header.study
    patient_entries = [_patient(patient, report_id, patient_systems or {})] if patient.id else []
    shared = {
        "status": subject.status if stands else _IN_ERROR,
        "subject": {"reference": patient_entries[0]["fullUrl"]} if patient_entries else None,
        "basedOn": study.accession_number and [_order(study.accession_number)],
        "effectiveDateTime": study.date,
        "issued": subject.issued.isoformat(timespec="seconds"),
    }
    standing = [
        _observation(report_id, each, shared | (_value(subject, each) if stands else {}))
        for each in content.observations(subject)
    ]
    gone = [
        _observation(report_id, each, shared | {"status": _IN_ERROR}) for each in content.retracted(subject)
    ]
    report: Json = shared | {
        "category": [_concept(f"{_HL7}/v2-0074", "RAD", "Radiology")],
        "code": _concept(SYSTEM, subject.result.kind if subject.result else "screening", subject.title),
        "resultsInterpreter": subject.verifier and [{"display": subject.verifier}],
        "result": [{"reference": entry["fullUrl"]} for entry in standing],
        "imagingStudy": study.uid and [_imaging_study(study.uid)],
        "conclusion": "\n\n".join(content.paragraphs(subject)),
    }
    if stands:
        report["conclusionCode"] = [_concept(SYSTEM, subject.label, subject.verdict)]
        report["presentedForm"] = pdf and [
            {"contentType": "application/pdf", "data": base64.b64encode(pdf).decode(), "title": subject.title}
        ]
        if subject.error:
            report["status"] = "cancelled"  # "the measurement was not started or not completed"
    entries = [*patient_entries, *standing, *gone, _update("DiagnosticReport", report_id, report)]
    bundle = _pruned({"resourceType": "Bundle", "type": "transaction", "entry": entries})
    Bundle(bundle)  # raises rather than let an invalid resource out
    return json.dumps(bundle).encode()


def _patient(patient: Patient, report_id: uuid.UUID, systems: Mapping[str, str]) -> Json:
    """Created only if the server does not know the ID: the health record's own details are never changed."""
    system = systems.get(patient.issuer or "") or _system_of(patient.issuer)
    resource = {
        "resourceType": "Patient",
        "identifier": [
            {
                "type": _concept(f"{_HL7}/v2-0203", "MR", "Medical record number"),
                "system": system,
                "value": patient.id,
                "assigner": {"display": patient.issuer},
            }
        ],
        "name": [
            {"family": family, "given": [given, middle], "prefix": [prefix], "suffix": [suffix]}
            for _, (family, given, middle, prefix, suffix) in content.name_parts(patient.name)
        ],
        "gender": _GENDERS.get(patient.sex or ""),
        "birthDate": patient.birth_date,
    }
    return {
        "fullUrl": uuid.uuid5(report_id, "patient").urn,
        "resource": resource,
        "request": {"method": "POST", "url": "Patient", "ifNoneExist": _search(system, patient.id or "")},
    }


def _system_of(issuer: str | None) -> str:
    """Never empty: a search with no system would match another issuer's patient."""
    if issuer and re.fullmatch(r"[0-2](\.(0|[1-9][0-9]*))+", issuer):
        return f"urn:oid:{issuer}"
    if issuer and re.fullmatch(r"(https?://|urn:)[!-~]+", issuer):
        return issuer
    return f"urn:mandiscan:issuer:{quote(issuer, safe='')}" if issuer else "urn:mandiscan:no-issuer"


def _order(accession_number: str) -> Json:
    kind = _concept(f"{_HL7}/v2-0203", "ACSN", "Accession ID")
    return {"type": "ServiceRequest", "identifier": {"type": kind, "value": accession_number}}


def _imaging_study(uid: str) -> Json:
    return {"type": "ImagingStudy", "identifier": {"system": "urn:dicom:uid", "value": f"urn:oid:{uid}"}}


def _observation(report_id: uuid.UUID, each: Measurement, fields: Json) -> Json:
    code = _concept(SYSTEM, each.code, each.name)
    if each.region:
        code["text"] = f"Region {each.region}: {each.name}"
    site = _concept(_SNOMED, "91609006", None) | {
        "text": f"Mandible, {each.side}" if each.side else "Mandible"
    }
    about = {
        "category": [_concept(f"{_HL7}/observation-category", "imaging", "Imaging")],
        "code": code,
        "bodySite": site,
    }
    return _update("Observation", uuid.uuid5(report_id, f"{each.code}/{each.region}"), fields | about)


def _value(subject: Subject, each: Measurement) -> Json:
    if each.value is None:
        return {"dataAbsentReason": _concept(f"{_HL7}/data-absent-reason", "not-performed", "Not Performed")}
    if isinstance(each.value, str):
        abnormal = _concept(f"{_HL7}/v3-ObservationInterpretation", "A", "Abnormal")
        return {
            "valueCodeableConcept": _concept(SYSTEM, each.value, each.text),
            "interpretation": [abnormal] if content.is_abnormal(subject, each) else None,
        }

    def quantity(value: float) -> Json:
        unit = None if each.unit == "1" else each.unit
        return {"value": value, "unit": unit, "system": "http://unitsofmeasure.org", "code": each.unit}

    return {
        "valueQuantity": quantity(each.value),
        "component": [
            {"code": _concept(SYSTEM, end.code, end.name), "valueQuantity": quantity(end.value)}
            for end in interval_ends(each)
        ],
    }


def _update(resource_type: str, id: uuid.UUID, fields: Json) -> Json:
    """A conditional update: it makes the resource, or replaces the one that has its identifier."""
    # Not as a URN: a server may rewrite every text that equals an entry's fullUrl.
    identifier = {"system": _IDENTIFIERS, "value": str(id)}
    return {
        "fullUrl": id.urn,
        "resource": {"resourceType": resource_type, "identifier": [identifier], **fields},
        "request": {"method": "PUT", "url": f"{resource_type}?{_search(**identifier)}"},
    }


def _search(system: str, value: str) -> str:
    """Unescaped, a comma in an ID would mean "or", and could match another patient."""
    token = "|".join(re.sub(r"[\\|,$]", r"\\\g<0>", part) for part in (system, value))
    return f"identifier={quote(token, safe=':/')}"


def _concept(system: str, code: str, display: str | None) -> Json:
    return {"coding": [{"system": system, "code": code, "display": display}], "text": display}


def _pruned(value: Any) -> Any:
    """FHIR's JSON has no null, and no empty text, list or object."""
    if isinstance(value, dict):
        return {name: kept for name, each in value.items() if (kept := _pruned(each)) not in _EMPTY}
    if isinstance(value, list):
        return [kept for each in value if (kept := _pruned(each)) not in _EMPTY]
    return value
