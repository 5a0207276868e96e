"""What files a DICOM report in the right place: the source's patient and study, and UIDs of its own."""

import io
import uuid
from collections.abc import Sequence
from typing import Literal

from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataset import FileMetaDataset
from pydicom.uid import (
    UID,
    Comprehensive3DSRStorage,
    ComprehensiveSRStorage,
    EncapsulatedPDFStorage,
    ExplicitVRLittleEndian,
    SecondaryCaptureImageStorage,
    SegmentationStorage,
)
from pydicom.valuerep import validate_value

from mandiscan.reading.dicom.datasets import dataset_of
from mandiscan.reading.dicom.roles import OWN_MODEL_NAME, OWN_SERIES_PREFIX
from mandiscan.reports.dicom.source_bytes import restore_identity
from mandiscan.reports.subject import Subject
from mandiscan.schemas.header import Header, SourceSeries
from mandiscan.schemas.results import Result

Part = Literal["sr", "overlay", "pdf", "seg", "rejection"]
PARTS: dict[str, Part] = {"sr.dcm": "sr", "overlay.dcm": "overlay", "report.dcm": "pdf", "seg.dcm": "seg"}
_SERIES: dict[Part, tuple[int, str]] = {  # numbered high, to stand after the study's own series
    "sr": (9001, "measurements"),
    "overlay": (9002, "overlay"),
    "pdf": (9003, "report"),
    "seg": (9004, "labels"),
    "rejection": (9009, "rejection note"),
}
_NAMESPACE = uuid.UUID("6f1c0b52-3d7e-4a59-9c47-0d1e8a6b2f34")  # drawn at random, once

# PS3.3 C.7.1.1 and C.7.2.1. The first are type 2, written even if empty.
_ALWAYS = (
    "PatientBirthDate",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)
_IF_KNOWN = ("PatientAge", "StudyDescription")
# A private element names the analysis, so that a report is known after a PACS has changed its UIDs.
_PRIVATE_GROUP, _CREATOR, _ANALYSIS_ID = 0x0009, "MANDISCAN", 0x01


def derived_uid(*names: str) -> UID:
    """The same UID for the same names (PS3.5 B.2), so that a report sent twice is filed once."""
    return UID(f"2.25.{uuid.uuid5(_NAMESPACE, '/'.join(names)).int}")


def instance_uid(id: str, part: Part, edition: int = 0) -> UID:
    """A signed report is another instance in the series of the unsigned one."""
    return derived_uid(id, part, str(edition)) if edition else derived_uid(id, part)


def filing(subject: Subject, part: Part) -> Dataset:
    """The patient, study, series and equipment of one report. `encode` completes the patient."""
    header = _filed_under(subject.header)
    patient, study, origin = header.patient, header.study, header.origin
    report = Dataset()
    report.SpecificCharacterSet = "ISO_IR 192"
    for keyword in _ALWAYS + _IF_KNOWN:
        if (value := _valid(keyword, origin.attributes.get(keyword))) or keyword in _ALWAYS:
            setattr(report, keyword, value)
    report.PatientID = patient.id or ""
    if issuer := _valid("IssuerOfPatientID", patient.issuer):
        report.IssuerOfPatientID = issuer
    report.PatientName = patient.name or ""
    report.PatientSex = patient.sex or ""
    if patient.birth_date:
        report.PatientBirthDate = patient.birth_date.replace("-", "")
    if not origin.attributes:  # it may have been DICOM all the same, of 0.1.0 and past its retention time
        report.StudyDate = (study.date or "").replace("-", "")
        report.AccessionNumber = _valid("AccessionNumber", study.accession_number)
    report.StudyInstanceUID = study.uid or derived_uid(subject.id, "study")

    report.SeriesInstanceUID = derived_uid(subject.id, part, "series")
    report.SOPInstanceUID = instance_uid(subject.id, part, subject.edition)
    report.SeriesNumber, name = _SERIES[part]
    report.SeriesDescription = OWN_SERIES_PREFIX + name + (", replaces earlier" if subject.supersedes else "")
    report.InstanceNumber = 1 + subject.edition
    report.Manufacturer = "Mandiscan"
    report.ManufacturerModelName = OWN_MODEL_NAME
    report.SoftwareVersions = subject.release
    begun, made = subject.created_at.astimezone(), subject.issued.astimezone()
    report.SeriesDate, report.SeriesTime = f"{begun:%Y%m%d}", f"{begun:%H%M%S}"
    report.ContentDate = report.InstanceCreationDate = f"{made:%Y%m%d}"
    report.ContentTime = report.InstanceCreationTime = f"{made:%H%M%S}"
    if part != "rejection":
        block = report.private_block(_PRIVATE_GROUP, _CREATOR, create=True)
        block.add_new(_ANALYSIS_ID, "LO", subject.id)
    return report


