import numpy as np
import pytest

from mandiscan import Refusal
from mandiscan.panoramic.scale import anatomical_scale, choose_scale
from mandiscan.reading.images import Radiograph, StatedScale
from mandiscan.schemas.options import Options
from mandiscan.schemas.units import SavedScale

ESTIMATE = "assumed_magnification"
IMAGER = {"imager_spacing_mm": 0.1}
FULL = IMAGER | {"magnification": 1.3}
UNIT = {"pixel_spacing_mm": 0.096, "magnification": 1.2}
FROM_A_SCAN = {"pixel_spacing_mm": 0.08, "reconstructed": True}
CASES = {
    "nothing": ({}, {}, {}, 0.075, "anatomy"),
    "magnification alone": ({"magnification": 1.3}, {}, {}, 0.075, "anatomy"),
    "mm_per_px beats the header": ({"mm_per_px": 0.07}, FULL, UNIT, 0.07, "request"),
    "a marked length beats the header": ({"known_length": "5,100,5,300,14"}, FULL, UNIT, 0.07, "request"),
    "data sheet": ({"pixel_spacing_mm": 0.1, "magnification": 1.3}, {}, {}, 0.1 / 1.3, "request"),
    "asked spacing alone": ({"pixel_spacing_mm": 0.1}, {}, {}, 0.08, ESTIMATE),
    "asked factor of 1": ({"pixel_spacing_mm": 0.08, "magnification": 1}, {}, {}, 0.08, "request"),
    "imager spacing alone": ({}, IMAGER, {}, 0.08, ESTIMATE),
    "both tags equal": ({}, IMAGER | {"pixel_spacing_mm": 0.1001}, {}, 0.08, ESTIMATE),
    "lone pixel spacing": ({}, {"pixel_spacing_mm": 0.1}, {}, 0.08, ESTIMATE),
    "header's factor": ({}, FULL, {}, 0.1 / 1.3, "dicom"),
    "header's factor of 1": ({}, IMAGER | {"magnification": 1}, {}, 0.08, ESTIMATE),
    "saved factor beats the header's 1": (
        {},
        IMAGER | {"magnification": 1},
        {"magnification": 1.3},
        0.1 / 1.3,
        "dicom",
    ),
    "asked factor": ({"magnification": 1.2}, FULL, {}, 0.1 / 1.2, "dicom"),
    "never corrected twice": (
        {"magnification": 1.2},
        FULL | {"pixel_spacing_mm": 0.077},
        UNIT,
        0.077,
        "dicom",
    ),
    "corrected, with no factor": ({}, IMAGER | {"pixel_spacing_mm": 0.077}, {}, 0.077, "dicom"),
    "calibration type": ({}, {"pixel_spacing_mm": 0.077, "calibrated": True}, {}, 0.077, "dicom"),
    "rounded up": (
        {},
        FULL | {"imager_spacing_mm": 0.096, "pixel_spacing_mm": 0.1},
        {},
        0.096 / 1.3,
        "dicom",
    ),
    "cut short": (
        {},
        FULL | {"imager_spacing_mm": 0.096, "pixel_spacing_mm": 0.09},
        {},
        0.096 / 1.3,
        "dicom",
    ),
    "halved": ({}, FULL | {"imager_spacing_mm": 0.05, "pixel_spacing_mm": 0.1}, {}, 0.1 / 1.3, "dicom"),
    "halved and corrected": (
        {},
        FULL | {"imager_spacing_mm": 0.05, "pixel_spacing_mm": 0.077},
        {},
        0.077,
        "dicom",
    ),
    "unrolled from a scan": ({}, FROM_A_SCAN, {}, 0.08, "dicom"),
    "unrolled by a saved unit": ({}, FROM_A_SCAN, UNIT, 0.08, "dicom"),
    "saved unit": ({}, {}, UNIT, 0.08, "request"),
    "saved mm_per_px": ({}, IMAGER, {"mm_per_px": 0.07}, 0.07, "request"),
    "saved mm_per_px that cannot be": ({}, {}, {"mm_per_px": 0.959}, 0.075, "anatomy"),
    "header's spacing, saved factor": ({}, IMAGER, UNIT, 0.1 / 1.2, "dicom"),
    "full header beats the saved unit": ({}, FULL, {"mm_per_px": 0.07}, 0.1 / 1.3, "dicom"),
}


