"""Decide how many mm of the patient a pixel covers, and how well that is known."""

from dataclasses import dataclass, replace
from math import hypot

from mandiscan.panoramic.header_scale import HeaderScale, header_scale
from mandiscan.reading.images import Radiograph, StatedScale
from mandiscan.schemas.codes import ErrorCode, WarningCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import USUAL_MAGNIFICATION, Calibration, Options
from mandiscan.schemas.results.findings import Caution, Scale, ScaleSource
from mandiscan.schemas.units import SavedScale, UnitName

# Half of each source's 95% interval. Even on a calibrated unit, magnification varies with positioning.
RELATIVE_ERRORS: dict[ScaleSource, float] = {
    "request": 0.02,
    "dicom": 0.02,
    "assumed_magnification": 0.05,
    "anatomy": 0.18,
}
# A jaw's size at the stated scale, over the average adult's. A child of six is about 0.75.
POSSIBLE_SIZES = (0.62, 1.45)
USUAL_SIZES = (0.78, 1.22)
# An export is more often resized than an original, so less is needed to doubt its tags.
USUAL_SIZES_OF_DERIVED = (0.84, 1.16)
MARKING_ERROR_PX = 1.5  # of the distance between two marks, each placed to a pixel
SHORTEST_MARK_PX = 25  # a 5 mm ball at 0.2 mm a pixel
# Horizontal magnification changes by about a tenth when the jaw is a few mm out of the focal layer.
HORIZONTAL_ERROR = 0.1


@dataclass(frozen=True)
class KnownScale:
    """A scale, with the relative errors below and above it."""

    mm_per_px: float
    source: ScaleSource
    detail: str
    may_be: tuple[float, ...] = ()  # the true scale may also be this many times as large
    unit: UnitName | None = None  # whose saved scale went into it
    resizable: bool = False  # it is wrong if the picture was resized after its pixel size was stated
    divided: bool = False  # by a magnification
    jaw_size: float = 1
    header_spacing_mm: float | None = None
    warnings: tuple[Caution, ...] = ()

    @property
    def errors(self) -> tuple[float, float]:
        error = RELATIVE_ERRORS[self.source]
        return 1 - min([1 - error, *self.may_be]), max([1 + error, *self.may_be]) - 1

    def public(self) -> Scale:
        below, above = (self.mm_per_px * error for error in self.errors)
        return Scale(
            mm_per_px=round(self.mm_per_px, 6),
            source=self.source,
            relative_error=round(max(self.errors), 3),
            interval_mm_per_px=(round(self.mm_per_px - below, 6), round(self.mm_per_px + above, 6)),
            detail=self.detail,
            unit=self.unit,
            jaw_size=round(self.jaw_size, 3),
            header_spacing_mm=self.header_spacing_mm,
        )

    def or_else(self, *mm_per_px: float) -> "KnownScale":
        """The same scale, now an estimate whose interval also holds these."""
        may_be = (*self.may_be, *(other / self.mm_per_px for other in mm_per_px))
        return replace(self, source="assumed_magnification", may_be=may_be)

    def warned(self, code: WarningCode, detail: str) -> "KnownScale":
        return replace(self, warnings=(*self.warnings, Caution(code=code, detail=detail)))


def choose_scale(
    options: Options, radiograph: Radiograph, saved: SavedScale | None, anatomy: KnownScale
) -> KnownScale:
    """The request comes first, then the header, then the clinic's saved unit, then the size of the jaw."""
    tags, header = radiograph.stated, header_scale(radiograph.stated)
    scale = stated_scale(options, radiograph, saved)
    scale = _checked_against_the_jaw(scale, tags, anatomy) if scale else anatomy
    if options.magnification and not scale.divided:
        cause = (
            "The scale is already at the patient" if scale.source != "anatomy" else "No pixel size is known"
        )
        scale = scale.warned(
            WarningCode.SCALE_IGNORED, f"{cause}, so the magnification entered was not used."
        )
    return replace(
        scale,
        jaw_size=scale.mm_per_px / anatomy.mm_per_px,
        header_spacing_mm=header.spacing_mm if header.plane != "patient" else None,
    )


def stated_scale(options: Options, radiograph: Radiograph, saved: SavedScale | None) -> KnownScale | None:
    """Not yet checked against the jaw."""
    if options.known_length:
        return _marked_scale(options.known_length, radiograph.pixel_aspect)
    return _from_pixel_size(options, header_scale(radiograph.stated), saved, radiograph.header.study.unit)


def anatomical_scale(mm_per_px: float, jaw_cut: bool = False) -> KnownScale:
    """`mm_per_px` would make the jaw of average size. One cut at the sides is larger than it looks."""
    detail = "No scale was given: it is estimated from the size of the jaw."
    return KnownScale(mm_per_px, "anatomy", detail, may_be=POSSIBLE_SIZES[:1] if jaw_cut else ())


def _marked_scale(known_length: tuple[float, float, float, float, float], pixel_aspect: float) -> KnownScale:
    x1, y1, x2, y2, length_mm = known_length
    across_px = abs(x2 - x1) * pixel_aspect
    length_px = hypot(across_px, y2 - y1)
    if length_px < SHORTEST_MARK_PX:
        raise Refusal(
            ErrorCode.IMPLAUSIBLE_SCALE,
            f"The marks are {length_px:.0f} pixels apart, too close for a scale. Mark a longer object.",
        )
    horizontal = HORIZONTAL_ERROR * (across_px / length_px) ** 2
    error = hypot(RELATIVE_ERRORS["request"], MARKING_ERROR_PX / length_px, horizontal)
    detail = f"A length of {length_mm:g} mm was marked on the image, over {length_px:.0f} pixels."
    return KnownScale(length_mm / length_px, "request", detail, may_be=(1 - error, 1 + error))


