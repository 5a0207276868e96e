"""From a radiograph to its findings: locate the jaw, trace each side, cluster the widths."""

from collections.abc import Sequence
from math import hypot

import cv2
import numpy as np

from mandiscan.panoramic.hac import Clustering, hac, moments
from mandiscan.panoramic.jaw import DIRECTIONS
from mandiscan.panoramic.locate import Located, locate
from mandiscan.panoramic.networks import Array
from mandiscan.panoramic.scale import KnownScale, choose_scale, matching_unit
from mandiscan.panoramic.side import Cortex, cortex_not_found, measure_side
from mandiscan.panoramic.verdict import MAX_SIDE_DIFFERENCE_MM
from mandiscan.reading.images import Radiograph
from mandiscan.schemas.codes import WarningCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Options, Unit
from mandiscan.schemas.results.findings import Caution, SideName, Width
from mandiscan.schemas.results.panoramic import Hac, Moments, PanoramicFindings, Side, Sides

# Set on the accuracy benchmark's readings. These cover all of them; a tenth less covers under 95%.
DOUBT_WEIGHT, SPREAD_WEIGHT = 2.5, 0.85
USUAL_SIZES = (0.78, 1.22)


def measure_radiograph(
    radiograph: Radiograph, options: Options, units: Sequence[Unit] = ()
) -> PanoramicFindings:
    """Raises `Refusal` if this is no panoramic, or if neither side can be measured."""
    pixels, stretch = _square_pixels(radiograph)
    located = locate(pixels)
    saved = matching_unit(units, radiograph.header.study)
    scale = choose_scale(options, radiograph.stated, saved, located.jaw.mm_per_px, located.cut_at_the_sides)
    cortices, lost = _measure_sides(pixels, located, _stretched(options, stretch), scale.mm_per_px)

    clusterings = {name: hac(cortex.widths_px * scale.mm_per_px) for name, cortex in cortices.items()}
    mean, variance, skewness, kurtosis = np.mean([moments(each) for each in clusterings.values()], axis=0)
    features = Moments(
        mean=round(mean, 2),
        variance=round(variance, 5),
        skewness=round(skewness, 3),
        kurtosis=round(kurtosis, 3),
    )
    found = {name: _side(cortices[name], clusterings[name], scale.mm_per_px, stretch) for name in cortices}
    sides = Sides(right=found.get("right"), left=found.get("left"))
    mcw = _with_interval(features.mean, scale, list(cortices.values()))
    return PanoramicFindings(
        size_px=(radiograph.pixels.shape[1], radiograph.pixels.shape[0]),
        method=options.method,
        scale=scale.public(),
        mcw=mcw,
        sides=sides,
        features=features,
        warnings=[
            *radiograph.warnings,
            *lost,
            *_image_cautions(located, scale, sides),
        ],
    )


def _square_pixels(radiograph: Radiograph) -> tuple[Array, float]:
    """The picture with its columns resampled to the rows' spacing, and the factor by which it grew."""
    rows, columns = radiograph.pixels.shape
    wanted = max(1, round(columns * radiograph.pixel_aspect))
    if wanted == columns:
        return radiograph.pixels, 1
    return cv2.resize(radiograph.pixels, (wanted, rows)), wanted / columns


def _stretched(options: Options, stretch: float) -> Options:
    places = {name: getattr(options, name) for name in ("roi_right", "roi_left", "site_right", "site_left")}
    moved = {
        name: tuple(value * (1 if index % 2 else stretch) for index, value in enumerate(place))
        for name, place in places.items()
        if place
    }
    return options.model_copy(update=moved)


