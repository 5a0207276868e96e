"""What tells disease from normal anatomy: a line against its cortex, its neighbours and the other side.

Each feature is a map of (slabs, places). Densities are shares of the cortex nearby, because a CBCT's grey
values drift through its field.
"""

import numpy as np
from scipy import ndimage

from mandiscan.cbct.body import ARCH_MM, Body
from mandiscan.cbct.centreline import LINE_STEP_MM
from mandiscan.cbct.filters import Filters
from mandiscan.cbct.grid import Array
from mandiscan.cbct.lines import MIDDLE, OFFSETS_MM, PLATE_MM, SAMPLE_MM, Arch

MARROW_DEPTH_MM = 3.5  # deeper than most plates
DEPTHS_MM = (np.arange(16) + 0.5) * SAMPLE_MM
HOLLOW_DENSITY = 0.15  # no trabeculae
ROOT_DENSITY = 0.7
WIDEST_ROOT_MM = 6


def context_features(body: Body, height_mm: Array, judged: Array) -> dict[str, Array]:
    arch, filters = body.arch, Filters(body.grid.slab_mm, height_mm, judged)
    plates = np.mean([filters.level(filters.average(plate, 1, 2)) for plate in arch.plates()], axis=0)
    cortex = np.maximum(filters.average(plates, 3, 10), 0.6).astype(np.float32)
    density = np.clip(arch.density / cortex[..., None], -0.1, 1.15)
    lingual, buccal = arch.depths_mm()
    # The marrow: what is deep in the bone and, however narrow or absent that is, its middle.
    middle = np.where(arch.width_mm[..., None] > 0, np.abs(lingual - buccal) / 2, np.abs(OFFSETS_MM))
    deep = (np.minimum(lingual, buccal) >= np.maximum(MARROW_DEPTH_MM, arch.width_mm[..., None] / 3)) | (
        middle <= SAMPLE_MM
    )

    marrow = filters.average((density * deep).sum(axis=-1) / deep.sum(axis=-1), 1, 1)
    mirrored = np.where(judged[:, ::-1] & body.has_chin, filters.average(marrow, 2, 2)[:, ::-1], marrow)
    return {
        # Past these limits, more makes no difference.
        "from_midline_mm": np.broadcast_to(np.minimum(np.abs(ARCH_MM), 45), judged.shape),
        "above_border_mm": np.minimum(height_mm, 20),
        "width_mm": np.minimum(arch.width_mm, 11),
        "marrow": marrow,
        "marrow_around": filters.average(marrow, 3, 6),
        "marrow_over_other_side": marrow - mirrored,
        **_signs_of_sclerosis(body, density, deep, cortex, filters),
        **_signs_of_lysis(body, density, deep, filters),
    }