def _filed_under(header: Header) -> Header:
    """The source's identity whole, or none of it: one study must never stand under two patients."""
    return Header(patient=header.patient) if header.is_reassigned else header.as_in_files()


def analysis_named_in(report: Dataset) -> str | None:
    try:
        id = report.private_block(_PRIVATE_GROUP, _CREATOR)[_ANALYSIS_ID].value
    except KeyError:
        return None
    return (id.decode("latin-1") if isinstance(id, bytes) else str(id)).strip()  # implicit VR gives bytes


def sr_class(subject: Subject, result: Result | None) -> str:
    """Only the 3D class can place a region in space."""
    has_frame = "FrameOfReferenceUID" in subject.header.origin.attributes
    in_space = result and result.kind == "cbct" and result.regions and has_frame
    return Comprehensive3DSRStorage if in_space else ComprehensiveSRStorage


def filed_as(subject: Subject, part: Part, edition: int) -> SourceSeries:
    """Where an archive has one report."""
    classes = {
        "overlay": SecondaryCaptureImageStorage,
        "pdf": EncapsulatedPDFStorage,
        "seg": SegmentationStorage,
    }
    return SourceSeries(
        study_uid=_filed_under(subject.header).study.uid or derived_uid(subject.id, "study"),
        series_uid=derived_uid(subject.id, part, "series"),
        sop_class_uid=classes.get(part) or sr_class(subject, subject.result),
        instance_uids=[instance_uid(subject.id, part, edition)],
    )


def _valid(keyword: str, value: str | None) -> str:
    """A source's value, or nothing if it breaks the standard: a PACS may refuse a report that repeats it."""
    try:
        validate_value(dictionary_VR(keyword), value or "", config.RAISE)
    except ValueError:
        return ""
    return value or ""


def code_item(value: str, scheme: str, meaning: str) -> Dataset:
    return dataset_of(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)


def references(sources: Sequence[SourceSeries]) -> list[Dataset]:
    return [
        dataset_of(ReferencedSOPClassUID=series.sop_class_uid, ReferencedSOPInstanceUID=uid)
        for series in sources
        for uid in series.instance_uids
    ]


def by_study(sources: Sequence[SourceSeries]) -> list[Dataset]:
    """The items of a Hierarchical SOP Instance Reference Macro (PS3.3 C.17.2.1)."""
    studies: dict[str, dict[str, list[SourceSeries]]] = {}
    for one in sources:
        studies.setdefault(one.study_uid, {}).setdefault(one.series_uid, []).append(one)
    return [
        dataset_of(
            StudyInstanceUID=study_uid,
            ReferencedSeriesSequence=[
                dataset_of(SeriesInstanceUID=series_uid, ReferencedSOPSequence=references(parts))
                for series_uid, parts in series.items()
            ],
        )
        for study_uid, series in studies.items()
    ]


def encode(report: Dataset, header: Header) -> bytes:
    restore_identity(report, _filed_under(header).origin.verbatim)
    report.file_meta = FileMetaDataset()
    report.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    file = io.BytesIO()
    report.save_as(file, enforce_file_format=True)
    return file.getvalue()
