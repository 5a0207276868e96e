"""The mandible's outline, and what follows from it: its size and where to measure."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from mandiscan.panoramic.networks import Array
from mandiscan.schemas.results.findings import SideName

# Which way each of the patient's sides lies from the midline, in the picture.
DIRECTIONS: dict[SideName, int] = {"right": -1, "left": 1}
# The square root of the area of the outline's convex hull, in an average adult. Unlike the bone's own
# area, the hull does not shrink when teeth and their ridge are lost.
TYPICAL_SIZE_MM = 118
USUAL_ELONGATION = 0.75  # one less the ratio of the hull's two second moments


@dataclass(frozen=True)
class Jaw:
    """All in pixels of the picture."""

    outline: Array  # (n, 2) x, y
    border: Array  # (n, 2) the lowest point of each column, from the patient's right to left
    axis: Array  # (2,) unit vector from the patient's right to left
    size_px: float

    @classmethod
    def from_outline(cls, outline: Array) -> Self:
        hull = cv2.convexHull(outline.astype(np.float32))
        moments = cv2.moments(hull)
        # A narrow jaw's hull is nearly round and has no clear axis, so it is taken to be of the usual shape.
        elongation = max(moments["mu20"] - moments["mu02"], USUAL_ELONGATION * moments["mu20"])
        tilt = np.arctan2(2 * moments["mu11"], elongation) / 2
        ordered = outline[np.lexsort((-outline[:, 1], outline[:, 0]))]
        _, lowest = np.unique(ordered[:, 0], return_index=True)
        return cls(outline, ordered[lowest], np.array([np.cos(tilt), np.sin(tilt)]), moments["m00"] ** 0.5)

    @property
    def mm_per_px(self) -> float:
        """The scale if this jaw is of average size."""
        return TYPICAL_SIZE_MM / self.size_px

    @cached_property
    def extent_px(self) -> tuple[float, float]:
        """Width and height."""
        return float(np.ptp(self.outline @ self.axis)), float(np.ptp(self.outline @ self.down))

    @property
    def tilt_degrees(self) -> float:
        return float(np.degrees(np.arcsin(self.axis[1])))

    @property
    def down(self) -> Array:
        """The unit vector square to the axis."""
        return np.array([-self.axis[1], self.axis[0]])

    def from_midline(self, points: Array) -> Array:
        """As a share of the jaw's width: about -0.5 at its right end and 0.5 at its left."""
        share: Array = (points - self._middle_of_body) @ self.axis / self.extent_px[0]
        return share

    @cached_property
    def _middle_of_body(self) -> Array:
        """Of the lower half's hull. A turned head shows one ramus wider, so the jaw's ends would mislead."""
        down = self.outline @ self.down
        lower_half = self.outline[down > down.min() + np.ptp(down) / 2]
        moments = cv2.moments(cv2.convexHull(lower_half.astype(np.float32)))
        middle: Array = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        return middle

    def border_at(self, from_midline: float) -> Array:
        shares = np.maximum.accumulate(self.from_midline(self.border))
        return np.array([np.interp(from_midline, shares, self.border[:, axis]) for axis in (0, 1)])

    def border_near(self, point: Array, side: SideName, reach_px: float) -> Array:
        """The border within `reach_px` of its point nearest to `point`, running toward the chin."""
        nearest = self.border[np.linalg.norm(self.border - point, axis=1).argmin()]
        near: Array = self.border[np.linalg.norm(self.border - nearest, axis=1) < reach_px]
        return near if side == "right" else near[::-1]