def _from_pixel_size(
    asked: Calibration, header: HeaderScale, saved: SavedScale | None, own_unit: UnitName | None
) -> KnownScale | None:
    if asked.mm_per_px:
        return KnownScale(asked.mm_per_px, "request", "The pixel size at the patient was entered.")
    if header.spacing_mm and header.plane == "patient" and not asked.pixel_spacing_mm:
        return _calibrated_header(header.spacing_mm, header.rival_mm_per_px)

    unit = (saved.unit or own_unit) if saved else None
    kept = saved or Calibration()
    in_header, entered, for_unit = "from the DICOM header", "as entered", f"as saved for {unit and unit.name}"
    spacing_mm, spacing_from = _first(
        (asked.pixel_spacing_mm, entered),
        (header.spacing_mm if header.plane == "detector" else None, in_header),
        (kept.pixel_spacing_mm, for_unit),
        (header.spacing_mm, in_header),
    )
    magnification, factor_from = _first(
        (asked.magnification, entered), (header.magnification, in_header), (kept.magnification, for_unit)
    )
    ambiguous = spacing_from == in_header and header.plane == "unknown" and factor_from in (in_header, "")
    if kept.mm_per_px and (ambiguous or not (spacing_mm and magnification)) and not asked.pixel_spacing_mm:
        spacing_from = factor_from = for_unit
        scale = KnownScale(kept.mm_per_px, "request", f"The pixel size at the patient is {for_unit}.")
    elif spacing_mm:
        scale = _divided(spacing_mm, spacing_from, magnification, factor_from)
        if magnification and in_header in (spacing_from, factor_from):
            scale = replace(scale, source="dicom")
        if ambiguous:
            detail = f"{scale.detail} The header does not say whether the unit has already done so."
            scale = replace(scale, detail=detail).or_else(spacing_mm * (1 + RELATIVE_ERRORS["dicom"]))
    else:
        return None

    # Pictures that are known by their size cannot have been resized.
    by_size = spacing_from == for_unit and saved and saved.size_px
    scale = replace(scale, resizable=spacing_from != entered and not by_size)
    if saved and unit and for_unit in (spacing_from, factor_from):
        error = saved.relative_error or 0
        name = UnitName(id=saved.id, name=unit.name)
        return replace(scale, unit=name, may_be=(*scale.may_be, 1 - error, 1 + error))
    return scale


def _calibrated_header(mm_per_px: float, rival_mm_per_px: float | None) -> KnownScale:
    detail = "The DICOM header states the pixel size at the patient."
    scale = KnownScale(mm_per_px, "dicom", detail, resizable=True)
    if not rival_mm_per_px:
        return scale
    error = RELATIVE_ERRORS["dicom"]
    return scale.or_else(rival_mm_per_px * (1 - error), rival_mm_per_px * (1 + error)).warned(
        WarningCode.SCALE_DOUBTFUL,
        f"The DICOM header gives both {mm_per_px:.3g} and {rival_mm_per_px:.3g} mm a pixel. "
        "The interval holds both.",
    )


def _divided(
    spacing_mm: float, spacing_from: str, magnification: float | None, factor_from: str
) -> KnownScale:
    factor = magnification or USUAL_MAGNIFICATION
    whence = f" ({spacing_from})" if spacing_from != factor_from else ""
    detail = f"Pixels of {spacing_mm:.4g} mm{whence} are divided by a magnification of {factor:.3g} "
    source: ScaleSource = "request" if magnification else "assumed_magnification"
    return KnownScale(spacing_mm / factor, source, f"{detail}({factor_from or 'assumed'}).", divided=True)


def _checked_against_the_jaw(scale: KnownScale, tags: StatedScale, anatomy: KnownScale) -> KnownScale:
    size = scale.mm_per_px / anatomy.mm_per_px
    finding = f"A scale of {scale.mm_per_px:.3g} mm a pixel makes this jaw {size:.2g} times the usual size."
    if not POSSIBLE_SIZES[0] < size < POSSIBLE_SIZES[1]:
        if scale.unit or (scale.resizable and (tags.derived or tags.resized)):
            estimate = replace(anatomy, detail="The scale is estimated from the size of the jaw.")
            return estimate.warned(WarningCode.SCALE_IGNORED, f"{finding} {scale.detail} It was not used.")
        raise Refusal(
            ErrorCode.IMPLAUSIBLE_SCALE,
            f"{finding} {scale.detail} Was the picture resized? Send the original, or enter the right scale.",
        )
    smallest, largest = USUAL_SIZES_OF_DERIVED if tags.derived else USUAL_SIZES
    unusual = not min([smallest, *anatomy.may_be]) < size < largest  # a jaw that is cut off looks small
    # An arch that is unrolled from a scan has other proportions, so its size says little.
    if scale.resizable and (tags.resized or (unusual and not tags.reconstructed)):
        cause = "The DICOM header shows that the picture was resized." if tags.resized else finding
        below, above = anatomy.errors
        return scale.or_else(anatomy.mm_per_px * (1 - below), anatomy.mm_per_px * (1 + above)).warned(
            WarningCode.SCALE_DOUBTFUL,
            f"{cause} The stated pixel size may be that of an earlier copy, so the interval also holds the "
            "scale from the jaw's size. Send the original, or mark a known length.",
        )
    return scale


def _first(*candidates: tuple[float | None, str]) -> tuple[float | None, str]:
    return next((each for each in candidates if each[0]), (None, ""))
