"""Signs of lost bone: empty marrow, and plates that are thinned or breached."""

import numpy as np
from scipy import ndimage

from mandiscan.cbct.features.filters import Filters
from mandiscan.cbct.grid import Array
from mandiscan.cbct.mandible.lines import DEPTHS_MM, PLATE_MM, SAMPLE_MM, Arch

HOLLOW_DENSITY = 0.15  # no trabeculae
USUAL_MARROW = 0.35  # a denser neighbour is a root or a focus, and no measure of what is missing


def signs_of_lysis(arch: Arch, filters: Filters) -> dict[str, Array]:
    width_mm = filters.average(np.maximum(arch.width_mm, 4), 1, 1)
    # The emptiest 3 mm cube: the canal is too narrow to hold one, and one trabecula spoils it.
    cubes = ndimage.maximum_filter(filters.blur(arch.density, 0.5, 0.5, 0.5), filters.size(2, 2, 2))
    void = filters.average(cubes.min(axis=-1, where=arch.marrow, initial=0.6), 0.7, 0.7).clip(0)
    hollow = np.clip(1.5 - filters.blur(arch.density, 0.5, 0.7, 0.3) / HOLLOW_DENSITY, 0, 1) * arch.inside
    hollow_share = filters.average(hollow.sum(axis=-1) * SAMPLE_MM / width_mm, 0.7, 0.7)
    in_plate = np.minimum(*arch.depths_mm) < PLATE_MM
    bone = arch.density.clip(0, np.where(in_plate, 2, USUAL_MARROW + 0.1)) * arch.inside * SAMPLE_MM
    mass_mm = filters.average(bone.sum(axis=-1), 1, 1)
    plates_mm = (filters.average(bone.sum(axis=-1, where=d < PLATE_MM), 0.7, 0.7) for d in arch.depths_mm)
    plate_loss = np.maximum(*map(filters.loss, plates_mm))
    return {
        "void": np.minimum(void, 1.5 * HOLLOW_DENSITY),
        "void_depth": filters.dip(np.minimum(void, USUAL_MARROW + 0.1)),
        "hollow_share": hollow_share,
        "hollow_prominence": filters.dip(-hollow_share),
        "missing_bone_mm": _missing_bone_mm(arch, filters),
        "bone_loss": filters.loss(mass_mm),
        "density_loss": filters.loss(np.minimum(mass_mm / width_mm, 0.7)),
        "plate_loss": ndimage.minimum_filter(plate_loss, filters.size(2, 2)),  # wider than a foramen
    }


def _missing_bone_mm(arch: Arch, filters: Filters) -> Array:
    """The bone that the neighbours have at the same depth, where this line has next to none."""
    inward = arch.inward(filters.blur(arch.density, 1, 1, 0.5))
    missing = np.minimum(filters.dip(inward), np.where(DEPTHS_MM < PLATE_MM, 1, USUAL_MARROW))
    missing *= np.clip(2 - inward / HOLLOW_DENSITY, 0, 1)
    counted = (DEPTHS_MM > 1) & (arch.width_mm[..., None, None] / 2 > DEPTHS_MM)
    return filters.average(missing.sum(axis=(-2, -1), where=counted) * SAMPLE_MM, 0.7, 0.7).clip(max=2.5)
