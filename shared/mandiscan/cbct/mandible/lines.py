"""Lines perpendicular to the centreline, and the flattened arch that they make."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mandiscan.cbct.grid import Array
from mandiscan.cbct.mandible.centreline import tangents

SAMPLE_MM = 0.5
# Longer than the paper's 11.4 mm, which is narrower than many jaws. Statistics use the part in the bone.
OFFSETS_MM = np.arange(-24, 25) * SAMPLE_MM
MIDDLE = len(OFFSETS_MM) // 2
PLATE_MM = 3  # a plate's brightest point lies within this of the bone's surface
MARROW_DEPTH_MM = 3.5  # deeper than most plates
DEPTHS_MM = (np.arange(16) + 0.5) * SAMPLE_MM


def perpendicular_lines(centreline: Array) -> Array:
    """The paper's equation 1: (lines, samples, 2) points in mm, from the tongue's side to the cheek's.

    That holds for a centreline that runs from the patient's right to left.
    """
    normals = tangents(centreline)[:, ::-1] * (1, -1)
    return centreline[:, None] + OFFSETS_MM[:, None] * normals[:, None]


def flatten(image: Array, lines: Array, mm_per_px: float) -> Array:
    """The image along each line: (lines, samples)."""
    places = (lines / mm_per_px).astype(np.float32)
    return cv2.remap(image.astype(np.float32, copy=False), places, None, cv2.INTER_LINEAR)


@dataclass(frozen=True)
class Arch:
    """A flattened arch, or a stack of them. The last axis runs along a line."""

    density: Array
    inside: Array  # the samples of the bone that the centreline is in

    @classmethod
    def cut(cls, density: Array, mask: Array, lines: Array, mm_per_px: float) -> "Arch":
        bone = flatten(mask, lines, mm_per_px) > 0.5
        inward = np.logical_and.accumulate(bone[:, MIDDLE::-1], axis=1)[:, :0:-1]
        outward = np.logical_and.accumulate(bone[:, MIDDLE:], axis=1)
        return cls(flatten(density, lines, mm_per_px), np.hstack([inward, outward]))

    @cached_property
    def width_mm(self) -> Array:
        return self.inside.sum(axis=-1) * SAMPLE_MM  # type: ignore[no-any-return]

    @cached_property
    def depths_mm(self) -> tuple[Array, Array]:
        """Each sample's distance from the lingual surface and from the buccal one."""
        lingual = (np.cumsum(self.inside, axis=-1, dtype=np.float32) - 0.5) * SAMPLE_MM
        return lingual, self.width_mm[..., None].astype(np.float32) - lingual

    @cached_property
    def marrow(self) -> Array:
        """The samples deep in the bone and, however narrow or absent that is, at the line's middle."""
        lingual, buccal = self.depths_mm
        width_mm = self.width_mm[..., None]
        from_middle_mm = np.where(width_mm > 0, np.abs(lingual - buccal) / 2, np.abs(OFFSETS_MM))
        deep = np.minimum(lingual, buccal) >= np.maximum(MARROW_DEPTH_MM, width_mm / 3)
        return deep | (from_middle_mm <= SAMPLE_MM)  # type: ignore[no-any-return]

    def inward(self, values: Array) -> Array:
        """Each line's values read from both surfaces to its middle: (..., lines, 2, `DEPTHS_MM`).

        The plates of neighbouring lines then lie side by side, however the bone's width changes.
        """
        count = self.inside.sum(axis=-1, keepdims=True)
        first = np.where(count > 0, self.inside.argmax(axis=-1, keepdims=True), MIDDLE)
        steps = np.minimum(np.arange(len(DEPTHS_MM)), count // 2)
        ways = (first + steps, first + np.maximum(count - 1, 0) - steps)
        return np.stack([np.take_along_axis(values, way, axis=-1) for way in ways], axis=-2)

    def plates(self) -> Array:
        """The peak density of the lingual plate and of the buccal one: (2, ..., lines)."""
        return np.stack(
            [
                np.where(self.inside & (depth < PLATE_MM), self.density, 0).max(axis=-1)
                for depth in self.depths_mm
            ]
        )
