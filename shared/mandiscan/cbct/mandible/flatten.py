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
from mandiscan.cbct.mandible.segment import Mandible

HEIGHTS = 48  # 1 mm apart: the tallest body, with its teeth
UNDER_BORDER_MM = 5
ARCH_MM = np.arange(-79, 80) * LINE_STEP_MM  # from the midline, positive on the patient's left
SAMPLE_MM = 0.5
# Longer than the paper's 11.4 mm, which is narrower than many jaws. Statistics use the part in the bone.
OFFSETS_MM = (np.arange(64) - 31.5) * SAMPLE_MM
GREY_VOXEL_MM = (0.75, 0.5, 0.5)  # finer voxels are averaged to about this
PLAN_MM = np.array([[-75, -20], [75, 100]])  # the corners of the jaw's plan, as [left, back]
PLAN_HEIGHTS_MM = np.arange(-4, 23, 2)  # the body, without the teeth
CHIN_MM = 6  # the midline is seen if the centreline goes on this far to both sides
SLICE_HEIGHT_MM, SLICE_REACH_MM = 17, 2.4  # a single slice is put here, and repeated this far up and down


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

    def flatten(self, block: Block, outside: float, step: int = 1) -> Array:
        """A block's values on the lines, or on those at every `step` heights and places."""
        plan = block.indices(self.at(0, np.arange(0, len(ARCH_MM), step)[:, None], OFFSETS_MM))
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
    (left, front), (width, depth) = PLAN_MM[0], np.ptp(PLAN_MM, axis=0)
    to_jaw_mm = np.array(
        [[0, 0, 2, left + 0.5], [0, 2, 0, front + 0.5], [2, 0, 0, PLAN_HEIGHTS_MM[0]], [0, 0, 0, 1]]
    )
    shape = (len(PLAN_HEIGHTS_MM), depth // 2, width // 2)
    mask = thickened(mandible.mask).resampled(mandible.to_patient_mm @ to_jaw_mm, shape, outside=0).voxels
    plan = cv2.resize(mask.max(axis=0), (width, depth)) > 0.5
    curve = find_centreline(plan, mm_per_px=1)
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
    corners_mm = arch.at(
        np.array([0, HEIGHTS])[:, None, None], np.arange(len(ARCH_MM))[:, None], OFFSETS_MM[[0, -1]]
    )
    grey = scan.around(corners_mm, 1).binned(GREY_VOXEL_MM)
    values = arch.flatten(thickened(grey), np.nan)
    bone = arch.flatten(thickened(mandible.mask), 0, step=2) > 0.5
    levels = find_levels(values[::2, ::2], bone)
    if levels is None:
        return None
    density = levels.density(values)
    padding = _padding(grey, float(scan.voxels[len(scan.voxels) // 2, 0, 0]), levels)
    if padding.any():
        plan = grey.indices(arch.at(0, np.arange(len(ARCH_MM))[:, None], OFFSETS_MM))[..., :0:-1]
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


def thickened(block: Block) -> Block:
    """A single slice with a copy over and under it, so that there is something to interpolate."""
    if len(block.voxels) > 1:
        return block
    matrix = block.to_patient_mm.copy()
    matrix[:3, 0] *= SLICE_REACH_MM / block.spacing_mm[0]
    matrix[:3, 3] -= matrix[:3, 0]
    return Block(np.repeat(block.voxels, 3, axis=0), matrix)


def _padding(grey: Block, corner: float, levels: Levels) -> Array:
    """(rows, columns): what lies outside a round field. It has the value of the scan's corner throughout."""
    tolerance = 1e-4 * (levels.cortex - levels.soft)
    same = (np.abs(grey.voxels[:: max(1, len(grey.voxels) // 8)] - corner) < tolerance).all(axis=0)
    same &= abs(corner - levels.soft) > tolerance  # a drawn scan with neither noise nor padding
    return cv2.morphologyEx(np.asarray(same, np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
