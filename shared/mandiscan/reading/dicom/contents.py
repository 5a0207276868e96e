"""The scans and the radiographs among an upload's DICOM files."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mandiscan.reading import limits
from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.geometry import Slice, slices_of
from mandiscan.reading.dicom.instances import Instance
from mandiscan.reading.dicom.roles import Role, are_slices, role_of, series_of

_SAME_PLANE = 0.002  # between direction cosines, and between spacings in mm: both are rounded in headers
_PLANES_TRIED = 16  # a series with more is a set of cross-sections, none of them a volume


@dataclass(frozen=True)
class Contents:
    scans: list[list[Slice]]  # the best first
    radiographs: list[Instance]


def contents_of(instances: Sequence[Instance]) -> Contents:
    found = ((instance, role_of(instance)) for instance in instances)
    images = {instance: role for instance, role in found if isinstance(role, Role)}
    limits.enforce(sum(image.frames for image in images), limits.MAX_FILES, "images")
    roles = list(images.values())
    in_scan = dict(zip(images, are_slices(roles), strict=True))
    series = dict(zip(images, series_of(roles), strict=True))
    scans = _stacks({image: series[image] for image in images if in_scan[image]})
    longest = max(scans, key=len, default=[])
    scans.sort(key=lambda scan: _merit(scan, longest), reverse=True)
    return Contents(scans, [image for image in images if not in_scan[image]])


def rivals(scan: Sequence[Slice], other: Sequence[Slice]) -> bool:
    """Whether `scan` is more than a few views beside `other`."""
    return 4 * len(scan) > len(other)


def _stacks(series: Mapping[Instance, str]) -> list[list[Slice]]:
    """Group the slices that could be of one volume: those of one series, size, spacing and orientation."""
    groups: dict[object, list[tuple[tuple[float, ...], list[Slice]]]] = defaultdict(list)
    for image, series_uid in series.items():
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
