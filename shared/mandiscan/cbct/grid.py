"""Axial slices resampled to a grid in mm, so that no later step depends on the scanner's voxels."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mandiscan.reading.images import Volume

Array = NDArray[Any]


@dataclass(frozen=True)
class Grid:
    """A box of a volume. Each of its slabs is the mean of `per_slab` source slices."""

    volume: Volume
    mm_per_px: float
    per_slab: int
    rows: range
    columns: range

    @classmethod
    def over(cls, volume: Volume, mm_per_px: float, slab_mm: float, box_mm: Array | None = None) -> "Grid":
        """`box_mm` is [[left, top], [right, bottom]] from the slices' corner; the default is all."""
        count, *size = volume.voxels.shape
        box = np.array([[0, 0], size]) if box_mm is None else box_mm[:, ::-1] / volume.spacing_mm[1:]
        (top, left), (bottom, right) = np.clip(box, 0, size).astype(int)
        per_slab = int(np.clip(slab_mm / volume.spacing_mm[0] + 0.01, 1, count))
        return cls(volume, mm_per_px, per_slab, range(top, bottom), range(left, right))

    def __len__(self) -> int:
        return len(self.volume.voxels) // self.per_slab

    @property
    def slab_mm(self) -> float:
        return self.per_slab * self.volume.spacing_mm[0]

    @property
    def _extent(self) -> Array:
        return np.array([len(self.columns), len(self.rows)])

    @property
    def size_px(self) -> Array:
        """Width and height."""
        return np.maximum(np.rint(self._extent * self.volume.spacing_mm[:0:-1] / self.mm_per_px), 1).astype(  # type: ignore[no-any-return]
            int
        )

    def slab(self, index: int) -> Array:
        """One slab's grey values, as float32."""
        first = index * self.per_slab
        stack = self.volume.voxels[
            first : first + self.per_slab,
            self.rows.start : self.rows.stop,
            self.columns.start : self.columns.stop,
        ]
        mean = stack.sum(axis=0, dtype=np.float32) / self.per_slab
        shrinks = self.volume.spacing_mm[1] < self.mm_per_px
        return cv2.resize(  # type: ignore[no-any-return]
            mean, self.size_px.tolist(), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
        )

    def to_voxels(self, slab: Array | float, points_mm: Array) -> Array:
        """[slice, row, column] in the volume, of points [x, y] in mm from the first pixel's centre."""
        scale = self._extent / self.size_px
        source = (points_mm / self.mm_per_px + 0.5) * scale - 0.5 + (self.columns.start, self.rows.start)
        level = np.broadcast_to((slab + 0.5) * self.per_slab - 0.5, source.shape[:-1])
        return np.stack([level, source[..., 1], source[..., 0]], axis=-1)

    def to_patient_mm(self, slab: Array | float, points_mm: Array) -> Array:
        matrix = self.volume.to_patient_mm
        return self.to_voxels(slab, points_mm) @ matrix[:3, :3].T + matrix[:3, 3]

    def to_pixels(self, source: Array) -> Array:
        """[x, y] in a slab's pixels, of [column, row] in the volume."""
        return (source - (self.columns.start, self.rows.start) + 0.5) * self.size_px / self._extent - 0.5
