"""The PDF and the DICOM reports of a stored analysis."""

from contextlib import suppress
from typing import TYPE_CHECKING

from pydicom import Dataset

from mandiscan.cases.records import Record
from mandiscan.reports.dicom import wrapped
from mandiscan.reports.dicom.sources import source_headers
from mandiscan.reports.dicom.sr import render_sr
from mandiscan.reports.pdf import render_pdf
from mandiscan.reports.subject import Subject
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header

if TYPE_CHECKING:
    from mandiscan_worker.rendering import Material


def pdf(material: "Material") -> bytes:
    record = material.record
    has_overlay = record.result and record.images_kept
    return render_pdf(_subject(record), material.report("overlay.png") if has_overlay else None)


def structured_report(material: "Material") -> bytes:
    return render_sr(_subject(material.record), _sources(material))


def secondary_capture(material: "Material") -> bytes:
    overlay = material.report("overlay.png")
    return wrapped.render_secondary_capture(_subject(material.record), _sources(material), overlay)


def encapsulated_pdf(material: "Material") -> bytes:
    document = material.report("report.pdf")
    return wrapped.render_encapsulated_pdf(_subject(material.record), _sources(material), document)


def _subject(record: Record) -> Subject:
    return Subject(
        id=record.id,
        created_at=record.created_at,
        header=Header(patient=record.patient, study=record.study),
        result=record.result,
        error=record.error,
        supersedes=record.supersedes,
        superseded_study_uid=record.superseded_study_uid,
    )


def _sources(material: "Material") -> list[Dataset]:
    study = material.record.study
    if study.uid:
        with suppress(Refusal):  # the report outlives the images
            return source_headers(material.paths, study.series_uid)
    return []
