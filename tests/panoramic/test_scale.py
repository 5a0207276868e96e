import pytest

from mandiscan import Refusal
from mandiscan.panoramic.scale import choose_scale, matching_unit
from mandiscan.reading.images import StatedScale
from mandiscan.schemas.header import Study
from mandiscan.schemas.options import Calibration, Unit

IMAGER = {"imager_spacing_mm": 0.1}
UNIT = {"pixel_spacing_mm": 0.096, "magnification": 1.2}
CASES = {
    "nothing": ({}, {}, {}, 0.075, "anatomy"),
    "magnification alone": ({"magnification": 1.3}, {}, {}, 0.075, "anatomy"),
    "mm_per_px beats the header": (
        {"mm_per_px": 0.07},
        IMAGER | {"magnification": 1.3},
        UNIT,
        0.07,
        "request",
    ),
    "data sheet": ({"pixel_spacing_mm": 0.1, "magnification": 1.3}, {}, {}, 0.1 / 1.3, "request"),
    "asked spacing alone": ({"pixel_spacing_mm": 0.1}, {}, {}, 0.08, "assumed_magnification"),
    "imager spacing alone": ({}, IMAGER, {}, 0.08, "assumed_magnification"),
    "both tags equal": ({}, IMAGER | {"pixel_spacing_mm": 0.1001}, {}, 0.08, "assumed_magnification"),
    "lone pixel spacing": ({}, {"pixel_spacing_mm": 0.1}, {}, 0.08, "assumed_magnification"),
    "header's factor": ({}, IMAGER | {"magnification": 1.3}, {}, 0.1 / 1.3, "dicom"),
    "asked factor": ({"magnification": 1.2}, IMAGER | {"magnification": 1.3}, {}, 0.1 / 1.2, "dicom"),
    "never corrected twice": (
        {"magnification": 1.2},
        IMAGER | {"pixel_spacing_mm": 0.077, "magnification": 1.3},
        UNIT,
        0.077,
        "dicom",
    ),
    "calibration type": ({}, {"pixel_spacing_mm": 0.077, "calibrated": True}, {}, 0.077, "dicom"),
    "saved unit": ({}, {}, UNIT, 0.08, "request"),
    "saved mm_per_px": ({}, IMAGER, {"mm_per_px": 0.07}, 0.07, "request"),
    "header's spacing, saved factor": ({}, IMAGER, UNIT, 0.1 / 1.2, "dicom"),
    "full header beats the saved unit": (
        {},
        IMAGER | {"magnification": 1.3},
        {"mm_per_px": 0.07},
        0.1 / 1.3,
        "dicom",
    ),
}


def choose(asked=None, tags=None, saved=None):
    return choose_scale(
        Calibration(**asked or {}), StatedScale(**tags or {}), Calibration(**saved or {}), 0.075
    )


@pytest.mark.parametrize(("asked", "tags", "saved", "mm_per_px", "source"), CASES.values(), ids=CASES)
def test_scale_and_source(asked, tags, saved, mm_per_px, source):
    scale = choose(asked, tags, saved)
    assert (scale.mm_per_px, scale.source) == (pytest.approx(mm_per_px), source)


def test_a_lone_pixel_spacing_may_be_corrected_already():
    scale = choose(tags={"pixel_spacing_mm": 0.1})
    assert scale.mm_per_px * (1 + scale.errors[1]) >= 0.1
    assert choose(tags=IMAGER).errors == (0.05, 0.05)


@pytest.mark.parametrize("mm_per_px", [0.03, 0.15, 0.2646])
def test_an_absurd_scale_is_reported_not_used(mm_per_px):
    with pytest.raises(Refusal, match="times the usual size") as refusal:
        choose({"mm_per_px": mm_per_px})
    assert refusal.value.code == "implausible_scale"


def test_the_most_specific_saved_unit_applies():
    default, make = Unit(mm_per_px=0.07), Unit(manufacturer="Acme", mm_per_px=0.08)
    model = Unit(manufacturer="acme", model="Pan 1", mm_per_px=0.09)
    units = [model, default, make]
    assert matching_unit(units, Study(manufacturer="ACME ", model="PAN 1")) == model
    assert matching_unit(units, Study(manufacturer="Acme", model="Pan 2")) == make
    assert matching_unit(units, Study()) == default
    assert matching_unit([model], Study()) == Calibration()
