"""The centreline of the jaw as seen from above: the ridge of its distance transform, smoothed by cubics."""

import cv2
import numpy as np
from scipy.interpolate import BSpline

from mandiscan.cbct.block import Array

LINE_STEP_MM = 1.0
KNOT_SPACING_MM = 12  # close enough to follow the chin and the turn into the ramus, too far for one tooth
FEWEST_POINTS = 12
RIDGE_SLOPE = 0.55  # the distance transform's gradient is 1 off its ridge, and 0 on it
STIFFNESS = 0.004  # of the spline; tuned on 35 mandible masks


def ridge_points(mask: Array, mm_per_px: float) -> tuple[Array, Array]:
    """The paper's skeleton, where the distance transform's gradient drops: [x, y] and depths, in mm."""
    padded = np.pad(mask, 1).view(np.uint8)
    depth = cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1] * mm_per_px
    slopes = (cv2.Sobel(depth, -1, dx, 1 - dx, scale=1 / 8 / mm_per_px) for dx in (0, 1))
    ridge = (cv2.magnitude(*slopes) < RIDGE_SLOPE) & (depth > max(1, mm_per_px))
    rows, columns = np.nonzero(ridge)
    return np.c_[columns, rows] * mm_per_px, depth[ridge]


def fit_cubic(points: Array) -> Array:
    """The paper's cubic y(x), in the frame where it fits best, as a dense polyline."""
    angles = np.radians(np.arange(-90, 90, 10))
    along, across = np.c_[np.cos(angles), np.sin(angles)], np.c_[-np.sin(angles), np.cos(angles)]
    middle = points.mean(axis=0)
    x, y = along @ (points - middle).T / 50, across @ (points - middle).T
    powers = np.stack([np.ones_like(x), x, x * x, x * x * x], axis=-1)
    normal = powers.mT @ powers + 1e-6 * np.eye(4)
    coefficients = np.linalg.solve(normal, powers.mT @ y[..., None])
    best = np.argmin((((powers @ coefficients)[..., 0] - y) ** 2).sum(axis=1))
    dense = np.linspace(x[best].min() - 0.2, x[best].max() + 0.2, 200)
    height = np.polyval(coefficients[best, ::-1, 0], dense)
    return middle + 50 * dense[:, None] * along[best] + height[:, None] * across[best]  # type: ignore[no-any-return]


def tangents(curve: Array) -> Array:
    steps = np.gradient(curve, axis=0)
    return steps / (np.hypot(*steps.T)[:, None] + 1e-9)  # type: ignore[no-any-return]


def _lengths(curve: Array) -> Array:
    return np.r_[0, np.cumsum(np.hypot(*np.diff(curve, axis=0).T))]  # type: ignore[no-any-return]


def at_lengths(curve: Array, lengths_mm: Array) -> Array:
    """The points at these distances along a curve, which runs on straight past its ends."""
    known = _lengths(curve)
    first, last = tangents(curve)[[0, -1]]
    known, curve = (
        np.r_[-500, known, known[-1] + 500],
        np.r_[[curve[0] - 500 * first], curve, [curve[-1] + 500 * last]],
    )
    return np.stack([np.interp(lengths_mm, known, axis) for axis in curve.T], axis=-1)


def project(points: Array, curve: Array) -> Array:
    """How far along the curve each point lies."""
    nearest = ((curve**2).sum(axis=1) - 2 * points @ curve.T).argmin(axis=1)
    return _lengths(curve)[nearest] + ((points - curve[nearest]) * tangents(curve)[nearest]).sum(axis=1)  # type: ignore[no-any-return]


def _refine(points: Array, weights: Array, curve: Array) -> Array:
    """A cubic spline through the points, in their order along `curve`, with its bending held down."""
    place = project(points, curve)
    start, stop = place.min(), place.max() + 1e-6
    spans = max(1, round((stop - start) / KNOT_SPACING_MM))
    knots = start + (stop - start) / spans * np.arange(-3, spans + 4)
    basis = BSpline(knots, np.eye(spans + 3), 3)
    design = basis(place)
    bending = np.diff(np.eye(spans + 3), 2, axis=0)
    weighted = design.T * weights / weights.sum() * spans
    controls = np.linalg.solve(weighted @ design + STIFFNESS * bending.T @ bending, weighted @ points)
    return basis(np.linspace(start, stop, 12 * spans + 1)) @ controls  # type: ignore[no-any-return]


def find_centreline(mask: Array, mm_per_px: float) -> Array | None:
    """Points [x, y] in mm, `LINE_STEP_MM` apart, or None if the bone is no band.

    One cubic leaves the bone where an arch is steep or narrow, so it only puts the ridge in order.
    """
    points, depths = ridge_points(mask, mm_per_px)
    if len(points) < FEWEST_POINTS:
        return None
    curve = fit_cubic(points)
    for _ in range(2):
        curve = _refine(points, depths**2, curve)
    length_mm = _lengths(curve)[-1]
    return at_lengths(curve, np.arange(0, length_mm, LINE_STEP_MM)) if 10 < length_mm < 300 else None
