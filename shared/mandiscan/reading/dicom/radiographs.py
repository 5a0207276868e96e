"""A DICOM projection image as a radiograph, with what its header says of the scale."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.brightness import bone_bright, is_shown_inverted
from mandiscan.reading.dicom.frames import layout_of, read_frames
from mandiscan.reading.dicom.instances import Instance
from mandiscan.reading.dicom.scale_tags import pixel_aspect, placeholder_cautions, stated_scale
from mandiscan.reading.files.sources import refusing_damage
from mandiscan.reading.images import Radiograph, as_radiograph_pixels


def read_radiograph(instance: Instance) -> Radiograph:
    dataset, layout = instance.dataset, layout_of(instance)
    (stored,) = read_frames(instance, layout)
    with refusing_damage():
        pixels = bone_bright(stored, dataset, layout, tags.number(dataset, "RescaleSlope") or 1)
    if _is_raw_intensity(dataset):
        pixels = _attenuation(pixels, layout.range[1])
    return Radiograph(
        as_radiograph_pixels(pixels),
        pixel_aspect(dataset),
        stated_scale(instance),
        tags.header_of(dataset),
        placeholder_cautions(dataset),
        mirrored=_is_mirrored(dataset),
    )


def _is_mirrored(dataset: Dataset) -> bool:
    """Rows run to the patient's right, and columns to the feet (PS3.3 C.7.6.1.1.1)."""
    return [direction[0] for direction in tags.code(dataset, "PatientOrientation").split()] == ["R", "F"]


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
