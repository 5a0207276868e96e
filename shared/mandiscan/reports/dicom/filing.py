"""What files a DICOM report in the right place: the source's patient and study, and UIDs of its own."""

import io
import uuid
from collections.abc import Sequence
from typing import Literal

from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataset import FileMetaDataset
from pydicom.uid import UID, ExplicitVRLittleEndian
from pydicom.valuerep import validate_value

from mandiscan.reading.dicom.datasets import dataset_of
from mandiscan.reading.dicom.roles import OWN_MODEL_NAME, OWN_SERIES_PREFIX
from mandiscan.reports.subject import Subject
from mandiscan.schemas.header import SourceSeries

Part = Literal["sr", "overlay", "pdf", "seg"]
_SERIES: dict[Part, tuple[int, str]] = {  # numbered high, to stand after the study's own series
    "sr": (9001, "measurements"),
    "overlay": (9002, "overlay"),
    "pdf": (9003, "report"),
    "seg": (9004, "labels"),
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


def derived_uid(*names: str) -> UID:
    """The same UID for the same names (PS3.5 B.2), so that a report sent twice is filed once."""
    return UID(f"2.25.{uuid.uuid5(_NAMESPACE, '/'.join(names)).int}")


def instance_uid(id: str, part: Part, edition: int = 0) -> UID:
    """A signed report is another instance in the series of the unsigned one."""
    return derived_uid(id, part, str(edition)) if edition else derived_uid(id, part)


def filing(subject: Subject, part: Part) -> Dataset:
    """The patient, study, series and equipment of one report."""
    patient, study, origin = subject.header.patient, subject.header.study, subject.header.origin
    report = Dataset()
    report.SpecificCharacterSet = "ISO_IR 192"
    for keyword in _ALWAYS + _IF_KNOWN:
        if (value := _valid(keyword, origin.attributes.get(keyword))) or keyword in _ALWAYS:
            setattr(report, keyword, value)
    # The header holds what the caller's options have overridden.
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
    return report


def _valid(keyword: str, value: str | None) -> str:
    """A source's value, or nothing if it breaks the standard: a PACS may refuse a report that repeats it."""
    try:
        validate_value(dictionary_VR(keyword), value or "", config.RAISE)
    except ValueError:
        return ""
    return value or ""


def references(sources: Sequence[SourceSeries]) -> list[Dataset]:
    return [
        dataset_of(ReferencedSOPClassUID=series.sop_class_uid, ReferencedSOPInstanceUID=uid)
        for series in sources
        for uid in series.instance_uids
    ]


def encode(report: Dataset) -> bytes:
    report.file_meta = FileMetaDataset()
    report.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    file = io.BytesIO()
    report.save_as(file, enforce_file_format=True)
    return file.getvalue()
