"""The PDF and the DICOM reports of a stored analysis."""

from typing import TYPE_CHECKING

from mandiscan.cases.subjects import read_subject
from mandiscan.reading import read_header
from mandiscan.reports.dicom import wrapped
from mandiscan.reports.dicom.seg import render_seg
from mandiscan.reports.dicom.sr import render_sr
from mandiscan.reports.pdf import render_pdf
from mandiscan.reports.subject import Subject

if TYPE_CHECKING:
    from mandiscan_worker.rendering import Material


def pdf(material: "Material") -> bytes:
    record = material.record
    subject = read_subject(material.store, record)
    if not (record.result and record.images_kept):
        return render_pdf(subject, None)
    return render_pdf(subject, material.report("overlay.png"), material.evidence if record.evidence else None)


def structured_report(material: "Material") -> bytes:
    return render_sr(_with_origin(material))


def secondary_capture(material: "Material") -> bytes:
    overlay = material.report("overlay.png")
    return wrapped.render_secondary_capture(_with_origin(material), overlay)


def encapsulated_pdf(material: "Material") -> bytes:
    document = material.report("report.pdf")
    return wrapped.render_encapsulated_pdf(_with_origin(material), document)


def segmentation(material: "Material") -> bytes:
    evidence = material.evidence  # first, since only a scan with a result has any
    return render_seg(_with_origin(material), evidence)


def _with_origin(material: "Material") -> Subject:
    """Only for a record that has none are the files read: 0.1.0 stored no origin."""
    record = material.record
    subject = read_subject(material.store, record)
    if record.origin is None and record.study.uid and record.images_kept:
        origin = subject.header.origin = read_header(material.paths, record.options).origin
        subject.header.patient = record.patient.model_copy(
            update={"issuer": record.patient.issuer or origin.patient.issuer}
        )
    return subject