def _inward(arch: Arch, values: Array) -> Array:
    """Each line read from both surfaces to its middle: (slabs, places, 2, `DEPTHS_MM`).

    The plates of neighbouring lines then lie side by side, however the bone's width changes.
    """
    count = arch.inside.sum(axis=-1, keepdims=True)
    first = np.where(count > 0, arch.inside.argmax(axis=-1, keepdims=True), MIDDLE)
    steps = np.minimum(np.arange(len(DEPTHS_MM)), count // 2)
    ways = (first + steps, first + np.maximum(count - 1, 0) - steps)
    return np.stack([np.take_along_axis(values, way, axis=-1) for way in ways], axis=-2)


def _signs_of_sclerosis(
    body: Body, density: Array, deep: Array, cortex: Array, filters: Filters
) -> dict[str, Array]:
    # A blur that trabeculae do not survive, and a 4 mm island does.
    smooth = filters.blur(density, 0.8, 0.8, 0.8)
    inward = _inward(body.arch, smooth)[..., DEPTHS_MM >= PLATE_MM]
    # A thick plate runs on along the arch. A focus stands out from its neighbours at the same depth.
    prominence = np.minimum(filters.dip(-inward), 0.45)
    peak = (inward + prominence).reshape(*deep.shape[:2], -1).argmax(axis=-1)[..., None]
    rooted = _inward(body.arch, _rooted(body, smooth * (np.minimum(*body.arch.depths_mm()) >= 2), cortex[-1]))

    def at_peak(values: Array) -> Array:
        return np.take_along_axis(values.reshape(*deep.shape[:2], -1), peak, axis=-1)[..., 0]

    return {
        "dense_core": (ndimage.minimum_filter(smooth, filters.size(2, 4, 3)) * deep).max(axis=-1),
        "focus": at_peak(inward) * np.minimum(at_peak(prominence) / 0.2, 1),
        "focus_prominence": at_peak(prominence),
        "focus_unrooted": np.minimum(
            at_peak(inward - rooted[..., DEPTHS_MM >= PLATE_MM]), at_peak(prominence)
        ),
    }


def _rooted(body: Body, solid: Array, cortex: Array) -> Array:
    """How dense the best path is from each sample up to the crowns. A root has one; a lesion has not."""
    if len(body.above):
        thick = ndimage.minimum_filter1d(body.above[..., MIDDLE - 12 : MIDDLE + 13], 3, axis=-1)
        teeth = thick.max(axis=-1) / cortex
    else:
        teeth = _roots_in(solid[-1].max(axis=-1), body.traced[-1])[None]
    column = np.concatenate([solid, np.broadcast_to(teeth[..., None], (*teeth.shape, solid.shape[-1]))])
    for level in range(len(column) - 2, -1, -1):
        # Roots lean by up to half a millimetre a slab, both ways.
        upper = ndimage.maximum_filter(column[level + 1], (3, 3) if level % 2 else (1, 3))
        column[level] = np.minimum(column[level], upper)
    return column[: len(solid)]


def _roots_in(core: Array, traced: Array) -> Array:
    """With nothing seen above a slice: dense spots are roots if they are small, or stand in a row."""
    dense = (core > ROOT_DENSITY) & traced
    large = ndimage.binary_opening(dense, np.ones(round(WIDEST_ROOT_MM / LINE_STEP_MM)))
    return core if ndimage.label(dense & ~large)[1] >= 4 else np.where(large, 0, core)


def _signs_of_lysis(body: Body, density: Array, deep: Array, filters: Filters) -> dict[str, Array]:
    arch = body.arch
    # The emptiest 3 mm cube: the canal is too narrow to hold one, and one trabecula spoils it.
    cubes = ndimage.maximum_filter(filters.blur(density, 0.5, 0.5, 0.5), filters.size(2, 2, 2))
    void = filters.average(np.where(deep, cubes, 2).min(axis=-1), 0.7, 0.7).clip(0, 0.6)
    hollow = np.clip(1.5 - filters.blur(density, 0.5, 0.7, 0.3) / HOLLOW_DENSITY, 0, 1) * arch.inside
    hollow_share = filters.average(hollow.sum(axis=-1) * SAMPLE_MM / np.maximum(arch.width_mm, 4), 0.7, 0.7)
    bone = density.clip(0) * arch.inside * SAMPLE_MM
    mass_mm = filters.average(bone.sum(axis=-1), 1, 1)
    plates_mm = [
        filters.average((bone * (depth < PLATE_MM)).sum(axis=-1), 0.7, 0.7) for depth in arch.depths_mm()
    ]
    inward = _inward(arch, filters.blur(density, 1, 1, 0.5))[..., DEPTHS_MM >= 1]
    # Bone that the neighbours have at the same depth, where this line has next to none.
    missing = np.minimum(
        filters.dip(inward), np.where(DEPTHS_MM[DEPTHS_MM >= 1] < PLATE_MM, 1, 0.35)
    ) * np.clip(2 - inward / HOLLOW_DENSITY, 0, 1)
    missing_mm = (missing * (DEPTHS_MM[DEPTHS_MM >= 1] < arch.width_mm[..., None, None] / 2)).sum(
        axis=(-2, -1)
    ) * SAMPLE_MM
    return {
        "missing_bone_mm": np.sqrt(filters.average(missing_mm, 0.7, 0.7)),
        "void": void,
        "void_depth": filters.dip(void),
        "hollow_share": hollow_share,
        "hollow_prominence": filters.dip(-hollow_share),
        "bone_loss": filters.loss(mass_mm),
        "density_loss": filters.loss(
            np.minimum(mass_mm / filters.average(np.maximum(arch.width_mm, 4), 1, 1), 0.8)
        ),
        # A foramen is narrower than this last filter.
        "plate_loss": ndimage.minimum_filter(np.maximum(*map(filters.loss, plates_mm)), filters.size(2, 2)),
    }
