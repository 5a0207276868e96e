"""A panoramic's findings with a reviewer's margins, calipers and grade in place of the software's."""

from math import hypot, sqrt

import numpy as np

from mandiscan.panoramic.cutoffs import NORMALS
from mandiscan.panoramic.hac import END_WIDTHS, Clustering, moments
from mandiscan.panoramic.networks import Array
from mandiscan.panoramic.pipeline import erosion_cautions
from mandiscan.panoramic.scale import MARKING_ERROR_PX, stated_scale
from mandiscan.reading.images import Radiograph
from mandiscan.schemas.codes import ErrorCode, WarningCode
from mandiscan.schemas.edits import SIDES, Caliper, Edits, Margins
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Options
from mandiscan.schemas.results.findings import Caution, SideName, Width
from mandiscan.schemas.results.panoramic import Hac, Mci, Moments, PanoramicFindings, Side, Sides
from mandiscan.schemas.units import SavedScale

POSSIBLE_WIDTHS_MM = (0.3, 12)  # from anatomy: cortices of 1 to 8 mm are seen
READING_ERROR_MM = 0.3  # assumed, as half a 95% interval: we have no repeated readings by clinicians
SHORTEST_MARGIN_MM = 3
# After any other refusal the picture or its scale is wrong, and so would a length on it be.
MEASURABLE_AFTER = (
    ErrorCode.NOT_PANORAMIC,
    ErrorCode.IMAGE_TOO_SMALL,
    ErrorCode.BORDER_NOT_VISIBLE,
    ErrorCode.CORTEX_NOT_FOUND,
    ErrorCode.SITE_MISPLACED,
)
_REMADE_WARNINGS = (WarningCode.ONE_SIDE_ONLY, WarningCode.CORTEX_ERODED)


def unmeasured(
    radiograph: Radiograph, options: Options, saved: SavedScale | None, refusal: Refusal
) -> PanoramicFindings:
    """Findings with no side, of an image that the software refused. They are fit only to be edited."""
    scale = stated_scale(options, radiograph, saved)
    if not scale or (scale.resizable and radiograph.stated.resized):
        raise Refusal(
            ErrorCode.SCALE_UNKNOWN,
            "A length on this image cannot be given in mm: its scale is not known. "
            "Enter its pixel size, or mark an object of known length.",
        )
    detail = "The software could not measure this image, and its scale was not checked against the jaw."
    return PanoramicFindings(
        size_px=(radiograph.pixels.shape[1], radiograph.pixels.shape[0]),
        pixel_aspect=radiograph.pixel_aspect,
        mirrored=radiograph.mirrored,
        method="edges",
        scale=scale.public().model_copy(update={"jaw_size": None}),
        mcw=Width(mm=0, interval_mm=(0, 0)),
        sides=Sides(right=None, left=None),
        features=Moments(mean=0, variance=0, skewness=0, kurtosis=0),
        warnings=[*radiograph.warnings, *scale.warnings, Caution(code=refusal.code, detail=detail)],
    )


def edit_findings(findings: PanoramicFindings, edits: Edits) -> PanoramicFindings:
    """Of `findings`, only the software's sides are used. Raises `Refusal` for an edit that cannot be."""
    sides = Sides(right=_edited_side(findings, "right", edits), left=_edited_side(findings, "left", edits))
    if not sides.measured():
        raise _unusable("No side is left. Measure one by hand, or reject the result.")
    mci = sides.worse_mci()
    if edits.erosion_grade:
        mci = Mci(grade=edits.erosion_grade, score=mci and mci.score, by_hand=True)
        for side in sides.measured().values():
            side.mci, side.eroded = None, False
    changed: dict[str, object] = {"sides": sides, "mci": mci, "warnings": _warnings(findings, sides, edits)}
    if any(map(edits.of_side, SIDES)):
        features = _moments(sides)
        changed |= {"features": features, "mcw": _with_interval(features.mean, findings, sides)}
    return findings.model_copy(update=changed)


