"""Where the slices of a scan lie in the patient, and the regular grid that they make."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from mandiscan.reading import axes, limits
from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.instances import Instance
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.results.findings import Caution

_AXIAL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
_SAME_PLACE_MM = 0.01  # a seventh of the finest voxel
_FAR_MM = 1e6  # beyond any table's travel
_OFF_GRID = 0.3  # of a step: positions are often written with two decimals
_FUNCTIONAL_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "SpacingBetweenSlices": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
}


@dataclass(frozen=True)
class Slice:
    instance: Instance
    frame: int
    groups: tuple[Dataset, ...]  # of a multi-frame file: the frame's functional groups, then the shared ones

    def holder(self, keyword: str) -> Dataset:
        """The data set in which this slice has an attribute (PS3.3 C.7.6.16)."""
        items = (tags.first_item(group, _FUNCTIONAL_GROUPS[keyword]) for group in self.groups)
        return next((item for item in items if item and tags.numbers(item, keyword)), self.instance.dataset)

    def numbers(self, keyword: str) -> tuple[float, ...]:
        return tags.numbers(self.holder(keyword), keyword)

    @cached_property
    def position(self) -> tuple[float, ...] | None:
        position = self.numbers("ImagePositionPatient")
        return position if len(position) == 3 and max(map(abs, position)) < _FAR_MM else None

    @property
    def orientation(self) -> tuple[float, ...] | None:
        cosines = self.numbers("ImageOrientationPatient")
        return cosines if len(cosines) == 6 and any(cosines) else None

    @property
    def pixel_spacing_mm(self) -> tuple[float, float] | None:
        return tags.spacing(self.holder("PixelSpacing"), "PixelSpacing")

    @property
    def is_axial(self) -> bool:
        row_x, row_y, _, column_x, column_y, _ = self.orientation or _AXIAL
        return abs(row_x * column_y - row_y * column_x) > math.sqrt(0.5)


def slices_of(instance: Instance) -> list[Slice]:
    limits.enforce(instance.frames, limits.MAX_SLICES, "slices")
    shared = tags.items(instance.dataset, "SharedFunctionalGroupsSequence")[:1]
    own = tags.items(instance.dataset, "PerFrameFunctionalGroupsSequence")
    return [Slice(instance, frame, (*own[frame : frame + 1], *shared)) for frame in range(instance.frames)]


@dataclass(frozen=True)
class Grid:
    places: list[int]  # of each slice in the stack, as it is stored
    to_patient_mm: NDArray[np.float64]  # (4, 4): [place, row, column, 1] to [x, y, z, 1]
    warnings: tuple[Caution, ...]


def grid_of(slices: Sequence[Slice]) -> Grid:
    """Order the slices by position, and find the gaps between them."""
    first = slices[0]
    along_row, along_column = _directions(first)
    normal = np.cross(along_row, along_column)
    row_mm, column_mm = axes.plausible(first.pixel_spacing_mm or (0, 0))
    warnings = [] if first.orientation else [axes.ORIENTATION_ASSUMED]

    positions = _stated_positions(slices)
    if positions is None:
        upward = normal if normal[2] >= 0 else -normal
        positions = np.outer(_heights_mm(slices), upward) + (first.position or 0)
        warnings += [axes.ORDER_ASSUMED] * (len(slices) > 1)
    heights_mm = positions @ normal
    places = _places(heights_mm)
    places *= _thinning(slices, places, float(np.ptp(heights_mm)))
    if places.max() >= 2 * len(np.unique(places)):
        raise Refusal(
            ErrorCode.MISSING_SLICES, "Half of the slices or more are missing. Send the whole series."
        )
    origin, last = positions[places.argmin()], positions[places.argmax()]
    thickness_mm = np.clip(max(first.numbers("SliceThickness"), default=0), row_mm, axes.SPACING_RANGE_MM[1])
    step = (last - origin) / places.max() if places.any() else normal * thickness_mm
    axes.plausible([step @ normal])
    if step @ normal < np.linalg.norm(step) * np.cos(np.radians(axes.MAX_SHEAR_DEGREES)):
        raise axes.sheared()
    if np.abs(positions - origin - np.outer(places, step)).max() > max(row_mm, np.linalg.norm(step)):
        raise _uneven()

    to_patient_mm = np.eye(4)
    to_patient_mm[:3] = np.column_stack([step, along_column * row_mm, along_row * column_mm, origin])
    return Grid(places.tolist(), to_patient_mm, tuple(warnings))


def _directions(first: Slice) -> NDArray[np.float64]:
    directions = np.reshape(first.orientation or _AXIAL, (2, 3)).clip(-2, 2)
    if not np.allclose(directions @ directions.T, np.eye(2), atol=0.02):
        raise Refusal(ErrorCode.UNKNOWN_GEOMETRY, "The scan's orientation is not valid. Export it again.")
    return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True))


def _stated_positions(slices: Sequence[Slice]) -> NDArray[np.float64] | None:
    """None where they are absent, or one value stands for every slice."""
    known = [item.position for item in slices if item.position]
    if known and len(known) < len(slices):
        raise Refusal(
            ErrorCode.UNKNOWN_GEOMETRY, "Some slices do not say where they lie. Export the scan again."
        )
    numbers = {(tags.number(item.instance.dataset, "InstanceNumber"), item.frame) for item in slices}
    is_one_slice = len(numbers) == 1  # however often it was sent
    return np.array(known) if len(set(known)) > 1 or (known and is_one_slice) else None


def _heights_mm(slices: Sequence[Slice]) -> NDArray[np.float64]:
    """With no positions: Slice Location, or else the frame or instance number times the stated step."""
    if len(slices) == 1:
        return np.zeros(1)
    datasets = [item.instance.dataset for item in slices]
    locations = [tags.number(dataset, "SliceLocation") for dataset in datasets]
    if None not in locations and len(set(locations)) > 1 and slices[0].instance.frames == 1:
        return np.array(locations).clip(-_FAR_MM, _FAR_MM)
    (step_mm,) = axes.plausible([_stated_step_mm(slices[0]) or 0])
    if slices[0].instance.frames > 1:
        return np.array([item.frame * step_mm for item in slices])
    numbers = [tags.number(dataset, "InstanceNumber") for dataset in datasets]
    if None in numbers:
        raise Refusal(
            ErrorCode.UNKNOWN_GEOMETRY, "The slices have no positions or numbers. Export the scan again."
        )
    return np.asarray(np.array(numbers).clip(-_FAR_MM, _FAR_MM) * step_mm)


def _stated_step_mm(item: Slice) -> float | None:
    stated = item.numbers("SpacingBetweenSlices") + item.numbers("SliceThickness")
    return next((abs(step) for step in stated if step and step != -1), None)


def _places(heights_mm: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each height as a whole number of steps above the lowest."""
    order = heights_mm.argsort()
    rises = np.diff(heights_mm[order])
    real = rises[rises > _SAME_PLACE_MM]
    places = np.zeros(len(heights_mm), np.int64)
    if real.size:
        step = real[real < 1.5 * real.min()].mean()
        places[order[1:]] = np.rint(rises / step).cumsum()
        step = np.ptp(heights_mm) / places.max()
        if np.abs(heights_mm - heights_mm.min() - places * step).max() > _OFF_GRID * step:
            raise _uneven()
    return places


def _thinning(slices: Sequence[Slice], places: NDArray[np.int64], span_mm: float) -> int:
    """The n of a series that has only every nth slice, as both its numbers and its stated step show."""
    numbers = [tags.number(item.instance.dataset, "InstanceNumber") or 0 for item in slices]
    if not places.any() or not (stated_mm := _stated_step_mm(slices[0])):
        return 1
    steps = int(places.max())
    stride = (max(numbers) - min(numbers)) / steps
    is_thinned = stride.is_integer() and math.isclose(span_mm / steps, stride * stated_mm, rel_tol=0.05)
    return int(min(stride, limits.MAX_SLICES)) if is_thinned else 1


def _uneven() -> Refusal:
    return Refusal(
        ErrorCode.UNEVEN_SLICES, "The slices are not evenly spaced. Export one reconstruction of the scan."
    )