def _measure_sides(
    pixels: Array, located: Located, options: Options, mm_per_px: float
) -> tuple[dict[SideName, Cortex], list[Caution]]:
    cortices, refusals = {}, {}
    for name in DIRECTIONS:
        try:
            cortices[name] = measure_side(pixels, located, name, options, mm_per_px)
        except Refusal as refusal:
            refusals[name] = refusal
    if not cortices:
        raise refusals["right"]
    # What hides part of a border can pass for the rest of it, so such a side needs the other's support.
    hidden = [name for name, cortex in cortices.items() if cortex.partly_hidden]
    difference_mm = np.ptp([cortex.widths_px.mean() for cortex in cortices.values()]) * mm_per_px
    if len(hidden) == 1 and difference_mm > MAX_SIDE_DIFFERENCE_MM:
        del cortices[hidden[0]]
        refusals[hidden[0]] = cortex_not_found()
    return cortices, [
        Caution(code=WarningCode.ONE_SIDE_ONLY, detail=f"The {name} side was not measured. {refusal.detail}")
        for name, refusal in refusals.items()
    ]


def _side(cortex: Cortex, clustering: Clustering, mm_per_px: float, stretch: float) -> Side:
    def in_upload(points: Array) -> Array:
        return np.round((points + 0.5) / (stretch, 1) - 0.5, 2)

    # Left to right in the picture on both sides, so that a client can interpolate in x.
    order = slice(None, None, 1 if cortex.lower[0, 0] < cortex.lower[-1, 0] else -1)
    return Side(
        mcw_mm=round(clustering.mean, 2),
        mcw_px=round(clustering.mean / mm_per_px, 2),
        site=in_upload(cortex.site).tolist(),
        lower_margin=in_upload(cortex.lower[order]).tolist(),
        upper_margin=in_upload(cortex.upper[order]).tolist(),
        widths_mm=np.round(cortex.widths_px[order] * mm_per_px, 2).tolist(),
        kept=clustering.kept[order].tolist(),
        hac=Hac(k=clustering.k, kept=int(clustering.kept.sum()), total=len(clustering.considered)),
        eroded=cortex.eroded,
        indistinct=cortex.indistinct,
    )


def _with_interval(width_mm: float, scale: KnownScale, cortices: list[Cortex]) -> Width:
    """Join the errors of the scale, the tracing and the pixel with how much the cortex itself varies."""
    doubt_px = np.mean([cortex.doubt_px for cortex in cortices])
    spread_px = np.concatenate([cortex.widths_px for cortex in cortices]).std()
    tracing_mm = hypot(DOUBT_WEIGHT * doubt_px, SPREAD_WEIGHT * spread_px, 1) * scale.mm_per_px
    below, above = (hypot(tracing_mm, width_mm * error) for error in scale.errors)
    return Width(mm=width_mm, interval_mm=(round(max(width_mm - below, 0), 2), round(width_mm + above, 2)))


def _image_cautions(located: Located, scale: KnownScale, sides: Sides) -> list[Caution]:
    size = scale.mm_per_px / located.jaw.mm_per_px
    eroded = " and ".join(name for name, side in sides.measured().items() if side.in_doubt)
    cautions = [
        (
            scale.public().estimated,
            WarningCode.SCALE_ESTIMATED,
            f"{scale.detail} Give the unit's pixel size and magnification for a narrower interval.",
        ),
        (
            not USUAL_SIZES[0] < size < USUAL_SIZES[1],
            WarningCode.UNUSUAL_JAW_SIZE,
            f"At this scale the jaw is {size:.0%} of an average adult's size. Check the scale.",
        ),
        (located.negative, "image_inverted", "The picture is a negative. It was measured with bone bright."),
        (
            located.cut_at_the_sides,
            WarningCode.JAW_CUT_AT_THE_SIDES,
            "A ramus runs out of the picture. Check that the measured sites lie under the mental foramina.",
        ),
        (
            bool(eroded),
            WarningCode.CORTEX_ERODED,
            f"The cortex's inner margin is layered or indistinct on the {eroded}, "
            "which can be a sign of low bone density.",
        ),
    ]
    return [Caution(code=code, detail=detail) for applies, code, detail in cautions if applies]
