"""Sort an upload's DICOM files into scans, radiographs and the rest."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pydicom import Dataset

from mandiscan.reading import limits
from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.geometry import Slice, slices_of
from mandiscan.reading.dicom.instances import Instance
from mandiscan.reading.images import could_be_panoramic, is_wide

# CT, Enhanced CT, Legacy Converted Enhanced CT, X-Ray 3D Angiographic and Craniofacial
_CT_CLASSES = {f"1.2.840.10008.5.1.4.1.1.{tail}" for tail in ("2", "2.1", "2.2", "13.1.1", "13.1.2")}
# Vendors label dental X-rays every way, so this lists what they cannot be.
OTHER_MODALITIES = {
    "MR": "an MR image",
    "NM": "a nuclear medicine image",
    "PT": "a PET image",
    "US": "an ultrasound image",
    "MG": "a mammogram",
    "XC": "a photograph",
    "ES": "an endoscopic image",
    "SM": "a microscope slide",
    "SEG": "a segmentation",
    "RTDOSE": "a radiotherapy dose map",
}
MIN_STACK = 3  # images that make a scan without being labelled CT
_SAME_PLANE = 0.002  # between direction cosines, and between spacings in mm: both are rounded in headers
_PLANES_TRIED = 16  # a series with more is a set of cross-sections, none of them a volume


@dataclass(frozen=True)
class Contents:
    scans: list[list[Slice]]  # the best first
    radiographs: list[Instance]


def contents_of(instances: Sequence[Instance]) -> Contents:
    images = [
        image
        for image in instances
        if image.is_image and image.modality not in OTHER_MODALITIES and not is_accessory(image.dataset)
    ]
    limits.enforce(sum(image.frames for image in images), limits.MAX_FILES, "images")
    scans: list[list[Slice]] = []
    radiographs: list[Instance] = []
    for stack in _stacks(images):
        if _is_scan(stack):
            scans.append(stack)
        else:
            radiographs += (item.instance for item in stack)
    longest = max(scans, key=len, default=[])
    scans.sort(key=lambda scan: _merit(scan, longest), reverse=True)
    return Contents(scans, list(dict.fromkeys(radiographs)))


def is_ct(dataset: Dataset) -> bool:
    return tags.code(dataset, "Modality") == "CT" or tags.code(dataset, "SOPClassUID") in _CT_CLASSES


def is_accessory(dataset: Dataset) -> bool:
    """Whether it is a scanner's scout view or dose screen."""
    return bool(re.search("LOCALIZER|SCOUT|SCREEN SAVE|DOSE", tags.code(dataset, "ImageType"))) and is_ct(
        dataset
    )


def rivals(scan: Sequence[Slice], other: Sequence[Slice]) -> bool:
    """Whether `scan` is more than a few views beside `other`."""
    return 4 * len(scan) > len(other)


def _stacks(images: Sequence[Instance]) -> list[list[Slice]]:
    """Group the slices that could be of one volume: those of one series, size, spacing and orientation."""
    series = [tags.code(image.dataset, "SeriesInstanceUID") for image in images]
    # Some anonymisers give every slice a series of its own.
    if len(set(series)) == sum(image.frames for image in images) > MIN_STACK:
        series = [""] * len(images)
    groups: dict[object, list[tuple[tuple[float, ...], list[Slice]]]] = defaultdict(list)
    for image, series_uid in zip(images, series, strict=True):
        for item in slices_of(image):
            plane = (*(item.pixel_spacing_mm or ()), *(item.orientation or ()))
            stacks = groups[series_uid, image.shape, len(plane)]
            for known, stack in stacks[-_PLANES_TRIED:]:
                if all(abs(a - b) <= _SAME_PLANE for a, b in zip(known, plane, strict=True)):
                    stack.append(item)
                    break
            else:
                stacks.append((plane, [item]))
    return [stack for stacks in groups.values() for _, stack in stacks]


def _is_scan(stack: Sequence[Slice]) -> bool:
    first = stack[0]
    image = first.instance
    if len(stack) >= MIN_STACK and len({item.position for item in stack}) >= MIN_STACK:
        return True
    if is_ct(image.dataset):
        # CBCT units label their panoramics, taken or reconstructed, as CT too.
        is_slice = first.orientation and first.is_axial and "AXIAL" in tags.code(image.dataset, "ImageType")
        return bool(is_slice) or not could_be_panoramic(image.shape)
    has_depth = image.frames > 1 or first.numbers("SliceThickness")
    return len(stack) >= MIN_STACK and bool(has_depth) and not is_wide(image.shape)


def _merit(scan: Sequence[Slice], longest: Sequence[Slice]) -> tuple[bool, bool, bool, int, int, float, str]:
    """Of the whole series: axial before reformatted, original before derived, then the largest."""
    first = scan[0]
    dataset = first.instance.dataset
    return (
        rivals(scan, longest),
        first.is_axial,
        "DERIVED" not in tags.code(dataset, "ImageType"),
        len(scan),
        min(first.instance.shape),
        -(tags.number(dataset, "SeriesNumber") or 0),
        tags.code(dataset, "SeriesInstanceUID"),  # so that the order of the files never decides
    )
