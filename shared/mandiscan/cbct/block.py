"""A box of voxels that knows where it lies in the patient, so that no step depends on a scanner's grid."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

Array = NDArray[Any]

SLICE_REACH_MM = 2.4  # a single slice stands for this much over and under it


def transform(matrix: Array, points: ArrayLike) -> Array:
    """Points (..., 3) through a (4, 4) affine matrix."""
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]  # type: ignore[no-any-return]


def scaling(steps: ArrayLike, first: ArrayLike = 0) -> Array:
    """The (4, 4) matrix that takes an index to `first + steps * index`."""
    matrix = np.eye(4)
    matrix[:3, :3] *= np.asarray(steps)
    matrix[:3, 3] = first
    return matrix


@dataclass(frozen=True)
class Block:
    voxels: Array  # (slices, rows, columns)
    to_patient_mm: Array  # (4, 4): [slice, row, column, 1] to DICOM patient [x, y, z, 1]

    @property
    def spacing_mm(self) -> Array:
        return np.linalg.norm(self.to_patient_mm[:3, :3], axis=0)  # type: ignore[no-any-return]

    def indices(self, points_mm: ArrayLike) -> Array:
        """[slice, row, column] of points (..., 3), as fractions."""
        return transform(np.linalg.inv(self.to_patient_mm), points_mm)

    def at(self, points_mm: Array, order: int = 1, outside: float = 0) -> Array:
        """The float32 values at points (..., 3)."""
        places = np.moveaxis(self.indices(points_mm), -1, 0)
        return ndimage.map_coordinates(self.voxels, places, np.float32, order, cval=outside)  # type: ignore[no-any-return]

    def resampled(self, to_patient_mm: Array, shape: ArrayLike, outside: float | None = None) -> "Block":
        """On another grid, as float32. By default the nearest voxel stands for what is outside."""
        voxels = ndimage.affine_transform(
            self.voxels,
            np.linalg.solve(self.to_patient_mm, to_patient_mm),
            output_shape=tuple(np.asarray(shape, int)),
            output=np.float32,
            order=1,
            mode="nearest" if outside is None else "constant",
            cval=outside or 0,
        )
        return Block(voxels, to_patient_mm)

    def part(self, first: ArrayLike, stop: ArrayLike, step: ArrayLike = 1) -> "Block":
        """A view of these indices, as far as they are in the block."""
        shape = np.array(self.voxels.shape)
        start = np.clip(first, 0, shape - 1).astype(int)
        box = map(slice, start, np.clip(stop, start + 1, shape).astype(int), np.broadcast_to(step, 3))
        return Block(self.voxels[tuple(box)], self.to_patient_mm @ scaling(step, start))

    def around(self, points_mm: Array, margin_mm: float) -> "Block":
        """A view of the box that holds these points."""
        places, margin = self.indices(points_mm.reshape(-1, 3)), margin_mm / self.spacing_mm
        return self.part(places.min(axis=0) - margin, places.max(axis=0) + margin + 2)

    def thickened(self) -> "Block":
        """A single slice with a copy over and under it, so that there is something to interpolate."""
        if len(self.voxels) > 1:
            return self
        step = SLICE_REACH_MM / self.spacing_mm[0]
        return Block(
            np.repeat(self.voxels, 3, axis=0), self.to_patient_mm @ scaling((step, 1, 1), (-step, 0, 0))
        )

    def corners_mm(self) -> Array:
        return transform(self.to_patient_mm, list(product(*((0, n - 1) for n in self.voxels.shape))))

    def binned(self, voxel_mm: ArrayLike) -> "Block":
        """As float32, with finer voxels averaged to this size. Slices are averaged in whole numbers."""
        shape = np.array(self.voxels.shape)
        factors = np.clip(voxel_mm / self.spacing_mm, 1, shape)
        per_slab = round(factors[0] - 0.01)
        slices, (rows, columns) = shape[0] // per_slab, np.rint(shape[1:] / factors[1:]).astype(int)
        voxels = np.empty((slices, rows, columns), np.float32)
        for index in range(slices):
            total = self.voxels[index * per_slab : (index + 1) * per_slab].sum(axis=0, dtype=np.float32)
            voxels[index] = cv2.resize(total, (columns, rows), interpolation=cv2.INTER_AREA) / per_slab
        factors = np.array([per_slab, *(shape[1:] / (rows, columns))])
        return Block(voxels, self.to_patient_mm @ scaling(factors, (factors - 1) / 2))
