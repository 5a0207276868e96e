"""What a report needs of the instances that it is about, so that it never has to read them again."""

from collections import defaultdict
from collections.abc import Iterable

from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.instances import Instance, read_instances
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
    "PatientIdentityRemoved",
)
# Their text is not enough: a file may declare no character set, or the wrong one.
_VERBATIM = (
    "SpecificCharacterSet",
    "PatientName",
    "PatientID",
    "IssuerOfPatientID",
    "StudyInstanceUID",
    "StudyID",
    "StudyDescription",
    "AccessionNumber",
    "ReferringPhysicianName",
)
_MAX_VERBATIM_BYTES = 1024  # a name's three groups of 64 characters, at 4 bytes each and with escapes


def header_with_origin(first: Instance, analysed: Iterable[Instance]) -> Header:
    """The header of `first`. An instance that lacks a UID cannot be referred to, and is left out."""
    series: dict[tuple[str, str, str], dict[str, None]] = defaultdict(dict)
    for dataset in (instance.dataset for instance in analysed):
        study_uid, series_uid, sop_class, instance_uid = (tags.code(dataset, name) for name in _IDENTIFIERS)
        if study_uid and series_uid and sop_class and instance_uid:
            series[study_uid, series_uid, sop_class][instance_uid] = None
    header = tags.header_of(first.dataset)
    sources = [
        SourceSeries(
            study_uid=study_uid, series_uid=series_uid, sop_class_uid=sop_class, instance_uids=list(uids)
        )
        for (study_uid, series_uid, sop_class), uids in series.items()
    ]
    attributes = {keyword: text for keyword in _KEPT if (text := tags.text(first.dataset, keyword))}
    header.origin = Origin(
        patient=header.patient, sources=sources, attributes=attributes, verbatim=_verbatim(first)
    )
    return header


def _verbatim(instance: Instance) -> dict[str, str]:
    """The header is read again, since pydicom drops a value's bytes once it has made text of them."""
    (unread,) = read_instances([instance.file])
    elements = {keyword: unread.dataset.get_item(keyword, keep_deferred=True) for keyword in _VERBATIM}
    return {
        keyword: element.value[:_MAX_VERBATIM_BYTES].decode("latin-1")
        for keyword, element in elements.items()
        if element is not None and isinstance(element.value, bytes)
    }
