"""The paper's perpendicular lines, and the flattened arch that they make, in the jaw's own frame.

A flattened array is (heights, places, samples): up from under the lower border, along the arch from the
patient's right to left, and along each line from the tongue's side to the cheek's.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from mandiscan.cbct.block import Array, Block, scaling, transform
from mandiscan.cbct.mandible.centreline import LINE_STEP_MM, at_lengths, find_centreline, tangents
from mandiscan.cbct.mandible.plan import PLAN_MM, plan_of
from mandiscan.cbct.mandible.segment import Mandible

HEIGHTS = 48  # 1 mm apart: the tallest body, with its teeth
UNDER_BORDER_MM = 5
ARCH_MM = np.arange(-79, 80) * LINE_STEP_MM  # from the midline, positive on the patient's left
SAMPLE_MM = 0.5
# Longer than the paper's 11.4 mm, which is narrower than many jaws. Statistics use the part in the bone.
OFFSETS_MM = (np.arange(64) - 31.5) * SAMPLE_MM
GREY_VOXEL_MM = (0.75, 0.5, 0.5)  # finer voxels are averaged to about this
CHIN_MM = 6  # the midline is seen if the centreline goes on this far to both sides
SLICE_HEIGHT_MM = 17  # where a single slice is put


@dataclass(frozen=True)
class Arch:
    """Where the lines lie in the patient."""

    points_mm: Array  # (places, 3): the centreline at the lowest height
    buccal: Array  # (places, 3): unit vectors along the lines
    frame: Array  # (4, 4): from [height, back, left] in mm to the patient
    has_chin: bool

    @property
    def up(self) -> Array:
        return self.frame[:3, 0]

    def at(self, heights_mm: ArrayLike, places: Array | int, offsets_mm: ArrayLike = 0) -> Array:
        """Patient coordinates (..., 3). The arguments broadcast."""
        heights, offsets = np.asarray(heights_mm)[..., None], np.asarray(offsets_mm)[..., None]
        return self.points_mm[places] + offsets * self.buccal[places] + heights * self.up  # type: ignore[no-any-return]

    def perpendicular_lines(self, step: int = 1) -> Array:
        """The paper's equation 1: (places, samples, 3) points in the patient, at the lowest height."""
        return self.at(0, np.arange(0, len(ARCH_MM), step)[:, None], OFFSETS_MM)

    def flatten(self, block: Block, outside: float, step: int = 1) -> Array:
        """A block's values on the lines, or on those at every `step` heights and places."""
        plan = block.indices(self.perpendicular_lines(step))
        rise = np.linalg.solve(block.to_patient_mm[:3, :3], self.up)
        heights = np.arange(0, HEIGHTS, step)[:, None, None]
        places = np.moveaxis(plan, -1, 0)[:, None] + rise[:, None, None, None] * heights
        return ndimage.map_coordinates(block.voxels, places, np.float32, order=1, cval=outside)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Levels:
    """The grey values of soft tissue and of cortex, which stand in for the Hounsfield scale."""

    soft: float
    cortex: float

    def density(self, grey: Array) -> Array:
        """Grey values on a scale where soft tissue is 0 and cortex is 1."""
        return (grey - np.float32(self.soft)) / np.float32(self.cortex - self.soft)


@dataclass(frozen=True)
class Flattened:
    arch: Arch
    grey: Block  # the scan round the jaw
    levels: Levels
    density: Array  # NaN outside the scan's field
    coarse_mask: Array  # at every second height and place

    @property
    def in_slices(self) -> Array:
        """(heights,): false where a single slice has only been repeated."""
        return (np.arange(HEIGHTS) == SLICE_HEIGHT_MM) | (len(self.grey.voxels) > 1)  # type: ignore[no-any-return]