def choose(asked=None, tags=None, saved=None, anatomy_mm_per_px=0.075, aspect=1, cut=False):
    radiograph = Radiograph(np.zeros((1, 1)), aspect, StatedScale(**tags or {}))
    unit = SavedScale(id="1", manufacturer="Acme", **saved) if saved else None
    return choose_scale(Options(**asked or {}), radiograph, unit, anatomical_scale(anatomy_mm_per_px, cut))


def holds(scale, mm_per_px):
    below, above = scale.errors
    return scale.mm_per_px * (1 - below) <= mm_per_px <= scale.mm_per_px * (1 + above)


def codes(scale):
    return [warning.code for warning in scale.warnings]


@pytest.mark.parametrize(("asked", "tags", "saved", "mm_per_px", "source"), CASES.values(), ids=CASES)
def test_scale_and_source(asked, tags, saved, mm_per_px, source):
    scale = choose(asked, tags, saved)
    assert (scale.mm_per_px, scale.source) == (pytest.approx(mm_per_px), source)


AMBIGUOUS = {
    "lone pixel spacing": {"pixel_spacing_mm": 0.1},
    "factor of 1": IMAGER | {"magnification": 1},
    "resized by an odd factor": FULL | {"imager_spacing_mm": 0.07, "pixel_spacing_mm": 0.1},
    "calibrated, but not corrected": FULL | {"pixel_spacing_mm": 0.1, "calibrated": True},
}


@pytest.mark.parametrize("tags", AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_an_ambiguous_header_gives_an_estimate_that_holds_both_readings(tags):
    scale = choose(tags=tags, anatomy_mm_per_px=0.085)
    assert scale.public().estimated
    assert holds(scale, 0.1)
    assert holds(scale, 0.1 / 1.3)


def test_a_detector_spacing_alone_is_within_five_percent():
    assert choose(tags=IMAGER).errors == pytest.approx((0.05, 0.05))


@pytest.mark.parametrize(
    ("resized_by", "clue"),
    [(0.7, {}), (1.3, {}), (0.8, {"derived": True}), (0.5, {"derived": True}), (0.95, {"resized": True})],
)
def test_the_stale_tags_of_a_resized_export_are_doubted(resized_by, clue):
    true_mm_per_px = 0.1 / 1.3 / resized_by
    scale = choose(tags=FULL | clue, anatomy_mm_per_px=true_mm_per_px)
    assert scale.public().estimated
    assert holds(scale, true_mm_per_px)
    assert codes(scale) in (["scale_doubtful"], ["scale_ignored"])


def test_a_jaw_that_is_cut_off_casts_no_doubt_on_the_tags():
    assert choose(tags=FULL, anatomy_mm_per_px=0.11, cut=True).source == "dicom"


@pytest.mark.parametrize("mm_per_px", [0.03, 0.15, 0.2646])
def test_an_absurd_scale_is_reported_not_used(mm_per_px):
    with pytest.raises(Refusal, match="times the usual size") as refusal:
        choose({"mm_per_px": mm_per_px})
    assert refusal.value.code == "implausible_scale"


def test_a_magnification_that_cannot_be_used_is_named():
    assert codes(choose({"magnification": 1.3})) == ["scale_ignored"]
    assert codes(choose({"magnification": 1.3}, saved={"mm_per_px": 0.07})) == ["scale_ignored"]
    assert codes(choose({"magnification": 1.3}, IMAGER)) == []


def test_a_scale_names_the_unit_only_if_it_used_it():
    assert choose(tags=IMAGER, saved=UNIT).unit.name == "Acme"
    assert choose(tags=FULL, saved=UNIT).unit is None


def test_a_short_or_horizontal_mark_is_less_sure():
    upright, short, level = (
        choose({"known_length": mark}) for mark in ("0,0,0,200,15", "0,0,0,40,3", "0,0,200,0,15")
    )
    assert upright.errors[0] < 0.025 < short.errors[0] < 0.05 < level.errors[0]
    assert choose({"known_length": "0,0,100,0,15"}, aspect=2).mm_per_px == pytest.approx(0.075)
    with pytest.raises(Refusal, match="too close"):
        choose({"known_length": "0,0,0,10,0.75"})
