"""Where each line lies in the jaw, and which lines can be judged. Maps are (slabs, places)."""

import numpy as np
from scipy import ndimage

from mandiscan.cbct.grid import Array
from mandiscan.cbct.mandible.body import ARCH_MM, Body
from mandiscan.cbct.mandible.centreline import LINE_STEP_MM
from mandiscan.cbct.mandible.lines import MIDDLE
from mandiscan.cbct.mandible.segmentation import BONE_DENSITY

BORDER_MM = (4.5, 8.5)  # the solid lower border is dense in everyone; its height is found within these limits
CREST_MM = 3  # the same at the top of a ridge
HIGHEST_MM = 24  # over the border: the necks of the back teeth may be this low
END_MM = 5  # of arch next to a cut end, the edge of the field, or metal
BODY_MM = 64  # along the arch from the midline: the ramus lies beyond
BORDER_SLOPE = 0.3  # how a lower border usually rises along the arch
ROOT_HEIGHT_MM = 19  # assumed at most, for the lowest slice, when the border is under the scan
SOLID_DENSITY = 0.6
METAL_DENSITY = 2.1  # enamel reaches 1.8


def _lines(length_mm: float) -> int:
    return round(length_mm / LINE_STEP_MM) | 1


def _from_ends_mm(present: Array) -> Array:
    """Each line's distance along the arch from the nearer of its slab's first and last line present."""
    after, before = (np.logical_or.accumulate(p, axis=1).cumsum(axis=1) for p in (present, present[:, ::-1]))
    return np.minimum(after, before[:, ::-1]) * LINE_STEP_MM  # type: ignore[no-any-return]


def has_bone(body: Body) -> Array:
    return body.arch.width_mm >= 2


def _is_solid(body: Body) -> Array:
    return body.arch.density[..., MIDDLE - 2 : MIDDLE + 3].mean(axis=-1) > SOLID_DENSITY  # type: ignore[no-any-return]


def above_border_mm(body: Body) -> Array:
    """Each line's height over the jaw's lower border."""
    present, slab_mm = has_bone(body), body.grid.slab_mm
    floor_mm = np.where(present.any(axis=0), present.argmax(axis=0) - 0.5, len(present)) * slab_mm
    if not body.has_floor:
        # The border may be just under the scan: it is, where solid bone runs to an end of the arch.
        hollow = present[0] & ~_is_solid(body)[: round(2 / slab_mm) + 1].any(axis=0)
        hollow_mm = _from_ends_mm(ndimage.binary_opening(hollow, np.ones(_lines(5)))[None])[0]
        unseen_mm = np.where(hollow_mm > 0, np.minimum(4 + BORDER_SLOPE * hollow_mm, ROOT_HEIGHT_MM), 0)
        floor_mm = np.where(present[0], -unseen_mm, floor_mm)
    # A defect in the border does not lift it.
    floor_mm = ndimage.grey_opening(floor_mm, _lines(17), mode="nearest")
    floor_mm = ndimage.gaussian_filter1d(floor_mm, 1.5, mode="nearest")
    return np.arange(len(present))[:, None] * slab_mm - floor_mm  # type: ignore[no-any-return]


def border_height_mm(body: Body, height_mm: Array) -> Array:
    """For each place, the height at which the marrow begins."""
    marrow = (height_mm >= BORDER_MM[0] - 1.5) & ~_is_solid(body)
    first_mm = np.where(marrow, height_mm + 1.3, np.inf).min(axis=0).clip(*BORDER_MM)
    # Nor does a dense focus that rests on the border thicken it.
    return ndimage.grey_opening(ndimage.median_filter(first_mm, 5), _lines(15), mode="nearest")  # type: ignore[no-any-return]


def below_crest_mm(body: Body) -> Array:
    """The height of bone or tooth over each line; infinite if it goes on out of sight."""
    over = body.above[..., MIDDLE - 10 : MIDDLE + 11].max(axis=-1, initial=0) > BONE_DENSITY
    present = np.r_[has_bone(body), over]
    crest = np.where(present[-1], np.inf, len(present) - 0.5 - present[::-1].argmax(axis=0))
    return (crest - np.arange(len(body.slabs))[:, None]) * body.grid.slab_mm


def near_metal(body: Body) -> Array:
    """Implants and fillings are dense, and cast dark streaks."""
    metal = (body.arch.density > METAL_DENSITY) & body.arch.inside
    return ndimage.maximum_filter(metal.any(axis=-1), (3, _lines(2 * END_MM)))  # type: ignore[no-any-return]


def judged_lines(body: Body, height_mm: Array) -> Array:
    """The lines through the body proper: not its border, its crest, its cut ends or the ramus."""
    return (  # type: ignore[no-any-return]
        body.traced
        & (_from_ends_mm(has_bone(body) & body.in_field) > END_MM)
        & (height_mm >= border_height_mm(body, height_mm))
        & (height_mm <= HIGHEST_MM)
        & (below_crest_mm(body) >= CREST_MM)
        & ~near_metal(body)
        & (np.abs(ARCH_MM) <= BODY_MM)
    )
