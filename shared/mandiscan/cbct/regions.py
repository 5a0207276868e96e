"""Join suspect lines, along the arch and across slices, into regions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from mandiscan.cbct.body import ARCH_MM, Body
from mandiscan.cbct.centreline import LINE_STEP_MM
from mandiscan.cbct.grid import Array
from mandiscan.cbct.table import LineTable
from mandiscan.results.cbct import Region

SMALLEST_MM = 2.5  # a region has at least this much arch by this much height of lines over the threshold
FRINGE = 0.7  # of the threshold: lines that score this much belong to a region that they touch
JOIN_MM = 5  # suspect lines of one type that are this close are one region
BOTH_SIDES_MM = 10  # a region that reaches this far on both sides of the midline is reported once for each
BREACH_LOSS = 0.5
PLACES = {10: "incisor", 17: "canine", 32: "premolar", 56: "molar", 999: "retromolar"}  # up to mm of arch


@dataclass(frozen=True)
class Found:
    region: Region
    lines: Array  # (slabs, places) mask


def find_regions(body: Body, table: LineTable, scores: Array, threshold: float) -> list[Found]:
    """`scores` is (slabs, places). The most suspect region comes first."""
    slab_mm = body.grid.slab_mm
    smallest = SMALLEST_MM / LINE_STEP_MM * min(max(SMALLEST_MM / slab_mm, 1), table.judged.any(axis=1).sum())
    marrow = table.as_map("marrow")
    dense = (table.as_map("dense_core") > 0.45) | (marrow > max(np.nanmedian(marrow), 0.3))
    dense &= ~(table.as_map("bone_loss") > 0.4)
    reach = np.ones((round(JOIN_MM / slab_mm) | 1, round(JOIN_MM / LINE_STEP_MM) | 1), bool)
    found = []
    kinds: dict[Literal["sclerotic", "lytic"], Array] = {"sclerotic": dense, "lytic": ~dense}
    for kind, of_kind in kinds.items():
        cores, _ = ndimage.label(of_kind & (scores >= threshold), np.ones((3, 3)))
        sure = (cores > 0) & (np.bincount(cores.ravel()) >= smallest)[cores]
        suspect = ndimage.binary_propagation(sure, mask=of_kind & (scores >= FRINGE * threshold))
        groups, count = ndimage.label(ndimage.binary_dilation(suspect, reach))
        for number in range(1, count + 1):
            for lines in _by_side(suspect & (groups == number)):
                found.append(Found(_describe(kind, lines, table, scores, slab_mm), lines))  # noqa: PERF401
    return sorted(found, key=lambda each: -each.region.score)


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
