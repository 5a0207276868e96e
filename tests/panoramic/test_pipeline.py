import cv2
import numpy as np
import pytest

from benchmarks.panoramic_changes import HARMLESS
from mandiscan import Refusal
from mandiscan.panoramic.verdict import panoramic_verdict
from mandiscan.schemas.header import Patient
from tests.support.panoramics import measure, phantom, warning_codes


@pytest.mark.parametrize(("seed", "width_mm"), list(enumerate(np.arange(1.5, 6.1, 0.5), start=100)))
def test_a_phantom_is_measured_within_a_seventh_of_a_millimetre(seed, width_mm):
    result = measure(phantom(width_mm, seed=seed).pixels)
    assert [result.sides.right.mcw_mm, result.sides.left.mcw_mm] == pytest.approx([width_mm] * 2, abs=0.15)
    assert result.mcw.interval_mm[0] < width_mm < result.mcw.interval_mm[1]
    assert result.features.mean == result.mcw.mm


def test_the_margins_lie_on_the_jaw_and_right_is_on_the_left():
    result = measure(phantom().pixels)
    assert result.sides.right.site[0] < result.size_px[0] / 2 < result.sides.left.site[0]
    outline = phantom().outline_px.astype(np.float32)
    for side in result.sides.measured().values():
        assert max(abs(cv2.pointPolygonTest(outline, point, True)) for point in side.lower_margin) < 3
        widths_px = np.linalg.norm(np.subtract(side.upper_margin, side.lower_margin), axis=1)
        assert widths_px * 0.08 == pytest.approx(side.widths_mm, abs=0.01)
        assert np.linalg.norm(
            np.subtract(side.lower_margin[0], side.lower_margin[-1])
        ) * 0.08 == pytest.approx(20, 0.03)
        assert sum(side.kept) == side.hac.kept


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_change_keeps_the_width(name):
    change, pixel_growth = HARMLESS[name]
    changed = measure(change(phantom().pixels), mm_per_px=0.08 * pixel_growth)
    assert changed.mcw.mm == pytest.approx(measure(phantom().pixels).mcw.mm, abs=0.1)


def test_a_negative_gives_the_same_width_and_says_so():
    result = measure(255 - phantom().pixels)
    assert result.mcw.mm == pytest.approx(measure(phantom().pixels).mcw.mm, abs=0.05)
    assert "image_inverted" in warning_codes(result)


def test_oblong_pixels_give_the_same_width_at_the_uploads_own_points():
    square = measure(phantom().pixels)
    oblong = measure(
        cv2.resize(phantom().pixels, None, fx=0.5, fy=1, interpolation=cv2.INTER_AREA), pixel_aspect=2
    )
    assert oblong.mcw.mm == pytest.approx(square.mcw.mm, abs=0.1)
    assert oblong.sides.left.site == pytest.approx(np.divide(square.sides.left.site, (2, 1)), abs=6)


@pytest.mark.parametrize("seed", range(3))
def test_the_hyoid_across_the_cortex_gives_no_wrong_width(seed):
    result = measure(phantom(2.5, seed=seed, hyoid_over_cortex=True).pixels)
    assert all(abs(side.mcw_mm - 2.5) <= 0.4 for side in result.sides.measured().values())


@pytest.mark.parametrize(
    ("compact_mm", "eroded_mm", "grade", "label"),
    [
        (3.5, 1, "C2", "intermediate"),
        (3.5, 3, "C3", "low_bmd_suspected"),
    ],
)
def test_eroded_layers_are_graded_and_are_not_cortex(compact_mm, eroded_mm, grade, label):
    result = measure(phantom(compact_mm, seed=5, eroded_mm=eroded_mm).pixels)
    assert result.mcw.mm == pytest.approx(compact_mm, abs=0.4)
    assert (result.mci.grade, result.diagnosis.label) == (grade, label)
    assert result.mci.score == max(side.mci.score for side in result.sides.measured().values())
    assert {each.code: each.value for each in result.measurements}["mci"] == grade
    assert "cortex_eroded" in warning_codes(result)


def test_an_even_cortex_is_graded_behind_the_site_whatever_the_scale():
    result = measure(phantom().pixels)
    assert (result.mci.grade, result.mixed_dentition) == ("C1", False)
    assert measure(phantom().pixels, mm_per_px=None).mci == result.mci
    right, left = result.sides.right, result.sides.left
    assert np.mean(right.graded_outline, axis=0)[0] < right.site[0] - 5 / 0.08
    assert np.mean(left.graded_outline, axis=0)[0] > left.site[0] + 5 / 0.08


@pytest.mark.parametrize(
    ("width_mm", "label"), [(1.8, "low_bmd_suspected"), (3, "inconclusive"), (6, "no_thinning")]
)
def test_with_no_scale_only_a_width_far_from_the_limit_decides(width_mm, label):
    result = measure(phantom(width_mm, size=0.92, toothless=True).pixels, mm_per_px=None)
    assert (result.scale.source, result.diagnosis.label) == ("anatomy", label)
    assert result.mcw.interval_mm[0] < width_mm < result.mcw.interval_mm[1]


