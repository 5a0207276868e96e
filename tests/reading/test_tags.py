import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from mandiscan.reading import read
from mandiscan.reading.dicom.tags import header_of, numbers
from mandiscan.schemas.header import Header
from tests.support.forms import dicom

PIXELS = np.zeros((4, 8), np.uint8)


def written(vr=None, **values):
    """A header with exactly these bytes, which pydicom would refuse to write."""
    elements = (RawDataElement(Tag(key), vr, len(v), v, 0, vr is None, True) for key, v in values.items())
    return Dataset({element.tag: element for element in elements})


@pytest.mark.parametrize(
    ("values", "age"),
    [
        ({"PatientAge": b"067Y"}, 67),
        ({"PatientAge": b"67"}, 67),
        ({"PatientAge": b"67 y"}, 67),
        ({"PatientAge": b"030M"}, 2.5),
        ({"PatientBirthDate": b"19600615", "StudyDate": b"20250614"}, 64),
        ({"PatientBirthDate": b"19600615", "StudyDate": b"20250615"}, 65),
        ({"PatientBirthDate": b"1960.06.15", "ContentDate": b"2025-07-01"}, 65),
        ({"PatientAge": b"000Y", "PatientBirthDate": b"19600615", "StudyDate": b"20250615"}, 65),
        ({"PatientBirthDate": b"19600615"}, None),
        ({"PatientBirthDate": b"20250615", "StudyDate": b"20250615"}, None),
        ({"PatientBirthDate": b"19000101", "StudyDate": b"20250615"}, None),
        ({"PatientBirthDate": b"20300101", "StudyDate": b"20250615"}, None),
        ({"PatientAge": b"old ", "PatientBirthDate": b"00000000", "StudyDate": b"20251399"}, None),
    ],
)
def test_age(values, age):
    assert header_of(written(**values)).patient.age == age


@pytest.mark.parametrize(
    ("value", "sex"), [(b"F ", "F"), (b"m ", "M"), (b"female", "F"), (b"U ", None), (b"", None)]
)
def test_sex(value, sex):
    assert header_of(written(PatientSex=value)).patient.sex == sex


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 100", "Müller^Françoise"),
        ("ISO_IR 192", "Şahin^Иван"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう"),
        (["ISO 2022 IR 13", "ISO 2022 IR 87"], "ﾔﾏﾀﾞ^ﾀﾛｳ=山田^太郎"),
    ],
)
def test_names_stay_intact(character_set, name):
    assert (
        read([dicom(PIXELS, SpecificCharacterSet=character_set, PatientName=name)]).header.patient.name
        == name
    )


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (b"0,1\\0,2 ", (0.1, 0.2)),
        (b" 1e-1\\+.2\0", (0.1, 0.2)),
        (b"0,1,0,1 ", ()),
        (b"0_1\\0_1 ", ()),
        (b"nan\\1 ", ()),
        (b"0.1 mm", ()),
        (b"", ()),
    ],
)
@pytest.mark.parametrize("vr", ["DS", "UN", None])
def test_numbers(vr, value, expected):
    assert numbers(written(vr, PixelSpacing=value), "PixelSpacing") == expected


KEYWORDS = [
    "SpecificCharacterSet",
    "PatientName",
    "PatientID",
    "PatientAge",
    "PatientSex",
    "StudyDate",
    "Modality",
]


@given(
    st.sampled_from([None, "UN", "US", "SQ", "FD", "PN", "LO", "ZZ"]),
    st.dictionaries(st.sampled_from(KEYWORDS), st.binary(max_size=20)),
)
def test_any_bytes_give_a_header_that_can_be_stored(vr, values):
    header = header_of(written(vr, **values))
    assert Header.model_validate_json(header.model_dump_json()) == header


def test_silenced_pydicom_quotes_no_patient_data_and_the_header_needs_no_imaging_library(tmp_path):
    data = dicom(PIXELS, PatientID="SECRET" * 10, SpecificCharacterSet="ISO_IR 100")
    (tmp_path / "odd").write_bytes(data.replace(b"ISO_IR 100", b"SECRET 100").replace(b"067Y", b"SECR"))
    code = """
import logging, sys
logging.basicConfig(level=logging.DEBUG)
from mandiscan.reading.dicom.tags import header_of
from mandiscan.runtime.logs import silence_parsers
silence_parsers()
import pydicom
assert header_of(pydicom.dcmread(sys.argv[1])).patient.id.startswith("SECRET")
import mandiscan.reading.dicom.choice
assert not {"cv2", "imagecodecs", "scipy"} & set(sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", code, tmp_path / "odd"], capture_output=True, text=True)
    assert (run.returncode, "SECR" in run.stderr) == (0, False), run.stderr
