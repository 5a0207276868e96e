"""Headers as units and exports really write them, from the file to the width."""

from functools import cache

import cv2
import imagecodecs
import numpy as np
import pytest
from pydicom import uid

from mandiscan import analyse
from mandiscan.reading import read
from tests.support import forms
from tests.support.forms import clean, dicom
from tests.support.panoramics import warning_codes

FACTOR = "EstimatedRadiographicMagnificationFactor"
NO_DETECTOR = {"ImagerPixelSpacing": None, FACTOR: None}
EXPORTED = {"ImageType": ["DERIVED", "SECONDARY"]}


@cache
def plain():
    return analyse(dicom())


def stated(**attributes):
    return read([dicom(clean()[:80, :160], **attributes)]).stated


@pytest.mark.parametrize("mm", [1, 0.2646, 0.264583, 0.265, 0.3528])
def test_a_placeholder_is_ignored_with_a_warning(mm):
    image = read([dicom(clean()[:8, :16], PixelSpacing=[mm, mm], ImagerPixelSpacing=[0.1, 0.15])])
    assert (image.stated.pixel_spacing_mm, image.stated.imager_spacing_mm) == (None, 0.1)
    assert image.pixel_aspect == pytest.approx(1.5)
    assert [warning.code for warning in image.warnings] == ["scale_ignored"]


@pytest.mark.parametrize("written", [b"0.125,0.125", b"0.125;0.125", b"0,125 0,125", b"0.125/0.125"])
def test_a_spacing_with_the_wrong_separator_is_read(written):
    data = dicom(clean()[:8, :16])
    assert b"0.125\\0.125" in data
    assert read([data.replace(b"0.125\\0.125", written)]).stated.imager_spacing_mm == 0.125


def test_a_panoramic_made_from_a_scan_is_not_magnified():
    distances = {"DistanceSourceToDetector": 600, "DistanceSourceToPatient": 400}
    result = analyse(dicom(Modality="CT", PixelSpacing=[0.1, 0.1], **NO_DETECTOR, **EXPORTED, **distances))
    assert (result.mcw.mm, result.scale.source) == (plain().mcw.mm, "dicom")
    assert stated(ImageType=["DERIVED", "PRIMARY", "REFORMATTED"]).reconstructed
    assert not read([dicom(Modality="CT", **EXPORTED)]).stated.reconstructed  # it names a detector


def test_the_header_can_show_that_a_picture_was_resized():
    assert stated(DerivationDescription="Resized for export").resized
    assert stated(FieldOfViewDimensions=[20, 40]).resized
    assert not stated(FieldOfViewDimensions=[10, 20]).resized
    assert not stated(FieldOfViewDimensions=[10, 40]).resized  # cropped
    assert not stated(DerivationDescription="Lossy compression, grayscaled").resized


def test_a_resized_export_with_stale_tags_keeps_the_width_in_its_interval():
    smaller = cv2.resize(clean(), None, fx=0.75, fy=0.75, interpolation=cv2.INTER_AREA)
    result = analyse(dicom(smaller, **EXPORTED))
    assert result.mcw.interval_mm[0] < plain().mcw.mm < result.mcw.interval_mm[1]
    assert not result.diagnosis.refer
    assert "scale_doubtful" in warning_codes(result)


def test_a_mirrored_picture_keeps_its_sides_and_its_own_coordinates():
    mirrored = dicom(np.ascontiguousarray(clean()[:, ::-1]), PatientOrientation=["R", "F"])
    result, last_column = analyse(mirrored), clean().shape[1] - 1
    assert result.mirrored
    for name, side in plain().sides.measured().items():
        same = result.sides.measured()[name]
        assert same.widths_mm == side.widths_mm[::-1]
        assert same.site == pytest.approx((last_column - side.site[0], side.site[1]), abs=0.02)
    x, y = map(int, result.sides.right.site)
    moved = analyse(mirrored, site_right=(x + 80, y), roi_left=(last_column - x - 200, y - 200, 200, 300))
    assert moved.sides.right.site[0] == pytest.approx(x + 80, abs=20)
    assert moved.sides.left.site[0] == pytest.approx(last_column - x - 100, abs=30)


def test_lossy_overshoot_stays_white():
    pixels = np.where(np.indices((64, 128)).sum(axis=0) % 23 < 11, 1023, 300).astype(np.uint16)
    stream = imagecodecs.jpeg8_encode(pixels, level=60, bitspersample=12)
    overshot = imagecodecs.jpeg8_decode(stream)
    assert overshot.max() > 1023
    packed = forms.compressed(forms.dataset(pixels, bits=10), uid.JPEGExtended12Bit, lambda frame: stream)
    unpacked = dicom(pixels, bits=10, PixelData=overshot.tobytes(), LossyImageCompression="01")
    for file in (packed, unpacked):
        assert np.array_equal(read([file]).pixels, overshot.clip(0, 1023))


@pytest.fixture
def field_case(real_data):
    return lambda name: analyse(real_data / "field-cases" / f"{name}.dcm")


@pytest.mark.parametrize(
    "name", ["rounded-pixel-spacing", "halved-on-export", "placeholder-spacing", "mirrored"]
)
def test_a_real_file_with_a_faulty_header_gives_the_plain_result(field_case, name):
    result = field_case(name)
    assert result.mcw.mm == pytest.approx(2.7, abs=0.12)
    assert result.diagnosis.refer
    assert result.sides.right.mcw_mm < result.sides.left.mcw_mm


@pytest.mark.parametrize("name", ["magnification-one", "capture-96-dpi"])
def test_a_real_file_with_no_sure_scale_is_never_a_settled_negative(field_case, name):
    result = field_case(name)
    assert result.mcw.interval_mm[0] < 2.7 < result.mcw.interval_mm[1]
    assert result.diagnosis.label in ("inconclusive", "low_bmd_suspected")


def test_a_real_lossy_file_of_ten_bits(field_case):
    assert field_case("lossy-10-bit").mcw.mm == pytest.approx(3.65, abs=0.1)