def test_a_region_replaces_the_automatic_site():
    x, y = map(int, measure(phantom().pixels).sides.right.site)
    side = measure(phantom().pixels, roi_right=f"{x - 200},{y - 200},200,300").sides.right
    assert x - 200 <= side.lower_margin[0][0] < side.lower_margin[-1][0] <= x
    assert side.mcw_mm == pytest.approx(3.6, abs=0.15)


def test_a_moved_site_snaps_to_the_border():
    x, y = map(int, measure(phantom().pixels).sides.left.site)
    assert measure(phantom().pixels, site_left=(x + 120, y - 20)).sides.left.site[0] == pytest.approx(
        x + 120, abs=12
    )


@pytest.mark.parametrize("roi", ["850,100,300,300", "1800,1100,300,300", "900,1200,0,0", "9000,9000,300,300"])
def test_a_misplaced_region_drops_its_side(roi):
    result = measure(phantom().pixels, roi_right=roi)
    assert result.sides.right is None
    assert "one_side_only" in warning_codes(result)


def test_the_papers_method_measures_but_gives_no_verdict():
    result = measure(phantom(2.0).pixels, method="paper")
    assert result.sides.right.upper_margin != measure(phantom(2.0).pixels).sides.right.upper_margin
    assert (result.method, result.diagnosis.label, result.diagnosis.refer) == ("paper", "inconclusive", False)


def black_below(pixels, row):
    return np.pad(pixels[:row], ((0, len(pixels) - row), (0, 0)))


UNFIT = {
    "blank": (np.zeros_like, "not_panoramic"),
    "one pixel": (lambda p: p[:1, :1], "not_panoramic"),
    "noise": (lambda p: np.random.default_rng(0).integers(0, 256, p.shape, np.uint8), "not_panoramic"),
    "a few teeth": (lambda p: p[500:1100, 700:1400], "not_panoramic"),
    "upside down": (lambda p: p[::-1, ::-1], "image_turned"),
    "turned left": (np.rot90, "image_turned"),
    "turned right": (lambda p: np.rot90(p, -1), "image_turned"),
    "squashed": (lambda p: cv2.resize(p, (1400, 1400)), "image_distorted"),
    "flattened": (lambda p: cv2.resize(p, (2900, 700)), "image_distorted"),
    "small": (lambda p: cv2.resize(p, (725, 350), interpolation=cv2.INTER_AREA), "image_too_small"),
    "cut above the border": (lambda p: p[:1120], "border_not_visible"),
    "blacked out above the border": (lambda p: black_below(p, 1120), "border_not_visible"),
}


@pytest.mark.parametrize(("spoil", "code"), UNFIT.values(), ids=UNFIT)
def test_an_unfit_picture_is_refused_with_its_cause(spoil, code):
    with pytest.raises(Refusal) as refusal:
        measure(np.ascontiguousarray(spoil(phantom().pixels)), mm_per_px=None)
    assert refusal.value.code == code


def with_plate(pixels, side):
    pixels, border = pixels.copy(), np.array(side.lower_margin)
    line = np.polyfit(*border.T, 1)
    for x in np.arange(border[0, 0] - 100, border[-1, 0] + 100, 70):
        centre = (int(x), int(np.polyval(line, x) - 50))
        cv2.circle(pixels, centre, 28, 250, 24, cv2.LINE_AA)
    return pixels


def test_a_plate_over_the_cortex_drops_its_side():
    result = measure(with_plate(phantom().pixels, measure(phantom().pixels).sides.left))
    assert result.sides.left is None
    assert result.mcw.mm == pytest.approx(3.6, abs=0.15)


@pytest.mark.parametrize("depth", [0.4, 0.6, 0.8])
def test_a_burnt_out_border_gives_no_wrong_width(depth):
    pixels = phantom().pixels
    right = measure(pixels).sides.right
    x, y = np.int32(np.add(right.lower_margin, depth * np.subtract(right.upper_margin, right.lower_margin))).T
    burnt = pixels.copy()
    burnt[:, :1400] = np.maximum(pixels[:, :1400], np.median(pixels[y, x]))
    assert measure(burnt).sides.right is None


def test_the_hyoid_under_a_thick_cortex_is_not_taken_for_a_burnt_out_ground():
    result = measure(phantom(np.linspace(1.5, 5.5, 30)[22], seed=22, hyoid_over_cortex=True).pixels)
    assert len(result.sides.measured()) == 2


def test_part_of_one_side_refers_only_if_the_caller_chose_it():
    findings = measure(phantom(2.0).pixels)
    findings.sides.left = None
    assert panoramic_verdict(findings, Patient(age=67), None).refer
    del findings.sides.right.widths_mm[60:]
    assert panoramic_verdict(findings, Patient(age=67), None).label == "inconclusive"
    findings.sides.right.placed_by_hand = True
    assert panoramic_verdict(findings, Patient(age=67), None).refer


def test_a_jaw_cut_at_the_sides_keeps_its_sites_and_admits_a_doubtful_scale():
    whole, cut = measure(phantom().pixels), measure(phantom().pixels[:, 450:-450])
    assert "jaw_cut_at_the_sides" in warning_codes(cut)
    assert cut.sides.right.site[0] + 450 == pytest.approx(whole.sides.right.site[0], abs=3 / 0.08)
    assert measure(phantom().pixels[:, 450:-450], mm_per_px=None).mcw.interval_mm[0] < 3.6