def trace_arch(mandible: Mandible) -> Arch | None:
    """The centreline of the body as seen from above, or None if that is no band."""
    curve = find_centreline(plan_of(mandible), mm_per_px=1)
    if curve is None:
        return None
    curve += PLAN_MM[0]
    bearings = np.arctan2(curve[:, 0], PLAN_MM[1, 1] - curve[:, 1])
    curve = curve if bearings[0] < bearings[-1] else curve[::-1]
    nearest = int(np.hypot(curve[:, 0], np.maximum(curve[:, 1] - 20, 0)).argmin())
    # Out of a small field, the midline is about as far along the arch as in a straight line.
    x, y = curve[nearest]
    midline_mm = nearest * LINE_STEP_MM - np.sign(x) * np.hypot(x, min(abs(x), 1) ** 2 * max(y - 8, 0))
    lengths_mm = ARCH_MM + midline_mm
    points = at_lengths(curve, lengths_mm)
    normals = tangents(points)[:, ::-1] * (1, -1)
    frame = mandible.to_patient_mm[:, [2, 1, 0, 3]] @ scaling(1, (-UNDER_BORDER_MM, 0, 0))
    if len(mandible.mask.voxels) == 1:  # one slice does not show its height: take it for the middle
        over_mm = np.linalg.solve(frame, mandible.mask.to_patient_mm[:, 3])[0]
        frame = frame @ scaling(1, (over_mm - SLICE_HEIGHT_MM, 0, 0))
    return Arch(
        points_mm=transform(frame, np.c_[np.zeros(len(points)), points[:, ::-1]]),
        buccal=normals @ frame[:3, [2, 1]].T,
        frame=frame,
        has_chin=bool(curve[0, 0] < -CHIN_MM and curve[-1, 0] > CHIN_MM),
    )


def flatten_arch(scan: Block, mandible: Mandible, arch: Arch) -> Flattened | None:
    """The scan on the lines, as densities. None if the mask holds nothing brighter than its surroundings."""
    ends_mm = arch.perpendicular_lines()[:, [0, -1]]
    corners_mm = np.stack([ends_mm, ends_mm + HEIGHTS * arch.up])
    grey = scan.around(corners_mm, 1).binned(GREY_VOXEL_MM)
    values = arch.flatten(grey.thickened(), np.nan)
    bone = arch.flatten(mandible.mask.thickened(), 0, step=2) > 0.5
    levels = find_levels(values[::2, ::2], bone)
    if levels is None:
        return None
    density = levels.density(values)
    padding = _padding(grey, float(scan.voxels[len(scan.voxels) // 2, 0, 0]), levels)
    if padding.any():
        plan = grey.indices(arch.perpendicular_lines())[..., :0:-1]
        rise = np.linalg.solve(grey.to_patient_mm[:3, :3], arch.up)[:0:-1]
        for height, row in enumerate(density):
            row[
                cv2.remap(padding, (plan + height * rise).astype(np.float32), None, cv2.INTER_NEAREST) > 0
            ] = np.nan
    return Flattened(arch, grey, levels, density, bone)


def find_levels(grey: Array, bone: Array) -> Levels | None:
    """The background is the soft tissue beside the bone. Cortex is the peak of its two plates.

    Only the lower half of the body counts, where there are no teeth and no metal.
    """
    has_bone = bone.sum(axis=-1) * SAMPLE_MM >= 5
    lines = has_bone & (has_bone.cumsum(axis=0) <= 9) & (np.abs(ARCH_MM[::2]) <= 60)
    lines &= (has_bone.cumsum(axis=0) > 1) | (has_bone.sum(axis=0) <= 2)
    grey, bone = grey[lines], bone[lines]
    near, far = (ndimage.maximum_filter1d(bone, size) for size in (5, 17))
    around = grey[far & ~near & np.isfinite(grey)]
    if not around.size:
        return None
    soft = float(np.median(around))
    grey = np.nan_to_num(grey, nan=soft)
    smooth = (grey + np.roll(grey, 1, axis=-1)) / 2
    lingual = bone.cumsum(axis=-1) <= bone.sum(axis=-1, keepdims=True) / 2
    plates = [smooth.max(axis=-1, where=near & side, initial=soft) for side in (lingual, ~lingual)]
    cortex = float(np.median(np.mean(plates, axis=0)))
    return Levels(soft, cortex) if cortex > soft else None


def _padding(grey: Block, corner: float, levels: Levels) -> Array:
    """(rows, columns): what lies outside a round field. It has the value of the scan's corner throughout."""
    tolerance = 1e-4 * (levels.cortex - levels.soft)
    same = (np.abs(grey.voxels[:: max(1, len(grey.voxels) // 8)] - corner) < tolerance).all(axis=0)
    same &= abs(corner - levels.soft) > tolerance  # a drawn scan with neither noise nor padding
    return cv2.morphologyEx(np.asarray(same, np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
