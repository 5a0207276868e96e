"""Measure one side: find its border, fit a parabola, and take the widths along its normals."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from mandiscan.panoramic import paper
from mandiscan.panoramic.cutoffs import MIN_NORMALS, NORMALS
from mandiscan.panoramic.erosion import Erosion, grade_erosion, graded_baseline
from mandiscan.panoramic.frame import longest_run
from mandiscan.panoramic.jaw import DIRECTIONS, Jaw
from mandiscan.panoramic.locate import Located, border_not_visible
from mandiscan.panoramic.margins import MAP_ALONG_MM, Margins
from mandiscan.panoramic.networks import Array
from mandiscan.panoramic.strip import ALONG_MM, DEPTHS_MM, Baseline
from mandiscan.panoramic.survey import Survey
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Options
from mandiscan.schemas.results.findings import SideName

WINDOW_MM = 20  # the paper's 300 pixels at 300 dpi, less magnification
MIN_WINDOW_MM = 8  # where the rest is cut off or hidden
# The normal through the mental foramen meets the border this far from the midline: as a share of the
# jaw's width, in mm on an average jaw, and the range of shares in which a caller may place it.
FORAMEN_SHARE = 0.158
FORAMEN_MM = 31
SITE_RANGE = (0.04, 0.32)
MAX_MARGIN_UNCERTAINTY_MM = 0.45  # 98% of real sides have less; the grossly wrong ones had more
# A margin that leaves the cortex's edge for a streak inside it makes a step in the widths.
MAX_WIDTH_RATIO = 1.8
SECOND_SITE_MM = -8  # under the first molar
CONFIRMS_WITHIN_MM = 0.4  # a width there that is this near confirms the first, and the site then stays

Roi = tuple[int, int, int, int]


@dataclass(frozen=True)
class Cortex:
    """One side's margins, in pixels: a pair of points on each normal, running toward the chin."""

    site: Array  # (2,)
    lower: Array  # (n, 2)
    upper: Array
    uncertainty_px: float  # how far the inner margin's other candidates lie
    indistinct: bool
    partly_hidden: bool  # much of the window was unusable, and the caller did not choose the rest
    erosion: Erosion | None = None

    @property
    def widths_px(self) -> Array:
        widths: Array = np.linalg.norm(self.upper - self.lower, axis=1)
        return widths


def measure_side(located: Located, side: SideName, options: Options, mm_per_px: float) -> Cortex:
    """Raises `Refusal` if this side cannot be measured. Points in `options` are in the located pixels."""
    roi = options.roi_right if side == "right" else options.roi_left
    place = options.place(side)
    aim = _chosen(located.jaw, side, place) if place else under_foramen(located, side, mm_per_px)
    survey = Survey.of(located, side, aim)
    site_mm = 0 if place else survey.off_the_chin_mm()

    def trace_at(along_mm: float) -> Cortex:
        return _trace(located, survey.baseline(along_mm, ALONG_MM[-1]), roi, options.method, mm_per_px)

    cortex = trace_at(site_mm)
    # Toward the chin the jaw leaves the focal trough, and streaks hide a margin that is plain further back.
    if cortex.indistinct and not place and site_mm > SECOND_SITE_MM:
        with suppress(Refusal):
            behind = trace_at(SECOND_SITE_MM)
            if not (behind.indistinct or behind.partly_hidden):
                apart_mm = abs(behind.widths_px.mean() - cortex.widths_px.mean()) * located.jaw.mm_per_px
                confirmed = apart_mm < CONFIRMS_WITHIN_MM and not _has_step(cortex.widths_px)
                cortex = replace(cortex, indistinct=False) if confirmed else behind
    graded = graded_baseline(survey, site_mm)
    return replace(cortex, erosion=grade_erosion(located, graded)) if graded else cortex


