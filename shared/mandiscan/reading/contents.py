"""Sort an upload's DICOM files into scans, radiographs and the rest."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from mandiscan.errors import Refusal
from mandiscan.reading import limits, tags
from mandiscan.reading.geometry import Slice, slices_of
from mandiscan.reading.images import is_wide
from mandiscan.reading.instances import Instance

# CT, Enhanced CT, Legacy Converted Enhanced CT, X-Ray 3D Angiographic and Craniofacial
_SCAN_CLASSES = {f"1.2.840.10008.5.1.4.1.1.{tail}" for tail in ("2", "2.1", "2.2", "13.1.1", "13.1.2")}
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
_MIN_STACK = 3  # images that make a scan without being labelled CT
_SAME_DIRECTION = 0.01  # in direction cosines


@dataclass(frozen=True)
class Contents:
    scans: list[list[Slice]]  # the best first
    radiographs: list[Instance]


def contents_of(instances: Sequence[Instance]) -> Contents:
    images = [image for image in instances if image.pixel_length and image.modality not in OTHER_MODALITIES]
    limits.enforce(sum(image.frames for image in images), limits.MAX_FILES, "images")
    scans, radiographs = [], []
    for stack in _stacks([image for image in images if not _is_accessory(image)]):
        if _is_scan(stack):
            scans.append(stack)
        else:
            radiographs += dict.fromkeys(item.instance for item in stack)
    longest = max(map(len, scans), default=0)
    return Contents(sorted(scans, key=lambda scan: _merit(scan, longest), reverse=True), radiographs)


def check_one_patient(instances: Sequence[Instance]) -> None:
    for keyword in ("PatientID", "PatientName", "PatientBirthDate"):
        # Converting text is slow, and a series has the same bytes in every file.
        distinct = {tags.raw(image.dataset, keyword): image for image in instances if image.pixel_length}
        values = {tags.text(image.dataset, keyword) or "" for image in distinct.values()}
        if len({re.sub(r"[\s^=,]", "", value).casefold() for value in values} - {""}) > 1:
            raise Refusal(
                "several_patients", "The files are of more than one patient. Send each on their own."
            )


def _is_accessory(image: Instance) -> bool:
    """A scanner's scout view or dose screen."""
    return image.modality == "CT" and bool(
        re.search("LOCALIZER|SCOUT|SCREEN SAVE|DOSE", tags.code(image.dataset, "ImageType"))
    )


def _stacks(images: Sequence[Instance]) -> list[list[Slice]]:
    """Group the slices that could be of one volume."""
    series = {image: tags.code(image.dataset, "SeriesInstanceUID") for image in images}
    sizes = Counter(series.values())
    # Some anonymisers give every slice a series of its own.
    is_scattered = len(sizes) == len(images) > _MIN_STACK and all(image.frames == 1 for image in images)
    stacks: dict[object, list[Slice]] = defaultdict(list)
    for image in images:
        for item in slices_of(image):
            spacing = tuple(round(mm, 3) for mm in item.pixel_spacing_mm or ())
            direction = tuple(round(cosine / _SAME_DIRECTION, 0) for cosine in item.orientation or ())
            stacks[is_scattered or series[image], image.shape, spacing, direction].append(item)
    return list(stacks.values())


def _is_scan(stack: Sequence[Slice]) -> bool:
    first = stack[0]
    image = first.instance
    if image.modality == "CT" or tags.code(image.dataset, "SOPClassUID") in _SCAN_CLASSES:
        # CBCT units label their panoramics, taken or reconstructed, as CT too.
        is_slice = (
            first.orientation is not None
            and first.is_axial
            and "AXIAL" in tags.code(image.dataset, "ImageType")
        )
        return (
            is_slice
            or not is_wide(image.shape)
            or (len(stack) >= _MIN_STACK and first.orientation is not None)
        )
    if len(stack) < _MIN_STACK:
        return False
    if len({item.numbers("ImagePositionPatient") for item in stack}) >= _MIN_STACK:
        return True
    return not is_wide(image.shape) and bool(image.frames > 1 or first.numbers("SliceThickness"))


def _merit(scan: Sequence[Slice], longest: int) -> tuple[object, ...]:
    """Of the series that are more than a few views: axial before reformatted, original before derived."""
    first = scan[0]
    dataset = first.instance.dataset
    return (
        4 * len(scan) > longest,
        first.is_axial,
        "DERIVED" not in tags.code(dataset, "ImageType"),
        len(scan),
        first.instance.shape,
        -(tags.number(dataset, "SeriesNumber") or 0),
        tags.code(dataset, "SeriesInstanceUID"),  # so that the order of the files never decides
    )
