"""Signs of dense bone where marrow should be, and of the roots that look like it."""

import numpy as np
from scipy import ndimage

from mandiscan.cbct.features.filters import Filters
from mandiscan.cbct.grid import Array
from mandiscan.cbct.mandible.lines import DEPTHS_MM, MARROW_DEPTH_MM, MIDDLE, Arch

DENSE = (0.5, 0.7)  # a focus counts not at all under the first density, and fully over the second
STRONGEST_PROMINENCE = 0.45
WIDEST_ROOT_MM = 6
ROW_OF_ROOTS = 4


def signs_of_sclerosis(arch: Arch, above: Array, filters: Filters) -> dict[str, Array]:
    """`above` are the densities on the top slab's lines, in the slabs over it."""
    smooth = filters.blur(arch.density, 0.8, 0.8, 0.8)  # trabeculae do not survive this; a 4 mm island does
    deep = DEPTHS_MM >= MARROW_DEPTH_MM
    inward = arch.inward(smooth)[..., deep]
    # A thick plate runs on along the arch. A focus stands out from its neighbours at the same depth.
    focus = np.minimum(filters.dip(-inward), STRONGEST_PROMINENCE) * np.interp(inward, DENSE, (0, 1))
    teeth = _teeth_in(above) if len(above) else _roots_in((smooth * arch.marrow)[-1].max(axis=-1), filters)
    solid = smooth * (np.minimum(*arch.depths_mm) >= 2)
    # Roots taper. What is thicker than the root over it has grown onto that root.
    thick = ndimage.minimum_filter(smooth, filters.size(0, 2, 2)) * (solid > 0)
    unrooted, bulge = (arch.inward(each - _rooted(each, teeth))[..., deep] for each in (solid, thick))
    core = ndimage.minimum_filter(smooth, filters.size(2, 4, 3))
    return {
        "dense_core": (core * arch.marrow).max(axis=-1),
        "focus": focus.max(axis=(-2, -1)),
        "focus_width_mm": focus.sum(axis=(-2, -1)) / STRONGEST_PROMINENCE * filters.steps_mm[2],
        "focus_unrooted": np.minimum(unrooted, focus).max(axis=(-2, -1)),
        "focus_bulge": np.minimum(bulge, focus).max(axis=(-2, -1)),
    }


def _teeth_in(above: Array) -> Array:
    """(slabs, places): the density of whatever is thicker than a plate and near the centreline."""
    return ndimage.minimum_filter1d(above[..., MIDDLE - 12 : MIDDLE + 13], 3, axis=-1).max(axis=-1)  # type: ignore[no-any-return]


def _roots_in(top: Array, filters: Filters) -> Array:
    """With nothing seen above a slice: dense spots are roots if they are small, or stand in a row."""
    dense = top > DENSE[1]
    large = ndimage.binary_opening(dense, np.ones(filters.size(0, WIDEST_ROOT_MM)[1]))
    in_a_row = ndimage.label(dense & ~large)[1] >= ROW_OF_ROOTS
    return np.where(large & (not in_a_row), 0, 1.0)[None]


def _rooted(solid: Array, teeth: Array) -> Array:
    """How dense the best path is from each sample up to the crowns. A root has one; a lesion has not."""
    column = np.concatenate([solid, np.broadcast_to(teeth[..., None], (*teeth.shape, solid.shape[-1]))])
    for level in range(len(column) - 2, -1, -1):
        # Roots lean by up to half a millimetre a slab, along the arch and across it.
        upper = ndimage.maximum_filter(column[level + 1], (3, 3) if level % 2 else (1, 3))
        column[level] = np.minimum(column[level], upper)
    return column[: len(solid)]
