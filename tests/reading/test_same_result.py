"""Each form of a file, through the whole analysis."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from mandiscan import Refusal, analyse
from tests.support import forms, scans
from tests.support.forms import DICOMS, MM_PER_PX, PICTURES, built, clean, dicom, encoded


@cache
def clean_mm():
    return analyse(built("dx")).mcw.mm


def test_the_clean_panoramic_has_the_phantoms_width():
    assert clean_mm() == pytest.approx(forms.phantom().width_mm, abs=0.15)


@pytest.mark.parametrize("name", PICTURES | DICOMS)
def test_each_form_gives_the_same_width(name):
    result = analyse(built(name), mm_per_px=MM_PER_PX if name in PICTURES else None)
    assert result.mcw.mm == pytest.approx(clean_mm(), abs=0.1)


def lettered():
    pixels = clean().copy()
    for words, place in (("R", (60, 1060)), ("L", (2200, 1060)), ("DOE, JANE 66kV 8mA", (700, 70))):
        cv2.putText(pixels, words, place, cv2.FONT_HERSHEY_SIMPLEX, 2, 255, 5)
    return pixels


FACTOR = "EstimatedRadiographicMagnificationFactor"
ALTERED = {
    "white_frame": lambda: dicom(np.pad(clean(), 90, constant_values=255)),
    "black_frame": lambda: dicom(np.pad(clean(), 90)),
    "burned_in_text": lambda: dicom(lettered()),
    "wide_pixels": lambda: dicom(
        cv2.resize(clean(), None, fx=0.8, fy=1, interpolation=cv2.INTER_AREA),
        ImagerPixelSpacing=[0.125, 0.15625],
    ),
    "tall_pixels": lambda: dicom(
        cv2.resize(clean(), None, fx=1, fy=0.625, interpolation=cv2.INTER_AREA),
        ImagerPixelSpacing=[0.2, 0.125],
    ),
    "imager_spacing_alone": lambda: dicom(**{FACTOR: None}),
    "source_distances": lambda: dicom(
        **{FACTOR: 0}, DistanceSourceToDetector=500, DistanceSourceToPatient=400
    ),
    "unknown_distances": lambda: dicom(DistanceSourceToDetector=-1, DistanceSourceToPatient=-1),
    "corrected_pixel_spacing_too": lambda: dicom(PixelSpacing=[0.1, 0.1]),
    "uncorrected_pixel_spacing_too": lambda: dicom(PixelSpacing=[0.125, 0.125]),
}


@pytest.mark.parametrize("name", ALTERED)
def test_an_altered_picture_or_scale_gives_the_same_width(name):
    assert analyse(ALTERED[name]()).mcw.mm == pytest.approx(clean_mm(), abs=0.1)


@pytest.mark.parametrize("turns", [0, 1, 2, 3], ids=["negative", "turned_90", "turned_180", "turned_270"])
def test_a_negative_or_turned_picture_gives_the_same_width_or_names_the_cause(turns):
    try:
        outcome = analyse(
            encoded(".png", np.rot90(clean(), turns) if turns else ~clean()), mm_per_px=MM_PER_PX
        ).mcw.mm
    except Refusal as refusal:
        outcome = refusal.code
    assert outcome in (pytest.approx(clean_mm(), abs=0.1), "image_turned")


@cache
def clean_scan():
    return analyse(scans.files(scans.series(scans.clean())))


def assert_same_findings(result, *, is_placed=True):
    region, expected = (max(one.regions, key=lambda region: region.score) for one in (result, clean_scan()))
    assert result.diagnosis.label == "bone_changes_suspected"
    assert (region.type, region.side) == ("sclerotic", "left")
    assert {region.side for region in result.regions} == {"left"}
    assert region.length_mm == pytest.approx(expected.length_mm, abs=1)
    assert result.slices_analysed == pytest.approx(clean_scan().slices_analysed, abs=1)
    if is_placed:
        assert region.centre_mm == pytest.approx(expected.centre_mm, abs=0.5)


# The other forms give the very same voxels and geometry as the clean files: see test_volumes.py.
@pytest.mark.parametrize(
    "name",
    [
        "cd_export",
        "mirrored",
        "sagittal",
        "enhanced_without_orientation",
        "unsigned_with_intercept",
        "eight_bit",
        "negative_slope",
        "monochrome1",
        "rescale_differs_by_slice",
    ],
)
def test_each_form_of_a_scan_gives_the_same_findings(name):
    assert_same_findings(analyse(scans.FORMS[name](scans.clean())))


@pytest.mark.parametrize("flip", [(), (0,)], ids=["feet_first", "head_first"])
def test_a_scan_with_only_a_thickness_gives_the_same_findings(flip):
    volume = replace(scans.clean(), voxels=np.flip(scans.clean().voxels, flip).copy())
    assert_same_findings(
        analyse(scans.UNPLACED_FORMS["multi_frame_with_only_a_thickness"](volume)), is_placed=False
    )


@pytest.mark.parametrize(("value", "declared"), [(32767, True), (-32768, False), (-3024, False)])
def test_padding_changes_no_finding(value, declared):
    assert_same_findings(analyse(scans.padded(scans.clean(), value, declared=declared)))


def test_slices_missing_through_the_jaw_are_refused():
    slices = scans.files(scans.series(scans.clean()))
    with pytest.raises(Refusal) as caught:
        analyse(slices[:20] + slices[26:])
    assert caught.value.code == "missing_slices"
