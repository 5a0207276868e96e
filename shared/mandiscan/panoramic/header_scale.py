"""What a DICOM header's scale tags mean together, given how units and exports really fill them in."""

from dataclasses import dataclass
from math import floor, isclose
from typing import Literal

from mandiscan.reading.images import StatedScale

# Panoramic units magnify by 1.1 to 1.4. Less is a default, or says that the spacing is corrected already.
MAGNIFICATIONS = (1.08, 1.45)
_SAME = 0.02  # two tags that hold one number, written to different precision
_BINNINGS = (0.5, 2, 3, 4)  # by which a unit or an export changes its pixel size


@dataclass(frozen=True)
class HeaderScale:
    spacing_mm: float | None = None
    # Pixel Spacing alone does not say where it is measured (PS3.3 10.7.1.1).
    plane: Literal["patient", "detector", "unknown"] = "detector"
    magnification: float | None = None
    rival_mm_per_px: float | None = None  # what the other tags give, where they contradict `spacing_mm`


def header_scale(tags: StatedScale) -> HeaderScale:
    pixel, imager = tags.pixel_spacing_mm, tags.imager_spacing_mm
    factor = tags.magnification if (tags.magnification or 1) >= MAGNIFICATIONS[0] else None
    at_detector: Literal["detector", "unknown"] = (
        "unknown" if tags.magnification and not factor else "detector"
    )
    if not pixel:
        return HeaderScale(imager, at_detector, factor)
    if tags.reconstructed:
        return HeaderScale(pixel, "patient")
    if not imager:
        return HeaderScale(pixel, "patient") if tags.calibrated else HeaderScale(pixel, "unknown", factor)

    corrected = imager / factor if factor else None
    if tags.calibrated:  # unless it only repeats the detector's spacing
        return HeaderScale(pixel, "patient", rival_mm_per_px=corrected if _scaled(imager, pixel, 1) else None)
    if corrected and _scaled(corrected, pixel, 1, *_BINNINGS):
        return HeaderScale(pixel, "patient")
    if _scaled(imager, pixel, *_BINNINGS):
        return HeaderScale(pixel, at_detector, factor)
    if MAGNIFICATIONS[0] <= imager / pixel <= MAGNIFICATIONS[1]:
        return HeaderScale(pixel, "patient", rival_mm_per_px=corrected)
    if _scaled(imager, pixel, 1) or _is_rounded(imager, pixel):
        return HeaderScale(imager, at_detector, factor)
    # No correction gives this spacing, so the picture was resized: before one, or after it.
    return HeaderScale(pixel, "unknown", factor)


def _scaled(before_mm: float, after_mm: float, *factors: float) -> bool:
    return any(isclose(before_mm * factor, after_mm, rel_tol=_SAME) for factor in factors)


def _is_rounded(exact_mm: float, written_mm: float) -> bool:
    """Rounded or cut to one or two decimals, as 0.096 is to 0.1 or 0.09."""
    return any(
        isclose(written_mm * per_mm, whole(exact_mm * per_mm))
        for per_mm in (10, 100)
        for whole in (round, floor)
    )
