"""From the lines' scores to regions: which candidates stand, and how large each is and where."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from mandiscan.cbct.block import Array
from mandiscan.cbct.candidates import Candidate
from mandiscan.cbct.features.table import LineTable
from mandiscan.cbct.mandible.body import CELL_OFFSETS_MM, Body
from mandiscan.cbct.mandible.flatten import ARCH_MM
from mandiscan.schemas.results.cbct import Region

# Tuned on lesions inserted into the nine public scans, and on phantoms.
SUSPECT_SHARE = 0.3  # of a candidate's lines must reach the model's threshold
FEWEST_LINES = 3  # in each of three slices: a patch of suspect lines outside any candidate
JOIN_MM = 2  # pieces of one type that are this close are one region
GONE = 0.35  # the density under which no plate is left
BREACH_MM2 = 10  # more than a foramen
CRATER_MM = 3  # of the crest, along the arch
FRAGMENT_MM3 = 6
BALL_WITHOUT_ENDS = 0.79  # of its diameter, once 3% of its volume is cut from each end
# From anatomy.
BOTH_SIDES_MM = 22  # a region that reaches the premolars on both sides is reported once for each
PLACES = {10: "incisor", 17: "canine", 32: "premolar", 56: "molar", 999: "retromolar"}  # up to mm of arch


@dataclass(frozen=True)
class Found:
    region: Region
    extent: Candidate


def find_regions(
    body: Body, candidates: list[Candidate], table: LineTable, scores: Array, threshold: float
) -> list[Found]:
    """`scores` is (heights, places). The most suspect region comes first."""
    suspect = table.listed & (scores >= threshold)
    standing = [each for each in candidates if suspect[each.lines & table.listed].mean() >= SUSPECT_SHARE]
    standing += _patches(body, table, suspect, standing)
    found = [
        Found(_describe(body, extent, float(scores[extent.lines].max())), extent)
        for joined in _joined(standing)
        for extent in _by_side(joined)
    ]
    return sorted(found, key=lambda each: -each.region.score)


def _patches(body: Body, table: LineTable, suspect: Array, standing: list[Candidate]) -> list[Candidate]:
    """A clinic's own model may suspect lines where the network saw nothing. They are a region as they are."""
    for each in standing:
        suspect = suspect & ~ndimage.binary_dilation(each.lines, iterations=2 * JOIN_MM)
    rows = min(FEWEST_LINES, table.listed.any(axis=1).sum())
    pieces, count = ndimage.label(ndimage.binary_opening(suspect, np.ones((rows, FEWEST_LINES))))
    means = table.columns(["mean"])[:, 0]
    patches = []
    for lines in (pieces == number + 1 for number in range(count)):
        is_dense = means[lines[table.listed]].mean() > np.median(means)
        patches.append(Candidate("sclerotic" if is_dense else "lytic", body.outline & lines[..., None]))
    return patches


def _joined(pieces: list[Candidate]) -> list[Candidate]:
    """A root or the canal can part a lesion."""
    joined: list[Candidate] = []
    for piece in pieces:
        reach = ndimage.binary_dilation(piece.lines, iterations=JOIN_MM)
        touches = [each.type == piece.type and (each.lines & reach).any() for each in joined]
        cells = [each.cells for each, near in zip(joined, touches, strict=True) if near]
        joined = [each for each, near in zip(joined, touches, strict=True) if not near]
        joined.append(replace(piece, cells=np.any([piece.cells, *cells], axis=0)))
    return joined


def _by_side(extent: Candidate) -> list[Candidate]:
    places = ARCH_MM[extent.lines.any(axis=0)]
    if min(-places[0], places[-1]) < BOTH_SIDES_MM:
        return [extent]
    return [replace(extent, cells=extent.cells & side[:, None]) for side in (ARCH_MM < 0, ARCH_MM >= 0)]


def _describe(body: Body, extent: Candidate, score: float) -> Region:
    arch = body.flat.arch
    heights, places, cells = np.nonzero(extent.cells)
    middle = round(places.mean())
    points_mm = arch.at(heights, places, CELL_OFFSETS_MM[cells])
    along_mm = points_mm @ np.cross(arch.up, arch.buccal[middle])
    arch_mm = float(ARCH_MM[places].mean())
    is_lytic = extent.type == "lytic"
    at_crest = np.unique(places[heights >= body.crest_mm[places] - 1])
    return Region(
        type=extent.type,
        side="left" if arch_mm >= 0 else "right",
        place=next(name for limit_mm, name in PLACES.items() if abs(arch_mm) < limit_mm),
        arch_mm=round(arch_mm, 1),
        # On the arch: the mean of points on a curve may lie outside the bone.
        centre_mm=arch.at(heights.mean(), middle, CELL_OFFSETS_MM[cells].mean()).round(1).tolist(),
        length_mm=round(_length_mm(along_mm), 1),
        height_mm=np.ptp(heights[body.flat.in_slices[heights]]) + 1,
        width_mm=extent.cells.sum(axis=-1).max(),
        cortical_breach=(breach := is_lytic and _open_mm2(body, extent) >= BREACH_MM2),
        crest=breach and len(at_crest) >= CRATER_MM,
        sequestrum=is_lytic and (body.fragment[extent.lines] > 0.5).sum() >= FRAGMENT_MM3,
        score=round(score, 3),
    )


def _length_mm(along_mm: Array) -> float:
    """Without thin tails, which run on into the marrow or the canal."""
    trimmed_mm = np.ptp(np.percentile(along_mm, (3, 97))) / BALL_WITHOUT_ENDS
    return float(min(np.ptp(along_mm) + 0.5, trimmed_mm + 0.3))


def _open_mm2(body: Body, extent: Candidate) -> int:
    """The area of the jaw's surface, in a region, with no bone within a millimetre."""
    (box,) = ndimage.find_objects(ndimage.maximum_filter(extent.cells, 5).view(np.uint8))
    surface = ~ndimage.binary_erosion(body.outline[box], border_value=1)
    densest = ndimage.maximum_filter(np.nan_to_num(body.density[box], nan=1), 3)
    return int((extent.cells[box] & surface & (densest < GONE)).sum())
