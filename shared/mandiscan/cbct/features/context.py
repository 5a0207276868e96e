"""What tells disease from normal anatomy: a line against its cortex, its neighbours and the other side.

Each feature is a map of (slabs, places). Densities are shares of the cortex nearby, because a CBCT's grey
values drift through its field.
"""

import numpy as np

from mandiscan.cbct.features.filters import Filters
from mandiscan.cbct.features.lysis import signs_of_lysis
from mandiscan.cbct.features.sclerosis import signs_of_sclerosis
from mandiscan.cbct.grid import Array
from mandiscan.cbct.mandible.body import ARCH_MM, Body
from mandiscan.cbct.mandible.lines import Arch


def context_features(body: Body, height_mm: Array, judged: Array) -> dict[str, Array]:
    filters = Filters(body.grid.slab_mm, height_mm, judged)
    plates = np.mean([filters.level(filters.average(plate, 1, 2)) for plate in body.arch.plates()], axis=0)
    cortex = np.maximum(filters.average(plates, 3, 10), 0.6).astype(np.float32)
    arch = Arch(np.clip(body.arch.density / cortex[..., None], -0.1, 1.15), body.arch.inside)
    marrow = filters.average(arch.density.mean(axis=-1, where=arch.marrow), 1, 1)
    return {
        # Past these limits, more makes no difference.
        "from_midline_mm": np.broadcast_to(np.minimum(np.abs(ARCH_MM), 45), judged.shape),
        "above_border_mm": np.minimum(height_mm, 20),
        "marrow": marrow,
        "marrow_around": filters.average(marrow, 3, 6),
        "marrow_over_other_side": filters.over_other_side(marrow),
        **signs_of_sclerosis(arch, body.above / cortex[-1, :, None], filters),
        **signs_of_lysis(arch, filters),
    }
