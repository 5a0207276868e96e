"""What a report needs of the instances that it is about, so that it never has to read them again."""

from collections import defaultdict
from collections.abc import Iterable

from pydicom import Dataset

from mandiscan.reading.dicom import tags
from mandiscan.schemas.header import Header, Origin, SourceSeries

_IDENTIFIERS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")
# Those of the Patient and General Study modules (PS3.3 C.7.1.1, C.7.2.1), and the frame that points are in.
_KEPT = (
    "PatientBirthDate",
    "PatientAge",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "StudyDescription",
    "AccessionNumber",
    "ReferringPhysicianName",
    "FrameOfReferenceUID",
)


def header_with_origin(first: Dataset, analysed: Iterable[Dataset]) -> Header:
    """The header of `first`. An instance that lacks a UID cannot be referred to, and is left out."""
    series: dict[tuple[str, str, str], dict[str, None]] = defaultdict(dict)
    for dataset in analysed:
        study_uid, series_uid, sop_class, instance_uid = (tags.code(dataset, name) for name in _IDENTIFIERS)
        if study_uid and series_uid and sop_class and instance_uid:
            series[study_uid, series_uid, sop_class][instance_uid] = None
    header = tags.header_of(first)
    sources = [
        SourceSeries(
            study_uid=study_uid, series_uid=series_uid, sop_class_uid=sop_class, instance_uids=list(uids)
        )
        for (study_uid, series_uid, sop_class), uids in series.items()
    ]
    attributes = {keyword: text for keyword in _KEPT if (text := tags.text(first, keyword))}
    header.origin = Origin(patient=header.patient, sources=sources, attributes=attributes)
    return header
