"""What the service knows of a revision, and measuring cannot: how its images arrived, and what was typed."""

from collections.abc import Iterator

from mandiscan.cases.records import Record
from mandiscan.cases.subjects import header_of
from mandiscan.schemas.codes import ErrorCode, WarningCode
from mandiscan.schemas.header import Patient, name_words
from mandiscan.schemas.results.findings import Caution, Failure

_BROKEN_OFF = "The transfer of this scan broke off, so slices may be missing. Send the whole series again."
_OWN = (WarningCode.SERIES_INCOMPLETE, WarningCode.HEADER_CONTRADICTED, WarningCode.CORRECTION_DELETED)


def apply(record: Record) -> None:
    """Complete an outcome. A part of a scan can show a lesion, but nothing else that it shows is believed."""
    if record.incomplete and not (record.result and record.result.diagnosis.refer):
        record.error = Failure(code=ErrorCode.SERIES_INCOMPLETE, detail=_BROKEN_OFF)
    if result := record.result:
        result.warnings = [*_cautions(record), *(one for one in result.warnings if one.code not in _OWN)]


def warn_of_deleted_correction(record: Record) -> None:
    detail = "A correction gave this image to another patient, and was deleted. Check whose image it is."
    caution = Caution(code=WarningCode.CORRECTION_DELETED, detail=detail)
    if record.result and caution not in record.result.warnings:
        record.result.warnings.insert(0, caution)


def _cautions(record: Record) -> Iterator[Caution]:
    if record.incomplete:
        yield Caution(code=WarningCode.SERIES_INCOMPLETE, detail=_BROKEN_OFF)
    header = header_of(record)
    # It quotes no value: a link or a report must not name the header's patient.
    if names := _contradicted(record.patient, header.origin.patient):
        filing = " The reports are not filed in the PACS: correct it there." if header.is_reassigned else ""
        yield Caution(
            code=WarningCode.HEADER_CONTRADICTED,
            detail=f"What was entered differs from the DICOM file: {', '.join(names)}. "
            f"Check that this is the right patient's image.{filing}",
        )


def _contradicted(typed: Patient, stated: Patient) -> list[str]:
    words = name_words(typed.name), name_words(stated.name)
    differs = {
        "patient ID": stated.id and typed.is_other_than(stated),
        "name": not (words[0] <= words[1] or words[1] <= words[0]),
        "sex": stated.sex and typed.sex and typed.sex != stated.sex,
        # A header's age is in whole years, and a typed one may be today's.
        "age": stated.age and typed.age is not None and abs(typed.age - stated.age) > 1,
    }
    return [name for name, is_different in differs.items() if is_different]
