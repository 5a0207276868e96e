"""What tells disease from normal anatomy: a line against its cortex, its neighbours and the other side.

Each feature is a map of (slabs, places). Densities are shares of the cortex nearby, because a CBCT's grey
values drift through its field. Filters are sized in mm.
"""

import numpy as np
from scipy import ndimage

from mandiscan.cbct.body import ARCH_MM, Body
from mandiscan.cbct.centreline import LINE_STEP_MM
from mandiscan.cbct.grid import Array
from mandiscan.cbct.lines import MIDDLE, SAMPLE_MM

ROOT_DENSITY = 0.7
WIDEST_ROOT_MM = 6
NEIGHBOURS_MM = 21  # of arch: a change is focal if it is shorter than this


class _Filters:
    """Filters over (slabs, places[, samples]) with sizes in mm, some of which skip the lines not judged."""

    def __init__(self, slab_mm: float, judged: Array) -> None:
        self.steps_mm = np.array([slab_mm, LINE_STEP_MM, SAMPLE_MM])
        self.judged = judged

    def size(self, *extent_mm: float) -> list[int]:
        return (
            (np.rint(np.divide(extent_mm, self.steps_mm[: len(extent_mm)]) / 2 - 0.01) * 2 + 1)
            .astype(int)
            .tolist()
        )  # type: ignore[no-any-return]

    def blur(self, values: Array, *sigma_mm: float) -> Array:
        return ndimage.gaussian_filter(
            values, sigma_mm / self.steps_mm[: values.ndim], mode="nearest", truncate=2.5
        )  # type: ignore[no-any-return]

    def average(self, values: Array, *sigma_mm: float) -> Array:
        weights = self.judged + 1e-4
        return self.blur(values * weights, *sigma_mm) / self.blur(weights, *sigma_mm)  # type: ignore[no-any-return]

    def dip(self, values: Array) -> Array:
        """How far a value is under its neighbours on both sides along the arch."""
        known = np.where(self.judged, values, values.min())
        return np.maximum(ndimage.grey_closing(known, self.size(0, NEIGHBOURS_MM)) - values, 0)  # type: ignore[no-any-return]


def context_features(body: Body, height_mm: Array, judged: Array) -> dict[str, Array]:
    arch, filters = body.arch, _Filters(body.grid.slab_mm, judged)
    cortex = np.maximum(filters.average(arch.plates().mean(axis=0), 3, 12), 0.6).astype(np.float32)
    density = np.clip(arch.density / cortex[..., None], -0.1, 1.15)
    lingual, buccal = arch.depths_mm()
    central = np.abs(lingual - buccal) <= 2 * SAMPLE_MM
    central = np.where(
        arch.inside.any(axis=-1, keepdims=True),
        central & arch.inside,
        np.abs(np.arange(lingual.shape[-1]) - MIDDLE) <= 1,
    )
    deep = central | (np.minimum(lingual, buccal) >= 3.5)

    marrow = filters.average((density * deep).sum(axis=-1) / deep.sum(axis=-1), 1, 1)
    around = filters.average(marrow, 3, 6)
    mirrored = np.where(judged[:, ::-1] & body.has_chin, filters.average(marrow, 2, 2)[:, ::-1], marrow)

    smooth = filters.blur(density, 0.6, 0.6, 0.6)
    core = np.where(deep, ndimage.minimum_filter(smooth, filters.size(2, 2, 2)), 0).max(axis=-1)
    wide = np.where(deep, ndimage.minimum_filter(smooth, filters.size(2, 4, 3)), 0).max(axis=-1)
    void = np.where(deep, ndimage.maximum_filter(smooth, filters.size(2, 2, 2)), 2).min(axis=-1)
    void = filters.average(void, 0.7, 0.7)
    rooted = _rooted(body, np.where(deep, smooth, 0).max(axis=-1), cortex[-1])

    bone = density.clip(0) * arch.inside * SAMPLE_MM
    mass_mm = filters.average(bone.sum(axis=-1), 1, 1)
    plates_mm = [filters.average((bone * (depth < 3)).sum(axis=-1), 0.7, 0.7) for depth in (lingual, buccal)]
    plate_loss = np.max(
        [filters.dip(plate) / (filters.dip(plate) + plate + 0.1) for plate in plates_mm], axis=0
    )
    return {
        "from_midline_mm": np.broadcast_to(np.minimum(np.abs(ARCH_MM), 45), judged.shape),
        "above_border_mm": np.minimum(height_mm, 20),
        "width_mm": np.minimum(arch.width_mm, 11),
        "marrow": marrow,
        "marrow_around": around,
        "marrow_over_other_side": marrow - mirrored,
        "dense_core": core,
        "dense_core_wide": wide,
        "dense_core_prominence": core
        - ndimage.grey_opening(np.where(judged, core, 1), filters.size(0, NEIGHBOURS_MM)).clip(max=core),
        "dense_core_unrooted": np.maximum(core - rooted, -0.1),
        "void": void,
        "void_depth": filters.dip(void),
        "bone_loss": filters.dip(mass_mm) / (filters.dip(mass_mm) + mass_mm + 0.1),
        "plate_loss": ndimage.minimum_filter(plate_loss, filters.size(2, 2)),
    }


def _rooted(body: Body, peak: Array, cortex: Array) -> Array:
    """How dense the best path is from each line up to the crowns. A root has one; a lesion has not."""
    if len(body.above):
        thick = ndimage.minimum_filter1d(body.above[..., MIDDLE - 12 : MIDDLE + 13], 3, axis=-1)
        column = np.r_[peak, thick.max(axis=-1) / cortex]
    else:
        column = np.r_[peak, [_roots_in(peak[-1], body.traced[-1])]]
    for level in range(len(column) - 2, -1, -1):
        # Roots lean by up to a line in two slabs.
        upper = ndimage.maximum_filter1d(column[level + 1], 3) if level % 2 else column[level + 1]
        column[level] = np.minimum(column[level], upper)
    return column[: len(peak)]  # type: ignore[no-any-return]


def _roots_in(peak: Array, traced: Array) -> Array:
    """With nothing seen above a slice: dense spots are roots if they are small, or stand in a row."""
    dense = (peak > ROOT_DENSITY) & traced
    large = ndimage.binary_opening(dense, np.ones(round(WIDEST_ROOT_MM / LINE_STEP_MM)))
    return peak if ndimage.label(dense & ~large)[1] >= 4 else np.where(large, 0, peak)
