"""A DICOM projection image as a radiograph, with what its header says of the scale."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.brightness import bone_bright, is_shown_inverted
from mandiscan.reading.dicom.frames import layout_of, read_frames
from mandiscan.reading.dicom.instances import Instance
from mandiscan.reading.files.sources import refusing_damage
from mandiscan.reading.images import Radiograph, StatedScale, as_radiograph_pixels
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

_MAX_MAGNIFICATION = 2  # as for the option; panoramic units have 1.1 to 1.4
_MAX_PIXEL_ASPECT = 4


def read_radiograph(instance: Instance) -> Radiograph:
    dataset, layout = instance.dataset, layout_of(instance)
    (stored,) = read_frames(instance, layout)
    with refusing_damage():
        pixels = bone_bright(stored, dataset, layout, tags.number(dataset, "RescaleSlope") or 1)
    if _is_raw_intensity(dataset):
        pixels = _attenuation(pixels, layout.range[1])
    return Radiograph(
        as_radiograph_pixels(pixels), _pixel_aspect(dataset), _stated_scale(dataset), tags.header_of(dataset)
    )


def _is_raw_intensity(dataset: Dataset) -> bool:
    """Whether values are proportional to the X-rays that reached the detector (PS3.3 C.8.11.3.1.2)."""
    return (
        tags.code(dataset, "PresentationIntentType") == "FOR PROCESSING"
        and tags.code(dataset, "PixelIntensityRelationship") == "LIN"
        and tags.number(dataset, "PixelIntensityRelationshipSign") == 1
        and is_shown_inverted(dataset)
        and not tags.first_item(dataset, "ModalityLUTSequence")
    )


def _attenuation(inverted: NDArray[Any], highest: int) -> NDArray[Any]:
    """The logarithm, as on any film or screen: on a linear scale dense bone has almost no contrast."""
    intensity = np.maximum(highest - inverted.astype(np.float32), 1)
    return np.asarray(np.log(intensity.max() / intensity))


def _stated_scale(dataset: Dataset) -> StatedScale:
    pixel, imager = tags.spacing(dataset, "PixelSpacing"), _detector_spacing(dataset)
    to_detector = tags.positive(dataset, "DistanceSourceToDetector")
    to_patient = tags.positive(dataset, "DistanceSourceToPatient")
    factors = (
        tags.positive(dataset, "EstimatedRadiographicMagnificationFactor"),
        to_detector / to_patient if to_detector and to_patient else None,
    )
    return StatedScale(
        pixel_spacing_mm=pixel[0] if pixel else None,
        imager_spacing_mm=imager[0] if imager else None,
        calibrated=tags.code(dataset, "PixelSpacingCalibrationType") in ("GEOMETRY", "FIDUCIAL"),
        magnification=next(
            (factor for factor in factors if factor and 1 <= factor <= _MAX_MAGNIFICATION), None
        ),
    )


def _detector_spacing(dataset: Dataset) -> tuple[float, float] | None:
    """A scanned film was its own detector."""
    return tags.spacing(dataset, "ImagerPixelSpacing") or tags.spacing(dataset, "NominalScannedPixelSpacing")


def _pixel_aspect(dataset: Dataset) -> float:
    height, width = (
        tags.spacing(dataset, "PixelSpacing")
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
