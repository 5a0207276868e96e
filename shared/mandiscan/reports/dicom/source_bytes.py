"""A source's identity in a report, byte for byte: however an archive decodes it, both then agree."""

from collections.abc import Mapping

from anyascii import anyascii
from pydicom import Dataset, config
from pydicom.charset import python_encoding
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

# Written even if they break their VR. The archive has taken them once, and files by them.
_IDENTITY = ("PatientName", "PatientID", "IssuerOfPatientID")
_NOT_TEXT = ("SpecificCharacterSet", "StudyInstanceUID")


def restore_identity(report: Dataset, verbatim: Mapping[str, str]) -> None:
    """`verbatim` is as in `Origin`. If its bytes need the source's character set, the report takes that."""
    values = {
        keyword: value.encode("latin-1")
        for keyword, value in verbatim.items()
        if keyword in _IDENTITY or (keyword not in _NOT_TEXT and report.get(keyword))
    }
    if any(not value.isascii() or b"\x1b" in value for value in values.values()):
        _change_character_set(report, verbatim.get("SpecificCharacterSet", "").strip("\0 "))
    for keyword, value in values.items():
        report.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))


def _change_character_set(report: Dataset, declared: str) -> None:
    """Our own words are respelt where it lacks a character."""
    del report.SpecificCharacterSet
    if declared:
        report.add(DataElement("SpecificCharacterSet", "CS", declared, validation_mode=config.IGNORE))
    # The sets with escapes, and the Japanese one, hold less than the Python codecs that stand for them.
    codec = python_encoding.get(declared, "ascii") if declared and "2022" not in declared else "ascii"
    codec = "ascii" if codec in ("shift_jis", python_encoding[""]) else codec
    for element in report.iterall():
        if element.VR in CUSTOMIZABLE_CHARSET_VR and element.VM == 1 and not str(element.value).isascii():
            element.validation_mode = config.IGNORE
            element.value = "".join(
                each if each.encode(codec, errors="ignore") else anyascii(each) for each in str(element.value)
            )
