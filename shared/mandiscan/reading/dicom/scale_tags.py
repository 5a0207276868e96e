"""The tags that say how large a DICOM radiograph's pixels are, without those that are placeholders."""

import re
from math import isclose

from pydicom import Dataset

from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.instances import Instance
from mandiscan.reading.dicom.roles import is_ct
from mandiscan.reading.images import StatedScale
from mandiscan.schemas.codes import ErrorCode, WarningCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.results.findings import Caution

_MAX_MAGNIFICATION = 2  # as for the option; panoramic units have 1.1 to 1.4
_MAX_PIXEL_ASPECT = 4
_PLACEHOLDERS_MM = (1, 25.4 / 96, 25.4 / 72)  # no value, and the resolutions of a screen
_SPACING_TAGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
_SAME_SIZE = 0.04  # Field of View Dimensions are whole mm
_REFORMATTED = re.compile(r"\b(REFORMAT\w*|MPR|CPR|CURVED)\b", re.IGNORECASE)
_RESIZED = re.compile(r"\b(resiz|scaled|(re|down|up|sub)-?sampl|(down|up)-?scal)", re.IGNORECASE)


def stated_scale(instance: Instance) -> StatedScale:
    dataset = instance.dataset
    pixel, imager = _spacing(dataset, "PixelSpacing"), _detector_spacing(dataset)
    image_type, derivation = (
        tags.code(dataset, "ImageType"),
        tags.text(dataset, "DerivationDescription") or "",
    )
    magnification = _magnification(dataset, with_distances=bool(imager) or not is_ct(dataset))
    # CBCT units also label as CT the panoramics that they take, which have a detector or a magnification.
    from_scan = (
        is_ct(dataset) and "DERIVED SECONDARY" in image_type and not imager and (magnification or 1) == 1
    )
    reconstructed = from_scan or bool(_REFORMATTED.search(f"{image_type} {derivation}"))
    follows_the_picture = reconstructed or bool(pixel and imager and pixel[0] > 1.4 * imager[0])
    return StatedScale(
        pixel_spacing_mm=pixel[0] if pixel else None,
        imager_spacing_mm=imager[0] if imager else None,
        calibrated=tags.code(dataset, "PixelSpacingCalibrationType") in ("GEOMETRY", "FIDUCIAL"),
        magnification=magnification,
        reconstructed=reconstructed,
        derived="DERIVED" in image_type and not follows_the_picture,
        resized=not follows_the_picture
        and (bool(_RESIZED.search(derivation)) or _contradicts_its_field(instance, imager)),
    )


def pixel_aspect(dataset: Dataset) -> float:
    height, width = (
        _spacing(dataset, "PixelSpacing")
        or _detector_spacing(dataset)
        or tags.spacing(dataset, "PixelAspectRatio")
        or (1, 1)
    )
    if not 1 / _MAX_PIXEL_ASPECT <= width / height <= _MAX_PIXEL_ASPECT:
        raise Refusal(
            ErrorCode.IMPLAUSIBLE_SCALE,
            "The header's row and column spacings do not fit together. Export it again.",
        )
    return width / height


def placeholder_cautions(dataset: Dataset) -> tuple[Caution, ...]:
    stated = filter(None, (tags.spacing(dataset, keyword) for keyword in _SPACING_TAGS))
    return tuple(
        Caution(
            code=WarningCode.SCALE_IGNORED,
            detail=f"The DICOM header's pixel size of {spacing[0]:g} mm is a placeholder. It was not used.",
        )
        for spacing in dict.fromkeys(filter(_is_placeholder, stated))
    )


def _is_placeholder(spacing_mm: tuple[float, float]) -> bool:
    # They are written with three decimals or more.
    return any(all(abs(mm - placeholder) < 0.001 for mm in spacing_mm) for placeholder in _PLACEHOLDERS_MM)


def _spacing(dataset: Dataset, keyword: str) -> tuple[float, float] | None:
    spacing = tags.spacing(dataset, keyword)
    return None if spacing and _is_placeholder(spacing) else spacing


def _detector_spacing(dataset: Dataset) -> tuple[float, float] | None:
    """A scanned film was its own detector."""
    return _spacing(dataset, "ImagerPixelSpacing") or _spacing(dataset, "NominalScannedPixelSpacing")


def _magnification(dataset: Dataset, *, with_distances: bool) -> float | None:
    """The distances of a CT image are its scanner's, and no part of its pixel spacing."""
    to_detector = tags.positive(dataset, "DistanceSourceToDetector")
    to_patient = tags.positive(dataset, "DistanceSourceToPatient")
    factors = (
        tags.positive(dataset, "EstimatedRadiographicMagnificationFactor"),
        to_detector / to_patient if to_detector and to_patient and with_distances else None,
    )
    believed = [factor for factor in factors if factor and 1 <= factor <= _MAX_MAGNIFICATION]
    return min(believed, key=lambda factor: factor == 1, default=None)  # 1 may be a default


def _contradicts_its_field(instance: Instance, imager_mm: tuple[float, float] | None) -> bool:
    """Whether both sides differ by one factor from Field of View Dimensions. A crop changes their ratio."""
    field_mm = tags.numbers(instance.dataset, "FieldOfViewDimensions")
    if not imager_mm or len(field_mm) != 2 or min(field_mm) <= 0:
        return False
    sides_mm = sorted(count * mm for count, mm in zip(instance.shape, imager_mm, strict=True))
    short, long = (side / field for side, field in zip(sides_mm, sorted(field_mm), strict=True))
    return isclose(short, long, rel_tol=_SAME_SIZE) and abs(long - 1) > _SAME_SIZE
