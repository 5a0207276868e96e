import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mandiscan.classifiers.catalogue import find_model
from mandiscan.judging.edited import renumbered, with_edits
from mandiscan.schemas.edits import Edits
from mandiscan.schemas.errors import Refusal
from tests.support.subjects import PATIENT, panoramic_result, scan_result

# The made-up result has 0.1 mm pixels, and only a right side, of 2.41 mm.


def edited(model=None, found=(), **edits):
    return with_edits(panoramic_result().model_copy(update=dict(found)), Edits(**edits), PATIENT, model)


def arc(radius_px, points, turn=0.0, reach=0.25):
    """Part of a circle whose lowest point is near (700, 1000) at a radius of 400."""
    angles = turn + np.linspace(-reach, reach, points)
    return np.c_[700 + radius_px * np.sin(angles), 600 + radius_px * np.cos(angles)].tolist()


@given(
    st.floats(1, 7),
    st.floats(-0.7, 0.7),
    st.integers(12, 200),
    st.integers(12, 200),
    st.sampled_from([1, -1]),
)
def test_margins_give_the_width_across_the_cortex_however_they_are_sampled(mm, turn, lower, upper, step):
    margins = {"lower": arc(400, lower, turn)[::step], "upper": arc(400 - 10 * mm, upper, turn + 0.1)}
    assert edited(margins_right=margins).mcw.mm == pytest.approx(mm, abs=0.02)


def test_a_short_mended_stretch_counts():
    upper = [[600, 980], [759, 980], [761, 950], [800, 950]]
    result = edited(margins_right={"lower": [[600, 1000], [800, 1000]], "upper": upper})
    assert result.mcw.mm == pytest.approx(0.8 * 2 + 0.2 * 5, abs=0.03)


def test_a_caliper_on_oblong_pixels():
    assert edited(found={"pixel_aspect": 2}, caliper_right=[[700, 960], [715, 1000]]).mcw.mm == 5


def test_two_sides_measured_by_hand_settle_unequal_widths():
    thick, thin = [[1600, 1000], [1600, 950]], [[700, 1000], [700, 976]]
    assert edited(caliper_left=thick).diagnosis.label == "inconclusive"
    assert edited(caliper_left=thick, caliper_right=thin).diagnosis.label == "intermediate"


def test_a_model_does_not_judge_calipers_which_give_no_moments():
    result = edited(find_model("panoramic", "hac-svm-simulated"), caliper_right=[[700, 1000], [700, 975]])
    assert (result.diagnosis.model.name, result.diagnosis.refer) == ("cutoffs", True)
    assert not [each for each in result.measurements if each.code.startswith("widths_")]


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ({"dropped_side": "right"}, "No side is left"),
        ({"caliper_right": [[700, 1000], [700, 1000]]}, "0.0 mm wide"),
        ({"caliper_right": [[700, 1000], [700, 700]]}, "30.0 mm wide"),
        ({"caliper_right": [[700, 1130], [700, 1100]]}, "outside the picture"),
        ({"caliper_left": [[700, 1000], [700, 970]]}, "other side of the jaw"),
        ({"margins_right": {"lower": arc(370, 9), "upper": arc(400, 9)}}, "must stay above"),
        ({"margins_right": {"lower": arc(400, 9), "upper": arc(370, 9, 0.6)}}, "must face each other"),
        ({"margins_right": {"lower": [[700, 1000]] * 2, "upper": arc(370, 9)}}, "must face each other"),
        ({"margins_right": {"upper": arc(370, 9)}}, "Draw both"),
    ],
)
def test_an_edit_that_cannot_be_is_refused_with_its_cause(edits, cause):
    with pytest.raises(Refusal, match=cause):
        edited(**edits)


def test_a_dismissal_follows_its_region_when_a_scan_is_measured_again():
    before, now = scan_result(1), scan_result(3)
    now.regions[0].centre_mm = (-18, -31, 12)
    now.regions[2].length_mm = 20
    assert renumbered(Edits(dismissed_regions=[1]), before, now).dismissed_regions == [2]
