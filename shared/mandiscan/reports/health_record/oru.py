"""A report as an HL7 v2.5.1 ORU^R01 message."""

import base64
import textwrap
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from hashlib import sha256
from typing import NamedTuple

from mandiscan.judging.measurements import interval_ends
from mandiscan.reports.health_record import content
from mandiscan.reports.subject import Subject
from mandiscan.schemas.results.presentation import Measurement, ReportStatus

SCHEME = "99MAN"  # a local coding system is `99zzz` (table 0396)
# OBR-25 (table 0123) and OBX-11 (table 0085).
_STATUSES: dict[ReportStatus, tuple[str, str]] = {
    "preliminary": ("P", "P"),
    "final": ("F", "F"),
    "corrected": ("C", "C"),
    "withdrawn": ("X", "W"),
}
_NO_RESULT, _DELETED = "X", "D"
_ID_CHARACTERS = 20  # MSH-10's limit; an order number has 22
_LINE_CHARACTERS = 80  # many receivers show a repetition of TX as one line, and do not wrap it
# The delimiters' escapes. A control character would end the segment, or the frame that carries it.
_ESCAPES = {ord(mark): f"\\{letter}\\" for mark, letter in zip("|^&~\\", "FSTRE", strict=True)}
_ESCAPES |= dict.fromkeys(range(0x20), " ")


class Route(NamedTuple):
    """MSH-4 to MSH-6."""

    sending_facility: str | None = None
    receiving_application: str | None = None
    receiving_facility: str | None = None


class Message(NamedTuple):
    control_id: str
    text: str


def render_oru(subject: Subject, route: Route = Route(), pdf: bytes | None = None) -> Message:  # noqa: B008
    """The same report gives the same message, so a receiver can tell a retry by its control ID."""
    report_status, status = _STATUSES[subject.status]
    if subject.error and subject.status != "withdrawn":
        report_status = _NO_RESULT
    results = [
        _segment("OBX", {1: str(number), 11: status} | fields)
        for number, fields in enumerate(_results(subject, pdf), 1)
    ]
    body = "".join([_patient(subject), *_order(subject, report_status), *results])
    control_id = sha256(f"{subject.id}{subject.issued}{body}".encode()).hexdigest()[:_ID_CHARACTERS]
    # The separator is itself MSH-1, so MSH-n is the segment's field n - 1.
    head = {
        2: "^~\\&",
        3: "MANDISCAN",
        **dict(enumerate(map(_field, route), 4)),
        7: _time(subject.issued),
        9: "ORU^R01^ORU_R01",
        10: control_id,
        11: "P",
        12: "2.5.1",
        18: "UNICODE UTF-8",
    }
    return Message(control_id, _segment("MSH", {number - 1: value for number, value in head.items()}) + body)


def _patient(subject: Subject) -> str:
    patient = subject.header.patient
    names = [
        _field(family, given, middle, suffix, prefix, None, "L", form)
        for form, (family, given, middle, prefix, suffix) in content.name_parts(patient.name)
    ]
    fields = {
        1: "1",
        3: _field(patient.id, None, None, patient.issuer, "MR"),
        5: "~".join(names) or "^^^^^^U",  # it is required: the name's type says that it is not known
        7: _date(patient.birth_date),
        8: patient.sex or "U",
    }
    return _segment("PID", fields)


def _order(subject: Subject, status: str) -> list[str]:
    study = subject.header.study
    filler = _field(content.report_uuid(subject).hex[:_ID_CHARACTERS], "MANDISCAN")
    request = {
        1: "1",
        3: filler,
        4: _field(subject.result.kind if subject.result else "screening", subject.title, SCHEME),
        7: _date(study.date) or _time(subject.created_at),
        18: _field(study.accession_number),  # where IHE Radiology has it
        22: _time(subject.issued),
        24: "RAD",
        25: status,
        32: f"&{_field(subject.verifier)}" if subject.verifier else "",
    }
    return [_segment("ORC", {1: "RE", 3: filler}), _segment("OBR", request)]


def _results(subject: Subject, pdf: bytes | None) -> Iterator[dict[int, str]]:
    stands = subject.status != "withdrawn"
    lines = [line for text in content.paragraphs(subject) for line in textwrap.wrap(text, _LINE_CHARACTERS)]
    yield {2: "TX", 3: _code("report", "Report"), 5: "~".join(map(_field, lines))}
    for each in content.observations(subject):
        for fields in _observation(each):
            if not stands:
                yield _emptied(fields)
            elif each.value is None:
                yield _emptied(fields) | {11: _NO_RESULT}
            else:
                yield fields | ({8: "A"} if content.is_abnormal(subject, each) else {})
    for each in content.retracted(subject):
        yield from (_emptied(fields) | {11: _DELETED} for fields in _observation(each))
    if uid := subject.header.study.uid:
        yield {2: "ST", 3: "113014^DICOM Study^DCM", 5: _field(uid), 11: "O"}  # as IHE Radiology has it
    if pdf and stands:
        yield {
            2: "ED",
            3: _code("pdf", "Report as PDF"),
            5: f"^AP^PDF^Base64^{base64.b64encode(pdf).decode()}",
        }


def _observation(each: Measurement) -> Iterator[dict[int, str]]:
    region = {4: str(each.region or "")}
    if each.unit is None:
        yield region | {2: "CE", 3: _code(each.code, each.name), 5: _code(str(each.value), each.text)}
        return
    unit = "" if each.unit == "1" else _field(each.unit, each.unit, "UCUM")
    for code, name, value in [(each.code, each.name, each.value), *interval_ends(each)]:
        number = "" if value is None else format(Decimal(f"{value:.6g}"), "f")  # NM has no exponent
        yield region | {2: "NM", 3: _code(code, name), 5: number, 6: unit}


def _emptied(fields: dict[int, str]) -> dict[int, str]:
    return fields | {5: "", 6: ""}


def _code(code: str, name: str) -> str:
    return _field(code, name, SCHEME)


def _field(*components: str | None) -> str:
    # Two quotation marks alone would tell the receiver to erase what it holds.
    texts = ("\\X2222\\" if text == '""' else (text or "").translate(_ESCAPES) for text in components)
    return "^".join(texts).rstrip("^")


def _segment(name: str, fields: dict[int, str]) -> str:
    return (
        "|".join([name, *(fields.get(number, "") for number in range(1, max(fields) + 1))]).rstrip("|") + "\r"
    )


def _date(iso: str | None) -> str:
    return (iso or "").replace("-", "")


def _time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y%m%d%H%M%S%z}"
