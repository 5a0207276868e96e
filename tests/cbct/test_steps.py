"""The paper's steps, each on a geometry whose answer is known."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from scipy.spatial.transform import Rotation

from mandiscan.cbct.block import Block, scaling, transform
from mandiscan.cbct.features.statistics import line_statistics
from mandiscan.cbct.mandible.centreline import find_centreline
from mandiscan.cbct.mandible.flatten import ARCH_MM, OFFSETS_MM, flatten_arch, trace_arch
from mandiscan.cbct.mandible.segment import Mandible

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


def flattened_wall(degrees=(0, 0, 0), padding=None):
    """The arch as a wall 30 mm high, with its chin at the origin, turned in the scanner."""
    density, curve = arch_slice()
    wall = np.pad(np.stack([density] * 30), ((8, 20), (0, 0), (0, 0)))
    frame = np.eye(4)
    frame[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    to_jaw = scaling((1, MM_PER_PX, MM_PER_PX), (-8, 6 - curve[200, 1], -75))[[2, 1, 0, 3]]
    grey = wall * 1500 + 40
    if padding is not None:
        grey[:, :, :90] = padding
    mandible = Mandible(Block(wall > 0, frame @ to_jaw).binned(2), frame, 0)
    return flatten_arch(Block(grey, frame @ to_jaw), mandible, trace_arch(mandible))


@pytest.mark.parametrize("degrees", [(0, 0, 0), (20, -15, 40)])
def test_flattening_straightens_the_plates_at_any_tilt(degrees):
    flat = flattened_wall(degrees)
    lines = flat.density[8:30, np.abs(ARCH_MM) < 55]
    assert (flat.levels.soft, flat.levels.cortex) == pytest.approx((40, 1540))
    assert lines[..., np.abs(OFFSETS_MM) < 1.5] == pytest.approx(0.2, abs=0.01)
    assert (lines[..., np.abs(np.abs(OFFSETS_MM) - 4.25) < 0.1] > 0.6).mean() > 0.97


def test_lines_run_from_the_patients_right_and_toward_the_cheek():
    arch = flattened_wall().arch
    middle = len(ARCH_MM) // 2
    assert arch.has_chin
    assert arch.points_mm[0, 0] < -30
    assert arch.points_mm[middle, :2] == pytest.approx((0, 6), abs=1)
    assert arch.buccal[middle] == pytest.approx((0, -1, 0), abs=0.05)
    assert (arch.buccal * np.gradient(arch.points_mm, axis=0)).sum(axis=1) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("padding", [-3000, 0])
def test_padding_is_out_of_view_and_sways_no_level(padding):
    flat = flattened_wall(padding=padding)
    assert (flat.levels.soft, flat.levels.cortex) == pytest.approx((40, 1540))
    assert np.isnan(flat.density[20, ARCH_MM == -58, 24:40]).all()
    assert np.isfinite(flat.density[20, ARCH_MM == 58]).all()


@given(seed=st.integers(0, 1000), count=st.integers(5, 40))
def test_statistics_are_the_textbook_ones(seed, count):
    values = np.random.default_rng(seed).uniform(0.1, 1.2, (1, 49)).astype(np.float32)
    found = line_statistics(values, np.arange(49)[None] < count)
    line = values[0, :count]
    expected = {
        "mean": line.mean(),
        "variance": line.var(),
        "skewness": stats.skew(line),
        "kurtosis": stats.kurtosis(line, fisher=False),
        "standard_error": stats.sem(line, ddof=0),
        "median": np.median(line),
        "coefficient_of_variation": stats.variation(line),
    }
    assert {name: found[name][0] for name in expected} == pytest.approx(expected, 1e-3, 1e-3)


def test_the_mode_is_where_samples_lie_thickest():
    values = np.array([[0.0, 0.3, 0.5, 0.88, 0.9, 0.92, 0.1, 0.1, 0.1, 0.1]], np.float32)
    assert line_statistics(values, np.arange(10)[None] < 6)["mode"] == pytest.approx(0.9)


@given(st.floats(0.075, 1), st.floats(0.075, 1), st.floats(0.075, 1))
def test_a_spot_keeps_its_place_through_resampling(slice_mm, row_mm, column_mm):
    spacing_mm = np.array([slice_mm, row_mm, column_mm])
    rows, columns = np.ogrid[: 20 / row_mm, : 20 / column_mm]
    spot = 1000 * np.exp(-((rows * row_mm - 9) ** 2 + (columns * column_mm - 12) ** 2) / 4)
    scan = Block(np.stack([spot.astype(np.int16)] * 14), scaling(spacing_mm)[[2, 1, 0, 3]])
    binned = scan.around(np.array([(3, 2, 0), (99, 99, 99)]), 0).binned(0.5)
    centre = ndimage.center_of_mass(binned.voxels)
    assert transform(binned.to_patient_mm, centre)[:2] == pytest.approx((12, 9), abs=0.15)
