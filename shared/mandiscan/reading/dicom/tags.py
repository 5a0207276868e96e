"""Values from a DICOM header, however oddly written. Nothing here raises, or loads an imaging library."""

import math
import re
from collections.abc import MutableSequence, Sequence
from contextlib import suppress
from datetime import date
from functools import cache
from itertools import islice
from typing import Any, cast

from pydicom import Dataset
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import BaseTag, Tag

from mandiscan.schemas.header import Header, Patient, Study
from mandiscan.schemas.options import WEIGHTS_KG, Sex
from mandiscan.schemas.units import unit_of

_MAX_TEXT = 256  # a name has three groups of 64 characters
_MAX_AGE_YEARS = 115  # beyond it lies the placeholder birth date of 1900
_MISWRITTEN_PAIR = re.compile(r"([0-9]*[.,][0-9]+) *[,;/X ] *([0-9]*[.,][0-9]+)")  # with no backslash
_PER_YEAR = {"Y": 1, "": 1, "M": 12, "W": 52.18, "D": 365.25}


def header_of(dataset: Dataset) -> Header:
    born = _date(dataset, "PatientBirthDate")
    dates = (_date(dataset, f"{event}Date") for event in ("Study", "Series", "Acquisition", "Content"))
    taken = next(filter(None, dates), None)
    sex = code(dataset, "PatientSex")
    manufacturer, model = text(dataset, "Manufacturer"), text(dataset, "ManufacturerModelName")
    weight_kg = number(dataset, "PatientWeight") or 0
    return Header(
        patient=Patient(
            id=text(dataset, "PatientID"),
            issuer=text(dataset, "IssuerOfPatientID"),
            name=(text(dataset, "PatientName") or "").rstrip("^= ") or None,
            birth_date=born.isoformat() if born else None,
            age=_stated_age(dataset) or _age_between(born, taken),
            sex=cast(Sex, sex[0]) if sex in ("F", "M", "O", "FEMALE", "MALE") else None,
            weight_kg=weight_kg if WEIGHTS_KG[0] <= weight_kg <= WEIGHTS_KG[1] else None,
        ),
        study=Study(
            uid=text(dataset, "StudyInstanceUID"),
            series_uid=text(dataset, "SeriesInstanceUID"),
            accession_number=text(dataset, "AccessionNumber"),
            date=taken.isoformat() if taken else None,
            description=text(dataset, "StudyDescription") or text(dataset, "SeriesDescription"),
            modality=code(dataset, "Modality") or None,
            manufacturer=manufacturer,
            model=model,
            unit=unit_of(manufacturer, model, text(dataset, "DeviceSerialNumber")),
        ),
    )


def text(dataset: Dataset, keyword: str) -> str | None:
    """An attribute as one line of text, with spaces between its values."""
    joined = " ".join(str(value) for value in _values(dataset, keyword) if not isinstance(value, bytes))
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", joined[:_MAX_TEXT]).strip() or None


def code(dataset: Dataset, keyword: str) -> str:
    """A code string or UID in capitals, with spaces between its values. Empty if absent."""
    return " ".join(_ascii_values(dataset, keyword)).strip().upper()


def numbers(dataset: Dataset, keyword: str) -> tuple[float, ...]:
    """An attribute's values, a decimal comma allowed. Empty unless all are finite numbers."""
    try:  # Python alone would read 0_1 as 1
        values = tuple(
            float(value.replace(",", ".").replace("_", "?")) for value in _ascii_values(dataset, keyword)
        )
    except ValueError:
        return ()
    return values if all(map(math.isfinite, values)) else ()


def number(dataset: Dataset, keyword: str) -> float | None:
    return next(iter(numbers(dataset, keyword)), None)


def positive(dataset: Dataset, keyword: str) -> float | None:
    """A length or factor. Vendors write 0 or -1 for "unknown"."""
    value = number(dataset, keyword)
    return value if value and value > 0 else None


def spacing(dataset: Dataset, keyword: str) -> tuple[float, float] | None:
    """The distances between rows and between columns. A lone value stands for both."""
    values = numbers(dataset, keyword)
    if not values and (pair := _MISWRITTEN_PAIR.fullmatch(code(dataset, keyword))):
        values = tuple(float(value.replace(",", ".")) for value in pair.groups())
    return (values[0], values[-1]) if len(values) in (1, 2) and min(values) > 0 else None


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    """The items of a sequence."""
    return [item for item in _values(dataset, keyword) if isinstance(item, Dataset)]


def raw(dataset: Dataset, keyword: str) -> str:
    """An attribute's value, unconverted: good only for telling whether two files differ."""
    element = dataset.get_item(_entry(keyword)[0], keep_deferred=True)
    return repr(element.value) if isinstance(element, RawDataElement) else text(dataset, keyword) or ""


def first_item(dataset: Dataset, keyword: str) -> Dataset | None:
    return next((item for item in islice(_values(dataset, keyword), 1) if isinstance(item, Dataset)), None)


@cache
def _entry(keyword: str) -> tuple[BaseTag, bool]:
    return Tag(keyword), dictionary_VR(keyword) in ("CS", "DS", "IS", "UI", "DA", "AS")


def _values(dataset: Dataset, keyword: str) -> Sequence[Any]:
    with suppress(Exception):  # pydicom converts a value on first use, and fails in many ways
        value = dataset[_entry(keyword)[0]].value
        if value is not None:
            return value if isinstance(value, MutableSequence) else [value]
    return []


def _ascii_values(dataset: Dataset, keyword: str) -> list[str]:
    """Skips pydicom's conversion where it can: for a series, that costs as much as the pixels do."""
    tag, is_ascii = _entry(keyword)
    element = dataset.get_item(tag, keep_deferred=True)
    if element is None:
        return []
    if (
        is_ascii
        and isinstance(element, RawDataElement)
        and element.value
        and element.VR not in ("FD", "FL", "US")
    ):
        return element.value[:1024].decode("latin-1").strip("\0 ").split("\\")
    return [str(value) for value in _values(dataset, keyword)]


def _date(dataset: Dataset, keyword: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(re.sub(r"[-./]", "", code(dataset, keyword)))
    return None


def _stated_age(dataset: Dataset) -> float | None:
    found = re.fullmatch(r"([0-9]{1,3}) ?([YMWD]?)", code(dataset, "PatientAge"))
    return _plausible(round(int(found[1]) / _PER_YEAR[found[2]], 2)) if found else None


def _age_between(born: date | None, taken: date | None) -> float | None:
    if not (born and taken):
        return None
    return _plausible(taken.year - born.year - ((taken.month, taken.day) < (born.month, born.day)))


def _plausible(years: float) -> float | None:
    # Anonymisers write 000Y, or make the study's day the birthday. Believing them would withhold the verdict.
    return years if 1 <= years <= _MAX_AGE_YEARS else None
