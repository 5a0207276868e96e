"""The inferior cortical width under the mental foramen, and the cortex's share of the bone."""

import numpy as np
from scipy import ndimage

from mandiscan.cbct.block import Array, Block
from mandiscan.cbct.mandible.body import CELL_OFFSETS_MM, CREST_MM, NECKS_MM, SOLID, Body
from mandiscan.cbct.mandible.flatten import ARCH_MM
from mandiscan.schemas.results.findings import Width

COARSEST_MM = 0.65  # a 3 mm cortex needs about five voxels
FORAMEN_MM = (19, 27, 35)  # along the arch from the midline: nearest, usual and farthest
FORAMEN_HEIGHT_MM = (8, 20)
RISE_MM = np.arange(-4, 12, 0.1)  # along the border's normal
ACROSS_MM = np.arange(-5, 5.1, 0.5)
SOFT_TISSUE = (-0.25, 0.35)  # densities: air is near -0.6, and fat near -0.1


def cortical_width(body: Body, scan: Block) -> tuple[Width | None, Array]:
    """The mean of the sides that show their border, measured on the scan's own voxels.

    Also the outer and the inner margin where each side was measured: (sides, 2, 3) in patient mm.
    """
    voxel_mm, sites = float(scan.spacing_mm.max()), []
    for sign in (-1, 1) if voxel_mm <= COARSEST_MM and body.flat.arch.has_chin else ():
        site = _foramen(body, sign)
        found = [_margins_mm(body, scan, place) for place in range(site - 3, site + 4)]
        margins = sorted((each for each in found if each is not None), key=_width_mm)
        if len(margins) >= 4:
            sites.append(margins[len(margins) // 2])
    if not sites:
        return None, np.empty((0, 2, 3))
    sides = [_width_mm(site) for site in sites]
    mm, error_mm = float(np.mean(sides)), max(voxel_mm, 0.2, float(np.ptp(sides)) / 2)
    interval_mm = (round(mm - error_mm, 2), round(mm + error_mm, 2))
    return Width(mm=round(mm, 2), interval_mm=interval_mm), np.array(sites)


def _width_mm(margins_mm: Array) -> float:
    return float(np.linalg.norm(margins_mm[1] - margins_mm[0]))


def _foramen(body: Body, sign: int) -> int:
    """The place of the darkest spot in the buccal plate, or the usual place if there is none."""
    nearest, usual, farthest = FORAMEN_MM
    window = body.marrow_lines & (sign * ARCH_MM >= nearest) & (sign * ARCH_MM <= farthest)
    window &= (body.above_border_mm >= FORAMEN_HEIGHT_MM[0]) & (body.above_border_mm <= FORAMEN_HEIGHT_MM[1])
    plate = ndimage.uniform_filter(body.plates[1], 3)
    if window.any() and plate[window].min() < 0.8 * np.median(plate[window]):
        return int(np.nonzero(window)[1][plate[window].argmin()])
    return int(np.searchsorted(ARCH_MM, sign * usual))


def _margins_mm(body: Body, scan: Block, place: int) -> Array | None:
    """The cortex's margins at half its height, on the normal through a cross-section's lowest point."""
    arch, floor_mm = body.flat.arch, body.border_mm[place]
    if not body.has_bone[:, place].any():
        return None
    near = slice(place - 6, place + 7)
    along = arch.points_mm[place + 1] - arch.points_mm[place - 1]
    normal = arch.up - np.polyfit(ARCH_MM[near], body.border_mm[near], 1)[0] * along / np.linalg.norm(along)
    middle_mm = CELL_OFFSETS_MM[0] + body.middle_cells[min(round(floor_mm + 2), NECKS_MM), place]
    feet_mm = arch.at(floor_mm, place, middle_mm + ACROSS_MM)
    points_mm = feet_mm[:, None] + RISE_MM[:, None] * normal / np.linalg.norm(normal)
    section = body.flat.levels.density(scan.at(points_mm, outside=np.nan))

    smooth = ndimage.uniform_filter(np.nan_to_num(section), 3)
    starts = np.where((smooth > 0.5).any(axis=1), (smooth > 0.5).argmax(axis=1), len(RISE_MM))
    lowest = round(np.mean(np.nonzero(starts <= starts.min() + 2)[0]))
    profile = section[max(lowest - 1, 0) : lowest + 2].mean(axis=0)
    start = starts[lowest]
    if not 10 <= start < len(RISE_MM) - 60 or not SOFT_TISSUE[0] < profile[start - 10] < SOFT_TISSUE[1]:
        return None  # the border is at the edge of the scan
    peak = start + int(np.nan_to_num(profile[start : start + 20]).argmax())
    if not profile[peak] > 0:
        return None
    plateau = np.median(profile[start:][profile[start:] > 0.8 * profile[peak]])
    marrow = np.nanpercentile(profile[peak:], 25)
    beyond = np.nonzero(profile[peak:] < (plateau + marrow) / 2)[0]
    if marrow > SOLID * plateau or not len(beyond):
        return None  # dense marrow hides the inner margin
    if floor_mm + RISE_MM[peak + beyond[0]] > body.crest_mm[place] - CREST_MM:
        return None  # the bone is solid up to its crest
    outer = start - 10 + int((profile[start - 10 :] > plateau / 2).argmax())
    return points_mm[lowest, [outer, peak + beyond[0]]]  # type: ignore[no-any-return]


def cortex_share(body: Body) -> float:
    """The share of the examined bone that is as dense as cortex."""
    lines = body.examined & (body.above_border_mm <= NECKS_MM)
    return float((body.flat.density[lines][body.samples_in_bone(lines)] > SOLID).mean())
