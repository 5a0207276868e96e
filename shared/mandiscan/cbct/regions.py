"""Join suspect lines, along the arch and across slices, into regions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from mandiscan.cbct.features.lysis import USUAL_MARROW
from mandiscan.cbct.features.table import LineTable
from mandiscan.cbct.grid import Array
from mandiscan.cbct.mandible.body import ARCH_MM
from mandiscan.cbct.mandible.centreline import LINE_STEP_MM
from mandiscan.schemas.results.cbct import Region

SMALLEST_MM2 = 0.6  # of arch by height, each line weighted from 0 at the threshold to 1 at the top score
# The symphysis has struts, canals and hollows of its own, so a region there must be larger.
SYMPHYSIS_MM, SYMPHYSIS_WEIGHT = 8, 0.2
FRINGE = 0.85  # of the threshold: lines that score this much belong to a region that they touch
JOIN_MM = 5  # suspect lines of one type that are this close are one region
BOTH_SIDES_MM = 10  # a region that reaches this far on both sides of the midline is reported once for each
BREACH_LOSS = 0.5
PLACES = {10: "incisor", 17: "canine", 32: "premolar", 56: "molar", 999: "retromolar"}  # up to mm of arch


@dataclass(frozen=True)
class Found:
    region: Region
    lines: Array  # (slabs, places) mask


def find_regions(table: LineTable, scores: Array, threshold: float) -> list[Found]:
    """`scores` is (slabs, places). The most suspect region comes first."""
    slab_mm = table.slab_mm
    # A single slice stands for as much height as a small region has.
    line_mm2 = LINE_STEP_MM * max(slab_mm, 2 / table.judged.any(axis=1).sum())
    excess_mm2 = np.nan_to_num(scores - threshold) / max(1 - threshold, 1e-6) * line_mm2
    excess_mm2[:, np.abs(ARCH_MM) <= SYMPHYSIS_MM] *= SYMPHYSIS_WEIGHT
    dense = _is_dense(table)
    # No foramen or fatty pocket takes half of a plate over 3 mm, so a breach counts however small.
    breached = table.as_map("plate_loss") > BREACH_LOSS
    reach = np.ones((round(JOIN_MM / slab_mm) | 1, round(JOIN_MM / LINE_STEP_MM) | 1), bool)
    found = []
    kinds: dict[Literal["sclerotic", "lytic"], Array] = {"sclerotic": dense, "lytic": ~dense}
    for kind, of_kind in kinds.items():
        cores, _ = ndimage.label(of_kind & (scores >= threshold), np.ones((3, 3)))
        sure = (cores > 0) & (np.bincount(cores.ravel(), excess_mm2.ravel()) >= SMALLEST_MM2)[cores]
        sure |= (cores > 0) & breached
        suspect = ndimage.binary_propagation(sure, mask=of_kind & (scores >= FRINGE * threshold))
        groups, count = ndimage.label(ndimage.binary_dilation(suspect, reach))
        for number in range(1, count + 1):
            for lines in _by_side(suspect & (groups == number)):
                found.append(Found(_describe(kind, lines, table, scores, slab_mm), lines))  # noqa: PERF401
    return sorted(found, key=lambda each: -each.region.score)


def _is_dense(table: LineTable) -> Array:
    """Whether each line has gained more bone than it has lost. A model only says that it is suspect."""
    marrow = table.as_map("marrow")
    gain = np.fmax(marrow - min(np.nanmedian(marrow), USUAL_MARROW), table.as_map("focus") - 0.15)
    loss = np.fmax(table.as_map("plate_loss") / 2, table.as_map("missing_bone_mm") / 4)
    return ndimage.gaussian_filter(np.nan_to_num(gain - np.fmax(loss, table.as_map("bone_loss"))), 1) > 0  # type: ignore[no-any-return]


def _by_side(lines: Array) -> list[Array]:
    places = ARCH_MM[lines.any(axis=0)]
    if min(-places[0], places[-1]) < BOTH_SIDES_MM:
        return [lines]
    return [lines & (ARCH_MM < 0), lines & (ARCH_MM >= 0)]


def _describe(
    kind: Literal["sclerotic", "lytic"], lines: Array, table: LineTable, scores: Array, slab_mm: float
) -> Region:
    slabs, places = np.nonzero(lines)
    # The line nearest the middle: the mean of points on a curve may lie outside the bone.
    middle = np.hypot((slabs - slabs.mean()) * slab_mm, (places - places.mean()) * LINE_STEP_MM).argmin()
    arch_mm = float(ARCH_MM[places].mean())
    return Region(
        type=kind,
        side="left" if arch_mm >= 0 else "right",
        place=next(name for limit_mm, name in PLACES.items() if abs(arch_mm) < limit_mm),
        arch_mm=round(arch_mm, 1),
        centre_mm=table.points_mm[lines[table.judged]][middle].round(1).tolist(),
        length_mm=round((np.ptp(places) + 1) * LINE_STEP_MM, 1),
        height_mm=round((np.ptp(slabs) + 1) * slab_mm, 1),
        cortical_breach=kind == "lytic" and table.as_map("plate_loss")[lines].max() > BREACH_LOSS,
        score=round(float(scores[lines].max()), 3),
    )
