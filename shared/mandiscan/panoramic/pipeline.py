"""From a radiograph to its findings: locate the jaw, trace each side, cluster the widths."""

from collections.abc import Sequence
from math import hypot

import numpy as np

from mandiscan.panoramic.hac import Clustering, hac, moments
from mandiscan.panoramic.jaw import DIRECTIONS
from mandiscan.panoramic.locate import Located, locate
from mandiscan.panoramic.scale import USUAL_SIZES, KnownScale, anatomical_scale, choose_scale
from mandiscan.panoramic.side import Cortex, cortex_not_found, measure_side
from mandiscan.panoramic.standard_view import StandardView
from mandiscan.panoramic.verdict import MAX_SIDE_DIFFERENCE_MM
from mandiscan.reading.images import Radiograph
from mandiscan.schemas.codes import WarningCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Options
from mandiscan.schemas.results.findings import Caution, SideName, Width
from mandiscan.schemas.results.panoramic import Hac, Moments, PanoramicFindings, Side, Sides
from mandiscan.schemas.units import SavedScale, closest_match

# Set on the accuracy benchmark's readings. These are about the least that cover all of them.
UNCERTAINTY_WEIGHT, SPREAD_WEIGHT = 2.5, 1.0


def measure_radiograph(
    radiograph: Radiograph, options: Options, units: Sequence[SavedScale] = ()
) -> PanoramicFindings:
    """Raises `Refusal` if this is no panoramic, or if neither side can be measured."""
    view = StandardView.of(radiograph)
    located = locate(view.pixels)
    anatomy = anatomical_scale(located.jaw.mm_per_px, located.cut_at_the_sides)
    scale = choose_scale(options, radiograph, closest_match(units, radiograph.header.study.unit), anatomy)
    cortices, lost = _measure_sides(located, view.placed(options), scale.mm_per_px)

    clusterings = {name: hac(cortex.widths_px * scale.mm_per_px) for name, cortex in cortices.items()}
    mean, variance, skewness, kurtosis = np.mean([moments(each) for each in clusterings.values()], axis=0)
    features = Moments(
        mean=round(mean, 2),
        variance=round(variance, 5),
        skewness=round(skewness, 3),
        kurtosis=round(kurtosis, 3),
    )
    found = {name: _side(cortices[name], clusterings[name], scale.mm_per_px, view) for name in cortices}
    for name, side in found.items():
        side.placed_by_hand = options.place(name) is not None
    sides = Sides(right=found.get("right"), left=found.get("left"))
    mcw = _with_interval(features.mean, scale, list(cortices.values()))
    return PanoramicFindings(
        size_px=(radiograph.pixels.shape[1], radiograph.pixels.shape[0]),
        pixel_aspect=radiograph.pixel_aspect,
        mirrored=view.mirrored,
        method=options.method,
        scale=scale.public(),
        mcw=mcw,
        sides=sides,
        mci=sides.worse_mci(),
        mixed_dentition=located.mixed_dentition,
        features=features,
        warnings=[
            *radiograph.warnings,
            *scale.warnings,
            *lost,
            *_image_cautions(located, scale, view.mirrored),
            *erosion_cautions(sides),
        ],
    )


def _measure_sides(
    located: Located, options: Options, mm_per_px: float
) -> tuple[dict[SideName, Cortex], list[Caution]]:
    cortices, refusals = {}, {}
    for name in DIRECTIONS:
        try:
            cortices[name] = measure_side(located, name, options, mm_per_px)
        except Refusal as refusal:
            refusals[name] = refusal
    if not cortices:
        raise refusals["right"]
    # The edge of a ghost shadow can pass for a short piece of border, but not for the long stretch behind it.
    if all(cortex.partly_hidden and not cortex.erosion for cortex in cortices.values()):
        raise next(iter(refusals.values()), cortex_not_found())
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


def _side(cortex: Cortex, clustering: Clustering, mm_per_px: float, view: StandardView) -> Side:
    lower, upper = view.in_upload(cortex.lower), view.in_upload(cortex.upper)
    # Left to right in the picture on both sides, so that a client can interpolate in x.
    order = slice(None, None, 1 if lower[0, 0] < lower[-1, 0] else -1)
    erosion = cortex.erosion
    return Side(
        mcw_mm=round(clustering.mean, 2),
        mcw_px=round(clustering.mean / mm_per_px, 2),
        site=view.in_upload(cortex.site).tolist(),
        lower_margin=lower[order].tolist(),
        upper_margin=upper[order].tolist(),
        widths_mm=np.round(cortex.widths_px[order] * mm_per_px, 2).tolist(),
        kept=clustering.kept[order].tolist(),
        hac=Hac(k=clustering.k, kept=int(clustering.kept.sum()), total=len(clustering.considered)),
        mci=erosion.mci if erosion else None,
        graded_outline=view.in_upload(erosion.outline).tolist() if erosion else [],
        eroded=bool(erosion and erosion.mci.grade != "C1"),
        indistinct=cortex.indistinct,
    )


def _with_interval(width_mm: float, scale: KnownScale, cortices: list[Cortex]) -> Width:
    """Join the errors of the scale, the tracing and the pixel with how much the cortex itself varies."""
    uncertainty_px = np.mean([cortex.uncertainty_px for cortex in cortices])
    spread_px = np.concatenate([cortex.widths_px for cortex in cortices]).std()
    tracing_mm = hypot(UNCERTAINTY_WEIGHT * uncertainty_px, SPREAD_WEIGHT * spread_px, 1) * scale.mm_per_px
    below, above = (hypot(tracing_mm, width_mm * error) for error in scale.errors)
    return Width(mm=width_mm, interval_mm=(round(max(width_mm - below, 0), 2), round(width_mm + above, 2)))


def erosion_cautions(sides: Sides) -> list[Caution]:
    eroded = " and ".join(name for name, side in sides.measured().items() if side.eroded or side.indistinct)
    detail = (
        f"The cortex's inner margin is layered or indistinct on the {eroded}, "
        "which can be a sign of low bone density."
    )
    return [Caution(code=WarningCode.CORTEX_ERODED, detail=detail)] if eroded else []


def _image_cautions(located: Located, scale: KnownScale, mirrored: bool) -> list[Caution]:
    cautions = [
        (
            scale.public().estimated,
            WarningCode.SCALE_ESTIMATED,
            f"{scale.detail} Calibrate the unit, or mark a known length, for a narrower interval.",
        ),
        (
            not (USUAL_SIZES[0] < scale.jaw_size < USUAL_SIZES[1] or located.mixed_dentition),
            WarningCode.UNUSUAL_JAW_SIZE,
            f"At this scale the jaw is {scale.jaw_size:.0%} of an average adult's size. Check the scale.",
        ),
        (
            located.negative,
            WarningCode.IMAGE_INVERTED,
            "The picture is a negative. It was measured with bone bright.",
        ),
        (
            mirrored,
            WarningCode.IMAGE_MIRRORED,
            "The DICOM header says that the picture is mirrored: the patient's right is on the right.",
        ),
        (
            located.cut_at_the_sides,
            WarningCode.JAW_CUT_AT_THE_SIDES,
            "A ramus runs out of the picture. Check that the measured sites lie under the mental foramina.",
        ),
    ]
    return [Caution(code=code, detail=detail) for applies, code, detail in cautions if applies]
