import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mandiscan.panoramic import paper
from mandiscan.panoramic.frame import content_box
from mandiscan.panoramic.strip import Baseline, straighten
from mandiscan.panoramic.trace import trace

ROWS = np.arange(60)[:, None]


def ridge(line, strength=1.0):
    return strength * np.exp(-0.5 * (ROWS - line) ** 2)


def test_a_sloping_line_is_traced_to_a_fraction_of_a_row():
    line = np.linspace(20.3, 27.8, 50)
    assert trace(-0.5 * (ROWS - line) ** 2, 0.7)[3:-3] == pytest.approx(line[3:-3], abs=0.05)


def test_the_trace_crosses_a_gap_and_ignores_a_brighter_fragment():
    scores = ridge(np.full(50, 20.0), 6)
    scores[:, 20:26] = ridge(np.full(6, 45.0), 10)
    assert trace(scores, 0.7) == pytest.approx(20, abs=0.1)


@given(st.floats(-0.7, 0.7), st.floats(-5e-4, 5e-4), st.sampled_from([1, -1]), st.floats(-40, 40))
def test_a_baseline_lies_on_its_points_with_normals_that_point_up(slope, bend, direction, off_px):
    x = np.linspace(-150, 150, 61)[::direction]
    points = np.c_[500 + x, 400 + slope * x + bend * x**2]
    baseline = Baseline.fit(points, np.array([500, 400 + off_px]))
    along = np.linspace(-80, 80, 9)
    on, above = baseline.point(along, 0 * along), baseline.point(along, 0 * along + 10)
    assert on[:, 1] == pytest.approx(400 + slope * (on[:, 0] - 500) + bend * (on[:, 0] - 500) ** 2, abs=0.5)
    assert np.linalg.norm(above - on, axis=1) == pytest.approx(10)
    assert (above[:, 1] < on[:, 1]).all()


@pytest.mark.parametrize("step_px", [1, 3])
def test_a_slanted_band_keeps_its_true_width_when_straightened(step_px):
    y, x = np.mgrid[:400, :400]
    depth = ((200 - y) + 0.5 * (x - 200)) / np.hypot(1, 0.5)
    band = np.clip(depth + 0.5, 0, 1) * np.clip(30.5 - depth, 0, 1)
    baseline = Baseline(np.array([200.0, 200]), np.array([1, 0.5]) / np.hypot(1, 0.5), 0)
    strip = straighten(band, baseline, np.arange(-60.0, 60, 2), np.arange(-21.0, 60, step_px))
    assert strip.sum(0) * step_px == pytest.approx(30, abs=0.1)


def test_the_disc_envelope_bridges_a_pinhole():
    radii = np.full(41, 10.0)
    radii[20] = 0
    lower, upper = paper.disc_envelope(np.full(41, 30.0), radii)
    assert upper - lower == pytest.approx(20, abs=0.11)


def test_the_papers_steps_find_a_bright_band():
    depths_mm = np.tile(paper.DEPTHS_MM[:, None], len(paper.ALONG_MM))
    region = np.select([depths_mm < 0, depths_mm < 3], [0.1, 1.0], 0.6) + np.random.default_rng(0).normal(
        0, 0.03, depths_mm.shape
    )
    lower_mm, upper_mm = paper.paper_margins(region.astype(np.float32))
    assert (np.median(lower_mm), np.median(upper_mm)) == pytest.approx((0, 3), abs=0.4)


@pytest.mark.parametrize("grey", [0, 255])
def test_a_frame_is_peeled_off_with_its_lettering(grey):
    framed = np.pad(
        np.random.default_rng(0).integers(60, 200, (300, 600), np.uint8), (30, 50), constant_values=grey
    )
    framed[-30:-15, 100:450] = 255 - grey
    assert content_box(framed) == (30, 30, 630, 330)
