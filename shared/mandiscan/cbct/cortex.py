"""The inferior cortical width under the mental foramen, and the cortex's share of the bone."""

import numpy as np
from scipy import ndimage

from mandiscan.cbct.features.table import LineTable
from mandiscan.cbct.mandible.body import ARCH_MM, Body
from mandiscan.cbct.mandible.centreline import tangents
from mandiscan.cbct.mandible.landmarks import BODY_MM, has_bone
from mandiscan.cbct.mandible.lines import MIDDLE
from mandiscan.cbct.mandible.segmentation import AIR_DENSITY
from mandiscan.schemas.results.findings import Width

COARSEST_MM = 0.65  # a 3 mm cortex needs about five voxels
FORAMEN_MM = (19, 27, 35)  # along the arch from the midline: nearest, usual and farthest
FORAMEN_HEIGHT_MM = (8, 20)
RISE_MM = np.arange(-4, 12, 0.1)  # along the border's normal
ACROSS_MM = np.arange(-5, 5.1, 0.5)
COMPACT = 0.6  # half-way between cortex and ordinary marrow


def cortical_width(body: Body, table: LineTable) -> Width | None:
    """The mean of the sides that show their border, measured on the scan's own voxels."""
    voxel_mm = max(body.grid.volume.spacing_mm)
    if voxel_mm > COARSEST_MM or not body.has_chin:
        return None
    sides = []
    for sign in (-1, 1):
        site = _foramen(body, table, sign)
        widths = [width for place in range(site - 3, site + 4) if (width := _width_mm(body, table, place))]
        if len(widths) >= 4:
            sides.append(float(np.median(widths)))
    if not sides:
        return None
    mm, error_mm = float(np.mean(sides)), max(voxel_mm, 0.2, float(np.ptp(sides)) / 2)
    return Width(mm=round(mm, 2), interval_mm=(round(mm - error_mm, 2), round(mm + error_mm, 2)))


def _foramen(body: Body, table: LineTable, sign: int) -> int:
    """The place of the darkest spot in the buccal plate, or the usual place if there is none."""
    nearest, usual, farthest = FORAMEN_MM
    window = table.judged & (sign * ARCH_MM >= nearest) & (sign * ARCH_MM <= farthest)
    window &= (table.height_mm >= FORAMEN_HEIGHT_MM[0]) & (table.height_mm <= FORAMEN_HEIGHT_MM[1])
    plate = ndimage.uniform_filter(body.arch.plates()[1], 3)
    if window.any() and plate[window].min() < 0.8 * np.median(plate[window]):
        return int(np.nonzero(window)[1][plate[window].argmin()])
    return int(np.searchsorted(ARCH_MM, sign * usual))


def _width_mm(body: Body, table: LineTable, place: int) -> float | None:
    """The cortex's width at half its height, on the normal through the lowest point of one cross-section."""
    present = has_bone(body)[:, place]
    if not present.any():
        return None
    floor = int(present.argmax())
    slab = min(floor + round(2 / body.grid.slab_mm), len(present) - 1)
    centreline = body.lines[slab, :, MIDDLE]
    along = tangents(centreline)[place]
    near = slice(place - 6, place + 7)
    tilt = np.arctan(-np.polyfit(ARCH_MM[near], table.height_mm[0, near], 1)[0])
    points = centreline[place] + ACROSS_MM[:, None, None] * (along[1], -along[0])
    points = points - (RISE_MM * np.sin(tilt))[:, None] * along
    levels = body.slabs[floor] + RISE_MM * np.cos(tilt) / body.grid.slab_mm
    voxels = np.moveaxis(body.grid.to_voxels(levels, points), -1, 0)
    grey = ndimage.map_coordinates(body.grid.volume.voxels, voxels, np.float32, order=1, cval=np.nan)
    section = body.levels.density(grey)

    smooth = ndimage.uniform_filter(np.nan_to_num(section), 3)
    starts = np.where((smooth > 0.5).any(axis=1), (smooth > 0.5).argmax(axis=1), len(RISE_MM))
    lowest = round(np.mean(np.nonzero(starts <= starts.min() + 2)[0]))
    profile = section[max(lowest - 1, 0) : lowest + 2].mean(axis=0)
    start = starts[lowest]
    if not 10 <= start < len(RISE_MM) - 60 or not AIR_DENSITY < profile[start - 10] < 0.35:
        return None  # the border is at the edge of the scan
    peak = start + int(np.nanargmax(profile[start : start + 20]))
    plateau = np.median(profile[start:][profile[start:] > 0.8 * profile[peak]])
    marrow = np.nanpercentile(profile[peak:], 25)
    beyond = np.nonzero(profile[peak:] < (plateau + marrow) / 2)[0]
    if marrow > COMPACT * plateau or not len(beyond):
        return None  # dense marrow hides the inner margin
    outer = start - 10 + int((profile[start - 10 :] > plateau / 2).argmax())
    return float(RISE_MM[peak + beyond[0]] - RISE_MM[outer])


def cortex_share(body: Body) -> float:
    """The share of the traced body that is as dense as cortex."""
    bone = body.arch.inside & (body.traced & (np.abs(ARCH_MM) <= BODY_MM))[..., None]
    return float((body.arch.density[bone] > COMPACT).mean())
