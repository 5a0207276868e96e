"""The slices of a series, decoded one at a time into a single axial array."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mandiscan.reading import axes, limits
from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.brightness import bone_bright, is_shown_inverted
from mandiscan.reading.dicom.frames import Layout, layout_of, read_frames
from mandiscan.reading.dicom.geometry import Grid, Slice, grid_of
from mandiscan.reading.dicom.instances import Instance
from mandiscan.reading.files.sources import refusing_damage
from mandiscan.reading.images import Volume
from mandiscan.reading.source_grid import SourceGrid
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

_WIDEST_FIELD_MM = 550  # a CT's is 50 cm. In a smaller scan, the mandible's size shows a placeholder


def read_volume(slices: Sequence[Slice], on_progress: Callable[[float], None]) -> Volume:
    """`slices` are of one size and orientation, and those of one file are together."""
    on_progress(0)
    limits.enforce(len(slices), limits.MAX_SLICES, "slices")
    first = slices[0].instance
    grid = grid_of(slices)
    _check_pixel_size(slices[0])
    shape = (max(grid.places) + 1, *first.shape)
    limits.enforce(max(shape[0], len(slices)) * shape[1] * shape[2], limits.MAX_VOXELS, "voxels")
    layouts = {instance: layout_of(instance) for instance in dict.fromkeys(item.instance for item in slices)}
    present = np.unique(grid.places)
    missing = np.setdiff1d(np.arange(shape[0]), present)

    order = axes.axial_order(grid.to_patient_mm, shape)
    if order.axes[0] != 0 and (missing.size or shape[0] < axes.MIN_REFORMAT_SLICES):
        raise axes.not_axial()
    dtype, to_common_scale = _common_scale(slices, layouts)
    voxels, as_stored = order.allocate(dtype)

    filled = set()
    for index, (place, values) in enumerate(zip(grid.places, _decoded(slices, layouts), strict=True)):
        values = to_common_scale(index, values)
        if place in filled and not np.array_equal(as_stored[place], values):
            raise Refusal(
                ErrorCode.CONFLICTING_SLICES,
                "Different slices claim the same position. Send one reconstruction only.",
            )
        as_stored[place] = values
        filled.add(place)
        on_progress((index + 1) / len(slices))
    for place in missing:
        as_stored[place] = as_stored[present[np.abs(present - place).argmin()]]

    stored_mm = np.linalg.norm(grid.to_patient_mm[:3, :3], axis=0)
    thickness_mm = next((mm for mm in slices[0].numbers("SliceThickness") if mm > 0), None)
    return Volume(
        voxels,
        order.spacing_mm,
        order.to_patient_mm,
        tuple(sorted((shape[0] - 1 - missing if 0 in order.flipped else missing).tolist())),
        tags.header_of(first.dataset),
        (*grid.warnings, *axes.voxel_cautions(stored_mm.tolist(), thickness_mm)),
        _source_grid(slices, grid, shape),
    )


def _source_grid(slices: Sequence[Slice], grid: Grid, shape: Sequence[int]) -> SourceGrid:
    sources: list[tuple[str, int | None] | None] = [None] * shape[0]
    for item, place in zip(slices, grid.places, strict=True):
        frame = item.frame + 1 if item.instance.frames > 1 else None
        sources[place] = tags.code(item.instance.dataset, "SOPInstanceUID"), frame
    frame_of_reference = tags.code(slices[0].instance.dataset, "FrameOfReferenceUID")
    return SourceGrid.of(shape, grid.to_patient_mm, frame_of_reference_uid=frame_of_reference, slices=sources)


def _check_pixel_size(item: Slice) -> None:
    """Refuse pixels of exactly 1 mm if the rest of the header shows them to be a placeholder."""
    if not axes.may_be_placeholder(item.pixel_spacing_mm or (0,)):
        return
    side_px = max(item.instance.shape)
    field_mm = tags.positive(item.instance.dataset, "ReconstructionDiameter")
    if side_px > (1.1 * field_mm if field_mm else _WIDEST_FIELD_MM):
        raise Refusal(
            ErrorCode.UNKNOWN_GEOMETRY,
            f"The pixels are stated as exactly 1 mm, which makes the scan {side_px} mm wide. That is a "
            "placeholder. Export the scan again, with its true voxel size.",
        )


def _rescale(item: Slice) -> tuple[float, float]:
    slope, intercept = item.numbers("RescaleSlope"), item.numbers("RescaleIntercept")
    return slope[0] or 1 if slope else 1, intercept[0] if intercept else 0


def _decoded(slices: Sequence[Slice], layouts: dict[Instance, Layout]) -> Iterator[NDArray[Any]]:
    for instance, items in groupby(slices, lambda item: item.instance):
        wanted = {item.frame: item for item in items}
        for frame, stored in enumerate(read_frames(instance, layouts[instance])):
            if frame in wanted:
                with refusing_damage():
                    values = bone_bright(
                        stored, instance.dataset, layouts[instance], _rescale(wanted[frame])[0]
                    )
                yield values


def _common_scale(
    slices: Sequence[Slice], layouts: dict[Instance, Layout]
) -> tuple[np.dtype[Any], Callable[[int, NDArray[Any]], NDArray[Any]]]:
    """The volume's type, and a function from a slice's index and values to values of that type.

    Stored values serve as they are unless the slices differ in their rescale or type.
    """
    ranges = []  # of each slice: its lowest and highest possible value, and what the darkest stands for
    for item in slices:
        slope, intercept = _rescale(item)
        lowest, highest = layouts[item.instance].range
        sign = -1 if is_shown_inverted(item.instance.dataset) else 1
        darkest = min(sign * (slope * value + intercept) for value in (lowest, highest))
        ranges.append((lowest, highest, abs(slope), darkest))
    first = slices[0].instance
    if tags.first_item(first.dataset, "ModalityLUTSequence") or layouts[first].photometric == "PALETTE COLOR":
        return np.dtype(np.uint16), lambda index, values: values
    if len(set(ranges)) == 1:
        return layouts[first].dtype, lambda index, values: values

    lowest, highest, slopes, darkest = np.array(ranges).clip(-1e12, 1e12).T
    offsets = darkest - darkest.min()
    unit = max(slopes.min(), (offsets + slopes * (highest - lowest)).max() / (2**16 - 1))

    def convert(index: int, values: NDArray[Any]) -> NDArray[Any]:
        above_darkest = (values - lowest[index]) * slopes[index] + offsets[index]
        return np.asarray(np.rint(above_darkest / unit), np.uint16)

    return np.dtype(np.uint16), convert
