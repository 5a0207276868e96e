"""Straighten the jaw's border: resample the picture along a curve and its normals."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from mandiscan.panoramic.networks import Array

# The margin network's view, in mm of a jaw of average size. Rows run upward into the bone. They reach
# far enough to hold the border when the outline is 4 mm off, and the thickest cortex above it.
STEP_MM = (0.1, 0.22)
DEPTHS_MM = (np.arange(192) - 70) * STEP_MM[0]
ALONG_MM = (np.arange(128) - 63.5) * STEP_MM[1]


@dataclass(frozen=True)
class Baseline:
    """A parabola along the lower border, in pixels: depth = bend x along², from `origin`."""

    origin: Array  # (2,) x, y
    tangent: Array  # (2,) unit vector, toward the chin
    bend: float

    @property
    def inward(self) -> Array:
        x, y = self.tangent
        return np.array([y, -x] if x > 0 else [-y, x])

    @classmethod
    def fit(cls, points: Array, near: Array, weights: Array | None = None) -> Self:
        """The second-order fit to (n, 2) points that run toward the chin, with its origin opposite `near`."""
        chord = points[-1] - points[0]
        frame = cls(near, chord / np.hypot(*chord), 0)
        along, depth = (points - near) @ frame.tangent, (points - near) @ frame.inward
        bend, slope, offset = np.polyfit(along, depth, 2, w=weights)
        foot = -offset * slope / (1 + slope**2)
        origin = near + foot * frame.tangent + np.polyval((bend, slope, offset), foot) * frame.inward
        tangent = frame.tangent + (slope + 2 * bend * foot) * frame.inward
        return cls(origin, tangent / np.hypot(*tangent), bend)

    def point(self, along_px: Array, depth_px: Array) -> Array:
        """The points (..., 2) at a depth along the normals. The arguments broadcast."""
        along = along_px[..., None]
        slope = 2 * self.bend * along
        normal = (self.inward - slope * self.tangent) / np.hypot(1, slope)
        foot = self.origin + along * self.tangent + self.bend * along**2 * self.inward
        points: Array = foot + depth_px[..., None] * normal
        return points


def straighten(pixels: Array, baseline: Baseline, along_px: Array, depths_px: Array) -> Array:
    """(depths, along) float32, averaged over each sample's share of the picture. Edges repeat outside it."""
    down, across = (max(1, round(abs(each[1] - each[0]))) for each in (depths_px, along_px))
    fine_depths, fine_along = _subdivide(depths_px, down), _subdivide(along_px, across)
    ends = baseline.point(fine_along, fine_depths[[0, -1], None])
    # Only this part of the picture is converted to float: remapping integers would round the edges.
    last = np.array(pixels.shape[::-1]) - 1
    corner = np.clip(np.floor(ends.min((0, 1))), 0, last).astype(int)
    right, bottom = np.clip(np.ceil(ends.max((0, 1))), 0, last).astype(int) + 1
    part = pixels[corner[1] : bottom, corner[0] : right].astype(np.float32)
    # Each normal is a straight line between its ends, so one matrix product gives all its points.
    share = np.arange(len(fine_depths), dtype=np.float32) / (len(fine_depths) - 1)
    x, y = np.column_stack([1 - share, share]) @ (ends - corner).transpose(2, 0, 1).astype(np.float32, "C")
    fine = cv2.remap(part, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(fine, (len(along_px), len(depths_px)), interpolation=cv2.INTER_AREA)


def _subdivide(positions: Array, parts: int) -> Array:
    offsets = ((np.arange(parts) + 0.5) / parts - 0.5) * (positions[1] - positions[0])
    return np.ravel(positions[:, None] + offsets)
