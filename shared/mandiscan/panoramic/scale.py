"""Decide how many mm of the patient a pixel covers, and how well that is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isclose

from mandiscan.reading.images import StatedScale
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Study
from mandiscan.schemas.options import Calibration, Unit
from mandiscan.schemas.results.findings import Scale, ScaleSource

USUAL_MAGNIFICATION = 1.25  # panoramic units magnify by 1.2 to 1.3
# Half of each source's 95% interval. Even on a calibrated unit, magnification varies with positioning.
RELATIVE_ERRORS: dict[ScaleSource, float] = {
    "request": 0.02,
    "dicom": 0.02,
    "assumed_magnification": 0.05,
    "anatomy": 0.18,
}
# A jaw's size at the stated scale, over the average adult's. A child of six is about 0.75.
POSSIBLE_SIZES = (0.62, 1.45)


@dataclass(frozen=True)
class KnownScale:
    """A scale, with the relative errors below and above it."""

    mm_per_px: float
    source: ScaleSource
    detail: str
    may_be: float = 1  # the true scale may also be this many times as large

    @property
    def errors(self) -> tuple[float, float]:
        error = RELATIVE_ERRORS[self.source]
        return max(error, 1 - self.may_be), max(error, self.may_be * (1 + RELATIVE_ERRORS["dicom"]) - 1)

    def public(self) -> Scale:
        return Scale(
            mm_per_px=round(self.mm_per_px, 6),
            source=self.source,
            relative_error=round(max(self.errors), 3),
            detail=self.detail,
        )


def matching_unit(units: Sequence[Unit], study: Study) -> Calibration:
    """The saved calibration that names the most of this image's device and contradicts none of it."""

    def fits(saved: str | None, stated: str | None) -> bool:
        return not saved or saved.casefold() == (stated or "").strip().casefold()

    fitting = [
        unit
        for unit in units
        if fits(unit.manufacturer, study.manufacturer) and fits(unit.model, study.model)
    ]
    return max(fitting, key=lambda unit: (bool(unit.model), bool(unit.manufacturer)), default=Calibration())


def choose_scale(
    asked: Calibration, tags: StatedScale, saved: Calibration, anatomy_mm_per_px: float, jaw_cut: bool = False
) -> KnownScale:
    """The request comes first, then the header, then the clinic's saved unit, then the size of the jaw."""
    scale = _stated_scale(asked, tags, saved)
    if scale is None:
        detail = "No scale was given: it is estimated from the size of the jaw."
        return KnownScale(anatomy_mm_per_px, "anatomy", detail, may_be=POSSIBLE_SIZES[0] if jaw_cut else 1)
    size = scale.mm_per_px / anatomy_mm_per_px
    if not POSSIBLE_SIZES[0] < size < POSSIBLE_SIZES[1]:
        raise Refusal(
            ErrorCode.IMPLAUSIBLE_SCALE,
            f"A scale of {scale.mm_per_px:.3g} mm a pixel makes this jaw {size:.2g} times the usual size. "
            f"{scale.detail} Was the picture resized? Send the original, or give the right mm_per_px.",
        )
    return scale


def _stated_scale(asked: Calibration, tags: StatedScale, saved: Calibration) -> KnownScale | None:
    if asked.mm_per_px:
        return KnownScale(asked.mm_per_px, "request", "The pixel size at the patient was entered.")
    if tags.pixel_spacing_mm and _corrected(tags) and not asked.pixel_spacing_mm:
        return KnownScale(
            tags.pixel_spacing_mm, "dicom", "The DICOM header states a calibrated pixel spacing."
        )

    header, request, unit = "from the DICOM header", "as entered", "as saved for the unit"
    spacing_mm, spacing_from = _first(
        (asked.pixel_spacing_mm, request),
        (tags.imager_spacing_mm, header),
        (saved.pixel_spacing_mm, unit),
        (tags.pixel_spacing_mm, header),
    )
    magnification, factor_from = _first(
        (asked.magnification, request), (tags.magnification, header), (saved.magnification, unit)
    )
    # PixelSpacing alone does not say whether it is at the detector or at the patient (PS3.3 10.7.1.1).
    lone = spacing_from == header and not tags.imager_spacing_mm and factor_from in (header, "")
    if saved.mm_per_px and (lone or not (spacing_mm and magnification)) and not asked.pixel_spacing_mm:
        return KnownScale(saved.mm_per_px, "request", f"The pixel size at the patient is {unit}.")
    if not spacing_mm:
        return None

    factor = magnification or USUAL_MAGNIFICATION
    whence = f" ({spacing_from})" if spacing_from != factor_from else ""
    detail = f"Pixels of {spacing_mm:.4g} mm{whence} are divided by a magnification of {factor:.3g} "
    detail += f"({factor_from or 'assumed'})."
    if lone:
        detail += " The header does not say whether the unit has already done so."
        return KnownScale(spacing_mm / factor, "assumed_magnification", detail, may_be=factor)
    if not magnification:
        return KnownScale(spacing_mm / factor, "assumed_magnification", detail)
    return KnownScale(
        spacing_mm / factor, "dicom" if header in (spacing_from, factor_from) else "request", detail
    )


def _corrected(tags: StatedScale) -> bool:
    pixel, imager = tags.pixel_spacing_mm, tags.imager_spacing_mm
    # The two tags are often the same number written to different precision.
    return tags.calibrated or bool(pixel and imager and not isclose(pixel, imager, rel_tol=0.01))


def _first(*candidates: tuple[float | None, str]) -> tuple[float | None, str]:
    return next((each for each in candidates if each[0]), (None, ""))
