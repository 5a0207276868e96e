"""Tell head from feet by the anatomy. Some files do not say which end is up, and some are wrong."""

from dataclasses import replace

import numpy as np

from mandiscan.cbct.grid import Grid
from mandiscan.cbct.mandible.lines import MIDDLE, flatten, perpendicular_lines
from mandiscan.cbct.mandible.locate import SEARCH_MM_PER_PX, Seed
from mandiscan.cbct.mandible.segmentation import BONE_DENSITY, field_of_view
from mandiscan.reading.images import Volume
from mandiscan.schemas.codes import WarningCode
from mandiscan.schemas.results.findings import Caution

REACH_MM = (2.5, 6)  # how far over and under a slice bone is looked for: at least, and at most
END_LINES = 5
TURNED_OVER = Caution(
    code=WarningCode.UPSIDE_DOWN,
    detail="The slices run from head to feet, though their positions say otherwise. They were turned over. "
    "Check left and right on the overlay.",
)


def set_upright(volume: Volume, seeds: list[Seed]) -> tuple[Volume, Seed]:
    """The volume with its lower border first, and the best of the seeds in it."""
    best = seeds[0]
    assumed = any(warning.code == WarningCode.SLICE_ORDER_ASSUMED for warning in volume.warnings)
    votes = np.array([_rise(volume, seed) for seed in seeds[1:]])
    # Stated positions give way only to evidence that is all on one side.
    certain = best.has_chin and votes.max() < 0.25 and votes.mean() <= -0.4 and len(votes) >= 3
    if not (votes.sum() < 0 if assumed else certain):
        return volume, best
    last = len(volume.voxels) - 1
    reverse = np.diag([-1.0, 1, 1, 1])
    reverse[0, 3] = last
    turned = replace(
        volume,
        voxels=volume.voxels[::-1],
        to_patient_mm=volume.to_patient_mm @ reverse,
        missing_slices=tuple(last - index for index in volume.missing_slices),
        warnings=volume.warnings if assumed else (*volume.warnings, TURNED_OVER),
    )
    return turned, replace(best, slice=last - best.slice)


def _rise(volume: Volume, seed: Seed) -> float:
    """From -1 to 1: the bone over the two ends of an arch, less the bone under them.

    An arch ends where the lower border climbs through its slice, or at the back of the ramus. Either way
    the jaw goes on upward from there.
    """
    grid = Grid.over(volume, SEARCH_MM_PER_PX, slab_mm=0)
    reach = min(round(REACH_MM[1] / grid.slab_mm), seed.slice, len(grid) - 1 - seed.slice)
    if reach * grid.slab_mm < REACH_MM[0]:
        return 0
    ends = perpendicular_lines(seed.centreline)[np.r_[:END_LINES, -END_LINES:0]]
    over, under = (seed.levels.density(grid.slab(seed.slice + step)) for step in (reach, -reach))
    seen = flatten(field_of_view(over), ends, SEARCH_MM_PER_PX)[:, MIDDLE] > 0.5
    bone = [(flatten(image, ends, SEARCH_MM_PER_PX) > BONE_DENSITY).any(axis=1) for image in (over, under)]
    return float(bone[0].mean() - (bone[1] & seen).mean())