def _trace(located: Located, baseline: Baseline, roi: Roi | None, method: str, mm_per_px: float) -> Cortex:
    px = 1 / located.jaw.mm_per_px  # pixels in a strip's mm
    margins = Margins(located.strip(baseline, ALONG_MM, DEPTHS_MM))
    reach_mm = MAP_ALONG_MM[-3] if roi else min(WINDOW_MM / 2 / mm_per_px / px, MAP_ALONG_MM[-3])
    along_mm = np.linspace(-reach_mm, reach_mm, NORMALS)
    lower_mm, upper_mm = (
        np.interp(along_mm, MAP_ALONG_MM, each) for each in (margins.lower.depth_mm, margins.upper.depth_mm)
    )
    lower, upper = (baseline.point(along_mm * px, each * px) for each in (lower_mm, upper_mm))
    usable = _usable(located, margins, along_mm, lower, upper, roi)
    if method == "paper":
        depths_mm = paper.paper_margins(located.strip(baseline, paper.ALONG_MM, paper.DEPTHS_MM))
        lower, upper = (
            baseline.point(along_mm * px, np.interp(along_mm, paper.ALONG_MM, each) * px)
            for each in depths_mm
        )

    uncertainty_mm = float(np.interp(along_mm[usable], MAP_ALONG_MM, margins.upper.uncertainty_mm).mean())
    site = lower[usable][np.abs(along_mm[usable]).argmin()]
    indistinct = uncertainty_mm > MAX_MARGIN_UNCERTAINTY_MM or _has_step((upper_mm - lower_mm)[usable])
    partly_hidden = not roi and usable.stop - usable.start < MIN_NORMALS
    return Cortex(site, lower[usable], upper[usable], uncertainty_mm * px, indistinct, partly_hidden)


def _has_step(widths: Array) -> bool:
    thin, thick = np.percentile(widths, (10, 90))
    return bool(thick > MAX_WIDTH_RATIO * thin)


def under_foramen(located: Located, side: SideName, mm_per_px: float) -> Array:
    share = FORAMEN_SHARE
    if located.cut_at_the_sides:  # the outline's width is not the jaw's
        share = min(max(share, FORAMEN_MM / mm_per_px / located.jaw.extent_px[0]), SITE_RANGE[1])
    return located.jaw.border_at(DIRECTIONS[side] * share)


def _chosen(jaw: Jaw, side: SideName, place: tuple[int, ...]) -> Array:
    """The point of the outline in the middle of the caller's region, or nearest to the caller's site."""
    if len(place) == 4:
        x = place[0] + place[2] / 2
        aim = np.array([x, np.interp(x, *jaw.border.T)])
    else:
        aim = jaw.border[np.linalg.norm(jaw.border - place, axis=1).argmin()]
    from_midline = jaw.from_midline(aim) * DIRECTIONS[side]
    if not SITE_RANGE[0] < from_midline < SITE_RANGE[1]:
        raise Refusal(
            ErrorCode.SITE_MISPLACED,
            f"The place given is not under the {side} premolars or molars. "
            "The patient's right is on the left of the picture, unless the picture is mirrored.",
        )
    return aim


def _usable(
    located: Located,
    margins: Margins,
    along_mm: Array,
    lower: Array,
    upper: Array,
    roi: Roi | None,
) -> slice:
    """The longest run of normals whose border is plain to see, in the picture and in the caller's region."""
    in_picture = located.above_the_edge(lower)
    usable = in_picture & (np.interp(along_mm, MAP_ALONG_MM, margins.clear) > 0.5)
    needed = MIN_WINDOW_MM / (along_mm[1] - along_mm[0])
    if roi:
        in_roi = np.all(
            [(each >= roi[:2]) & (each <= np.add(roi[:2], roi[2:])) for each in (lower, upper)], axis=(0, 2)
        )
        if in_roi.sum() < needed:
            raise Refusal(
                ErrorCode.SITE_MISPLACED,
                f"The region given must hold at least {MIN_WINDOW_MM} mm of the lower cortex.",
            )
        usable &= in_roi
    start, stop = longest_run(usable)
    if stop - start >= needed:
        if margins.burnt_out(along_mm[start], along_mm[stop - 1]):
            raise cortex_not_found()
        return slice(start, stop)
    outline_px = located.jaw.border[np.abs(located.jaw.border[:, 0] - lower[NORMALS // 2, 0]).argmin(), 1]
    if not in_picture.all() or located.box[3] - outline_px < 4 / located.jaw.mm_per_px:
        raise border_not_visible()
    raise cortex_not_found()


def cortex_not_found() -> Refusal:
    return Refusal(
        ErrorCode.CORTEX_NOT_FOUND,
        "The lower border of the jaw cannot be made out below the premolars: it is too dark, blurred, "
        "or hidden by the hyoid bone, a plate, a collar or the chin rest. "
        "Measure it by eye, or on another panoramic.",
    )