def _edited_side(findings: PanoramicFindings, name: SideName, edits: Edits) -> Side | None:
    found = findings.sides.measured().get(name)
    found = found.model_copy() if found and found.measured_by == "software" else None
    margins, caliper = edits.margins(name), edits.caliper(name)
    if not (margins or caliper):
        return None if edits.dropped_side == name else found

    px = findings.scale.mm_per_px * np.array([findings.pixel_aspect or 1, 1])  # in mm
    lower, upper = _ends(caliper) if caliper else _lines(margins, name)
    _check_place(findings, name, np.vstack([lower, upper]))
    lower, upper = (lower * px, upper * px) if caliper else _on_normals(lower * px, upper * px, name)
    widths_mm = np.linalg.norm(upper - lower, axis=1)
    width_mm = float(widths_mm.mean())
    if not POSSIBLE_WIDTHS_MM[0] <= width_mm <= POSSIBLE_WIDTHS_MM[1]:
        raise _unusable(f"No cortex is {width_mm:.1f} mm wide. Check the {name} side's marks, and the scale.")
    by_hand = {
        "mcw_mm": round(width_mm, 2),
        "mcw_px": round(width_mm / findings.scale.mm_per_px, 2),
        "site": np.round(lower[len(lower) // 2] / px, 2).tolist(),
        "lower_margin": np.round(lower / px, 2).tolist(),
        "upper_margin": np.round(upper / px, 2).tolist(),
        "widths_mm": np.round(widths_mm, 2).tolist(),
        # HAC would drop a mended stretch as an outlier.
        "kept": [True] * len(widths_mm),
        "hac": Hac(k=1, kept=len(widths_mm), total=len(widths_mm)),
        "indistinct": False,
        "placed_by_hand": False,
        "measured_by": "caliper" if caliper else "margins",
    }
    return Side.model_validate(dict(found or {}) | by_hand)


def _ends(caliper: Caliper) -> tuple[Array, Array]:
    """As two margins of one point each, the lower first."""
    upper, lower = sorted(caliper, key=lambda point: point[1])
    return np.array([lower]), np.array([upper])


def _lines(margins: Margins | None, name: SideName) -> tuple[Array, Array]:
    if not (margins and margins.lower and margins.upper):
        raise _unusable(f"The {name} side has no traced margins. Draw both, or use a caliper.")
    return np.array(margins.lower), np.array(margins.upper)


def _check_place(findings: PanoramicFindings, name: SideName, points: Array) -> None:
    if (points > findings.size_px).any():
        raise _unusable(f"A mark on the {name} side lies outside the picture.")
    # With some room, since the jaw's midline is seldom exactly the picture's.
    across = points[:, 0].mean() / findings.size_px[0]
    is_on_the_left = (name == "right") != findings.mirrored
    if across > 0.55 if is_on_the_left else across < 0.45:
        raise _unusable(
            f"The marks for the patient's {name} side are on the other side of the jaw. "
            f"It is on the {'left' if is_on_the_left else 'right'} of this picture."
        )


def _on_normals(lower: Array, upper: Array, name: SideName) -> tuple[Array, Array]:
    """Pairs of points, in mm, on evenly spaced normals of the lower margin that meet the upper one."""
    lower = lower[np.argsort(lower[:, 0])]
    run = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(lower, axis=0), axis=1))])
    too_short = _unusable(f"The {name} side's margins must face each other for {SHORTEST_MARGIN_MM} mm.")
    if run[-1] < SHORTEST_MARGIN_MM:
        raise too_short
    along = np.linspace(0, run[-1], NORMALS)
    feet = np.column_stack([np.interp(along, run, each) for each in lower.T])
    # A parabola gives the direction, so that a bump in the line does not tilt its normals.
    bend, slope, _ = np.polyfit(along, feet, 2)
    tangents = 2 * bend * along[:, None] + slope
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    normals = tangents[:, ::-1] * (1, -1)  # up the picture
    depths = np.array(
        [_depth(upper - foot, *axes) for foot, *axes in zip(feet, tangents, normals, strict=True)]
    )
    met = ~np.isnan(depths)
    if np.count_nonzero(met) * along[1] < SHORTEST_MARGIN_MM:
        raise too_short
    if depths[met].min() <= 0:
        raise _unusable(f"The {name} side's inner margin must stay above the lower border.")
    return feet[met], (feet + depths[:, None] * normals)[met]


def _depth(line: Array, tangent: Array, normal: Array) -> float:
    """Where a line crosses the normal through the origin, or NaN."""
    order = np.argsort(along := line @ tangent)
    return float(np.interp(0, along[order], (line @ normal)[order], left=np.nan, right=np.nan))


def _moments(sides: Sides) -> Moments:
    """A caliper gives one width, and so nothing but the mean."""
    traced = [np.array(side.widths_mm[END_WIDTHS:-END_WIDTHS] or side.widths_mm) for side in sides.traced()]
    each = [moments(Clustering(1, widths > 0, widths, 0)) for widths in traced]
    _, variance, skewness, kurtosis = np.mean(each or [(0, 0, 0, 0)], axis=0)
    return Moments(
        mean=round(np.mean([side.mcw_mm for side in sides.measured().values()]), 2),
        variance=round(variance, 5),
        skewness=round(skewness, 3),
        kurtosis=round(kurtosis, 3),
    )


def _with_interval(width_mm: float, findings: PanoramicFindings, sides: Sides) -> Width:
    """The scale's error, joined with the reviewer's or the software's, whichever is larger."""
    low, high = findings.scale.factors
    errors_mm = []
    for side in sides.measured().values():
        if side.measured_by == "software":
            was = findings.mcw
            errors_mm.append(sqrt(max((was.interval_mm[1] - was.mm) ** 2 - (was.mm * (high - 1)) ** 2, 0)))
        else:
            errors_mm.append(hypot(READING_ERROR_MM, MARKING_ERROR_PX * findings.scale.mm_per_px))
    below, above = (hypot(max(errors_mm), width_mm * (factor - 1)) for factor in (low, high))
    return Width(mm=width_mm, interval_mm=(round(max(width_mm - below, 0), 2), round(width_mm + above, 2)))


def _warnings(findings: PanoramicFindings, sides: Sides, edits: Edits) -> list[Caution]:
    warnings = [warning for warning in findings.warnings if warning.code not in _REMADE_WARNINGS]
    for name in (name for name in SIDES if name not in sides.measured()):
        detail = f"The {name} side was {'left out' if edits.dropped_side == name else 'not measured'}."
        warnings.append(Caution(code=WarningCode.ONE_SIDE_ONLY, detail=detail))
    return warnings + erosion_cautions(sides)


def _unusable(detail: str) -> Refusal:
    return Refusal(ErrorCode.EDIT_UNUSABLE, detail)
