"""The paper's steps, each on a geometry whose answer is known."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mandiscan.cbct.features.statistics import in_grey_values, line_statistics
from mandiscan.cbct.grid import Grid
from mandiscan.cbct.mandible.band import trace_band
from mandiscan.cbct.mandible.centreline import find_centreline
from mandiscan.cbct.mandible.lines import MIDDLE, flatten, perpendicular_lines
from mandiscan.cbct.mandible.segmentation import Levels, fill_bone, find_levels
from mandiscan.reading.images import Volume

MM_PER_PX = 0.5


def arch_slice(degrees=0, depth_mm=55):
    """A parabolic arch, 11 mm wide with 2.5 mm plates, and its true centreline in mm."""
    x = np.linspace(-40, 40, 400)
    turn = np.radians(degrees)
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    curve = np.c_[x, depth_mm * ((x / 40) ** 2 - 0.5)] @ rotation + 75
    far = np.ones((300, 300), np.uint8)
    cv2.polylines(far, [np.rint(curve / MM_PER_PX).astype(np.int32)], False, 0)
    distance_mm = cv2.distanceTransform(far, cv2.DIST_L2, 0) * MM_PER_PX
    return np.select([distance_mm < 3, distance_mm < 5.5], [0.2, 1.0]).astype(np.float32), curve


@given(degrees=st.integers(-180, 180), depth_mm=st.integers(25, 80))
def test_centreline_follows_a_steep_or_rotated_arch(degrees, depth_mm):
    density, curve = arch_slice(degrees, depth_mm)
    found = find_centreline(density > 0, MM_PER_PX)
    errors_mm = np.linalg.norm(found[:, None] - curve, axis=-1)
    assert np.percentile(errors_mm.min(axis=1), 95) < 1.2
    assert errors_mm.min(axis=0).max() < 3  # and it reaches both ends


@pytest.mark.parametrize("degrees", [0, 40, -70])
def test_flattening_straightens_the_plates_and_finds_the_chin(degrees):
    density, curve = arch_slice(degrees)
    band = trace_band(density, density > 0.5, MM_PER_PX)
    assert band.is_corticated
    assert np.median(band.arch.width_mm) == pytest.approx(11, abs=0.6)
    assert band.arch.density[5:-5, MIDDLE] == pytest.approx(0.2)
    assert np.linalg.norm(band.centreline[band.chin()] - curve[200]) < 2.5
    assert np.linalg.norm(band.centreline[0] - curve[0]) < 4  # the patient's right comes first


def test_an_arch_that_opens_forward_is_no_chin():
    density, _ = arch_slice(180)
    assert trace_band(density, density > 0.5, MM_PER_PX).chin() is None


def test_a_ring_is_no_band():
    ring = cv2.circle(np.zeros((300, 300), np.float32), (150, 150), 110, 1, 16)
    band = trace_band(ring, ring > 0, MM_PER_PX)
    assert not (band.is_corticated and band.chin())


def test_a_breach_is_closed_over_and_the_mouth_is_not():
    density, curve = arch_slice()
    breached = cv2.circle(density.copy(), np.rint(curve[80] / MM_PER_PX - (8, 0)).astype(int), 8, 0, -1)
    filled = fill_bone(breached > 0.5, MM_PER_PX)
    assert flatten(filled, curve[None], MM_PER_PX).min() == 1
    assert not filled[150, 150]


def test_lines_are_perpendicular_and_run_toward_the_cheek():
    _, curve = arch_slice()
    lines = perpendicular_lines(curve)
    across = lines[:, -1] - lines[:, 0]
    assert (across * np.gradient(curve, axis=0)).sum(axis=1) == pytest.approx(0, abs=1e-6)
    assert across[200] == pytest.approx((0, -24), abs=0.2)


@pytest.mark.parametrize("margin_px", [0, 400])
def test_levels_ignore_air_and_padding(margin_px):
    grey = np.pad(arch_slice()[0] * 1500 + 40, margin_px, constant_values=-1000)
    levels = find_levels(np.pad(grey, margin_px // 4, constant_values=-3000), MM_PER_PX)
    assert (levels.soft, levels.cortex) == pytest.approx((40, 1540))


@given(seed=st.integers(0, 1000), count=st.integers(5, 40))
def test_statistics_are_the_textbook_ones(seed, count):
    values = np.random.default_rng(seed).uniform(0.1, 1.2, (1, 49)).astype(np.float32)
    found = line_statistics(values, np.arange(49)[None] < count)
    found |= in_grey_values(found, Levels(100, 600))
    for prefix, line in (("", values[0, :count]), ("raw_", values[0, :count] * 500 + 100)):
        expected = {
            "mean": line.mean(),
            "variance": line.var(),
            "skewness": stats.skew(line),
            "kurtosis": stats.kurtosis(line, fisher=False),
            "standard_error": stats.sem(line, ddof=0),
            "median": np.median(line),
            "coefficient_of_variation": stats.variation(line),
        }
        assert {name: found[prefix + name][0] for name in expected} == pytest.approx(expected, 1e-3, 1e-3)


def test_the_mode_is_where_samples_lie_thickest():
    values = np.array([[0.0, 0.3, 0.5, 0.88, 0.9, 0.92, 0.1, 0.1, 0.1, 0.1]], np.float32)
    assert line_statistics(values, np.arange(10)[None] < 6)["mode"] == pytest.approx(0.9)


@given(st.floats(0.075, 1), st.floats(0.075, 1), st.floats(0.075, 1))
def test_a_spot_keeps_its_place_through_resampling(slice_mm, row_mm, column_mm):
    spacing_mm = np.array([slice_mm, row_mm, column_mm])
    rows, columns = np.ogrid[: 20 / row_mm, : 20 / column_mm]
    spot = 1000 * np.exp(-((rows * row_mm - 9) ** 2 + (columns * column_mm - 12) ** 2) / 4)
    matrix = np.eye(4)
    matrix[:3, :3] = np.eye(3)[::-1] * spacing_mm
    volume = Volume(np.stack([spot.astype(np.int16)] * 14), tuple(spacing_mm), matrix)
    grid = Grid.over(volume, 0.5, 1, np.array([[3, 2], [99, 99]]))
    moments = cv2.moments(grid.slab(0))
    centre_mm = np.array([moments["m10"], moments["m01"]]) / moments["m00"] * 0.5
    assert grid.to_patient_mm(0, centre_mm)[:2] == pytest.approx((12, 9), abs=0.15)
