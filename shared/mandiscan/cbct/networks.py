"""Run the two 3D networks, and prepare a scan for them the same way in training and in use."""

from typing import Literal

import numpy as np
from scipy import ndimage

from mandiscan.cbct.block import Array
from mandiscan.runtime.inference import network

LOCATOR_VOXEL_MM = 3.0
LOCATOR_SHAPE = (32, 48, 48)  # of the scans that it was trained on
COORDINATE_UNIT_MM = 30  # the locator gives each voxel's place in the jaw in this unit
SIZE_STEP = 8  # a network halves its input three times
DARKEST, BRIGHTEST = -0.3, 2.5  # fat is near -0.1 and enamel near 1.8; air and metal differ by scanner
UNSEEN = -1.0  # stands for what is outside the scan
BRIGHTEST_VOXELS = 7  # of a slice: less than the cortex in a small field, more than a few root fillings
BACKGROUND_VOXELS = 7  # wider than any bone


def run(name: Literal["mandible", "lesions"], voxels: Array) -> Array:
    """From (channels, *shape) to a network's (maps, *shape). The lesion network halves the last axis."""
    slices, rows, columns = shape = voxels.shape[1:]
    padded = np.pad(voxels, [(0, 0), *((0, -size % SIZE_STEP) for size in shape)], "edge")
    cells = network(__package__, name).run(None, {"voxels": padded[None].astype(np.float32)})[0][0]
    # Each output cell holds the values of its 2 x 2 x 2 voxels.
    maps = cells.reshape(-1, 2, 2, 2, *cells.shape[1:]).transpose(0, 4, 1, 5, 2, 6, 3)
    maps = maps.reshape(len(maps), *(2 * size for size in cells.shape[1:]))
    return np.asarray(maps[:, :slices, :rows, :columns])


def cancel_background(density: Array) -> Array:
    """Level air and padding, and metal too: their values tell only of the scanner."""
    return density.clip(DARKEST, BRIGHTEST).astype(np.float32, copy=False)


def locator_input(grey: Array) -> Array:
    """Coarse voxels on a scale where soft tissue is 0 and dense bone is near 1, whatever the grey scale.

    The paper takes a slice's median and mean for the background, but these are air in a large field and
    bone in a small one. An opening leaves the background round the brightest tissue, wherever that is.
    """
    peaks = np.sort(grey.reshape(len(grey), -1))[:, -min(BRIGHTEST_VOXELS, grey[0].size)]
    bright = np.percentile(peaks[peaks >= peaks.min() + 0.05 * np.ptp(peaks)], 45)
    background = ndimage.grey_opening(grey, (1, BACKGROUND_VOXELS, BACKGROUND_VOXELS))
    soft = np.percentile(background[grey >= bright], 70)
    return cancel_background((grey - soft) / max(bright - soft, 1e-6))


def lesion_input(density: Array, arch_mm: Array) -> Array:
    """The flattened jaw; its least and greatest density within 1 mm; and the distance from the midline.

    A solid focus survives the least density and an empty hole the greatest, where trabecular bone does not.
    """
    voxels = np.empty((4, *density.shape), np.float32)
    voxels[0] = np.nan_to_num(cancel_background(density), copy=False, nan=UNSEEN)
    voxels[1] = 2 * _extreme_nearby(np.minimum, voxels[0]).clip(0.3, 1.3) - 0.6
    voxels[2] = 3 * _extreme_nearby(np.maximum, voxels[0]).clip(-0.1, 0.45) - 0.5
    voxels[3] = np.abs(arch_mm)[:, None] / 80 - 0.5
    return voxels


def _extreme_nearby(extreme: np.ufunc, values: Array) -> Array:
    """Of each sample and the six that are 1 mm from it."""
    found = values.copy()
    for axis, step in enumerate((1, 1, 2)):
        source, target = values.swapaxes(0, axis), found.swapaxes(0, axis)
        extreme(target[step:], source[:-step], out=target[step:])
        extreme(target[:-step], source[step:], out=target[:-step])
    return found
