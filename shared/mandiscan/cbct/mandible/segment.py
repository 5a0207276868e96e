"""Find the mandible in a whole scan, on coarse voxels, and the frame that it lies in.

The paper chose its slices by hand and thresholded each. A threshold cannot tell the jaw from the teeth or
the spine, nor bridge a defect, so a network gives the mask, and each voxel's place in a usual jaw.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.special import expit

from mandiscan.cbct.block import Array, Block, scaling, transform
from mandiscan.cbct.networks import (
    COORDINATE_UNIT_MM,
    DARKEST,
    LOCATOR_SHAPE,
    LOCATOR_VOXEL_MM,
    SIZE_STEP,
    locator_input,
    run,
)

TILE, TILE_MARGIN = 72, 12  # voxels: a head is one tile, and a larger scan costs no more memory
SURROUND_MM = 15  # of what is round the bone, for the network to see
LARGE = 1.25  # times the jaw with its surround
BONE = 0.35  # on the locator's scale
STRAY_MM = 14  # a piece of bone that is this far from where the jaw would have it is another bone
THINNEST_MM = 12  # a thinner stack does not show how the jaw is tilted
# The scan's own axes count for as much as a jaw that spreads this far along them.
AXES_WEIGHT_MM = 2.5


@dataclass(frozen=True)
class Mandible:
    """The jaw's frame is [left, back, up] in mm, from under the front of the chin, along the lower border."""

    mask: Block  # how likely each voxel is mandible: 0 to 1
    to_patient_mm: Array  # (4, 4), from the jaw's frame
    misfit_mm: float  # how far the network's places are from those in one rigid jaw, as a median

    def points_mm(self) -> Array:
        """(voxels, 3): the mask, in the patient."""
        return transform(self.mask.to_patient_mm, np.argwhere(self.mask.voxels > 0.5))


def segment_mandible(scan: Block) -> Mandible | None:
    """None if nothing in the scan looks like part of a mandible."""
    coarse, is_thin = _coarse(scan), len(scan.voxels) * scan.spacing_mm[0] < THINNEST_MM
    if not (mandible := _segment(coarse, is_thin)):
        return None
    # In a whole head, look again at the jaw alone: the network learnt from scans of that size.
    closer = coarse.around(mandible.points_mm(), SURROUND_MM)
    if np.greater(coarse.voxels.shape, LARGE * np.maximum(closer.voxels.shape, LOCATOR_SHAPE)).any():
        return _segment(closer, is_thin)
    return mandible


def _segment(coarse: Block, is_thin: bool) -> Mandible | None:
    voxels = locator_input(coarse.voxels)
    if not (voxels > BONE).any():
        return None
    bone_mm = transform(coarse.to_patient_mm, np.argwhere(voxels > BONE))
    coarse = Block(voxels, coarse.to_patient_mm).around(bone_mm, SURROUND_MM)
    maps = _in_tiles(coarse.voxels)
    likelihood = expit(maps[0])
    pieces, count = ndimage.label(likelihood > 0.5, np.ones((3, 3, 3)))
    if not count:
        return None
    piece, places_mm = pieces[pieces > 0], maps[1:, pieces > 0].T * COORDINATE_UNIT_MM
    points_mm = transform(coarse.to_patient_mm, np.argwhere(pieces))
    axes = (coarse.to_patient_mm[:3, :3] / coarse.spacing_mm)[:, ::-1]

    # A defect may have cut the jaw in two: keep each piece that fits the largest.
    kept = piece == np.bincount(piece, maps[0, pieces > 0]).argmax()
    for _ in range(2):
        frame = _rigid_fit(places_mm[kept], points_mm[kept], axes, is_thin)
        misfits_mm = np.linalg.norm(transform(frame, places_mm) - points_mm, axis=1)
        fits = np.bincount(piece, misfits_mm) < STRAY_MM * np.bincount(piece)
        kept |= fits[piece]
    near = ndimage.maximum_filter(np.isin(pieces, piece[kept]), 3)
    mask = Block(likelihood * near, coarse.to_patient_mm)
    return Mandible(mask, frame, float(np.median(misfits_mm[kept])))


def _coarse(scan: Block) -> Block:
    # One voxel a millimetre is enough to average.
    sparse = scan.part(0, scan.voxels.shape, np.maximum(1.01 / scan.spacing_mm, 1).astype(int))
    binned = sparse.binned(LOCATOR_VOXEL_MM)
    steps = LOCATOR_VOXEL_MM / binned.spacing_mm
    return binned.resampled(
        binned.to_patient_mm @ scaling(steps), np.ceil(binned.voxels.shape / steps - 0.3).clip(1)
    )


def _in_tiles(voxels: Array) -> Array:
    maps = np.empty((4, *voxels.shape), np.float32)
    for corner in product(*(range(0, size, TILE) for size in voxels.shape)):
        wide = tuple(slice(max(start - TILE_MARGIN, 0), start + TILE + TILE_MARGIN) for start in corner)
        own = tuple(slice(start, start + TILE) for start in corner)
        inner = tuple(slice(min(start, TILE_MARGIN), min(start, TILE_MARGIN) + TILE) for start in corner)
        # A thin stack or a small field lies in the middle of as much space as it did in training.
        shape = voxels[wide].shape
        before = np.maximum(np.subtract(LOCATOR_SHAPE, shape), 0) // 2
        after = before + -(2 * before + shape) % SIZE_STEP
        padded = np.pad(voxels[wide], np.c_[before, after], constant_values=DARKEST)
        found = run("mandible", padded[None])[:, *map(slice, before, before + shape)]
        maps[:, *own] = found[:, *inner]
    return maps


def _rigid_fit(places_mm: Array, points_mm: Array, axes: Array, is_thin: bool) -> Array:
    """The turn and shift that best take places in the jaw to their points in the patient (Kabsch)."""
    place, point = places_mm.mean(axis=0), points_mm.mean(axis=0)
    covariance = (points_mm - point).T @ (places_mm - place) / len(places_mm)
    covariance += axes * (AXES_WEIGHT_MM**2, AXES_WEIGHT_MM**2, 1e6 if is_thin else AXES_WEIGHT_MM**2)
    left, _, right = np.linalg.svd(covariance)
    handedness = np.sign(np.linalg.det(left @ right) * np.linalg.det(axes))
    frame = np.eye(4)
    frame[:3, :3] = left * (1, 1, handedness) @ right
    frame[:3, 3] = point - frame[:3, :3] @ place
    return frame
