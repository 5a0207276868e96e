"""The voxels of a NIfTI or NRRD file, read one slice at a time into a single axial array."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mandiscan.reading import axes, limits
from mandiscan.reading.files.sources import File, damaged, refusing_damage
from mandiscan.reading.images import Volume
from mandiscan.reading.source_grid import SourceGrid
from mandiscan.reading.volume_files.layout import Layout
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

_MAX_PADDING_BYTES = 512  # after the voxels. With more, the header's sizes or type are wrong
_MAX_VALUE = 1e12  # beyond it lie the marks for "no data"
_TOP = 2**16 - 1
_MIN_GREY_LEVELS = 16  # with fewer, it is a mask; an 8-bit scan has about 200
_SAMPLED_PER_AXIS = 48


def read_volume_file(file: File, on_progress: Callable[[float], None] = lambda share: None) -> Volume:
    """Any volume, a mask too. Whole numbers from 0 to 65,535 keep their values."""
    with _opened(file) as layout:
        shape = layout.sizes[::-1]
        limits.enforce(math.prod(shape), limits.MAX_VOXELS, "voxels")
        limits.enforce(max(shape), limits.MAX_SLICES, "slices")
        limits.enforce(math.prod(shape) * layout.dtype.itemsize, limits.MAX_BYTES, "bytes, unpacked")
        to_patient_mm = _checked(layout.to_patient_mm)[:, [2, 1, 0, 3]]
        order = axes.axial_order(to_patient_mm, shape)
        native = layout.dtype.newbyteorder("=")
        fits = native in (np.uint8, np.int16, np.uint16)
        voxels, as_stored = order.allocate(native if fits else np.uint16)
        slices = _slices(layout, on_progress)
        if fits:
            for index, values in enumerate(slices):
                as_stored[index] = values
        else:
            _fill_with_16_bits(as_stored, slices)
    if layout.is_inverted:
        np.invert(voxels, out=voxels)
    warnings = () if layout.is_oriented else (axes.ORIENTATION_ASSUMED, axes.ORDER_ASSUMED)
    return Volume(
        voxels,
        order.spacing_mm,
        order.to_patient_mm,
        warnings=(*warnings, *axes.voxel_cautions(order.spacing_mm)),
        stored_grid=SourceGrid.of(shape, to_patient_mm),
    )


def read_scan_file(file: File, on_progress: Callable[[float], None]) -> Volume:
    on_progress(0)
    volume = read_volume_file(file, on_progress)
    slices, *in_plane = volume.voxels.shape
    if min(in_plane) < min(slices, axes.MIN_REFORMAT_SLICES):
        raise axes.not_axial()
    sample = volume.voxels[tuple(slice(None, None, -(-n // _SAMPLED_PER_AXIS)) for n in volume.voxels.shape)]
    if len(np.unique(sample)) < _MIN_GREY_LEVELS:
        raise labels_only()
    return volume


def says_labels(file: File) -> bool:
    """Whether its header calls it a mask. Most masks do not say so."""
    try:
        with _opened(file) as layout:
            return layout.is_labels
    except Refusal:
        return False


def labels_only() -> Refusal:
    return Refusal(
        ErrorCode.UNSUPPORTED_MODALITY, "This is a mask or a blank volume. Send the scan's own grey values."
    )


@contextmanager
def _opened(file: File) -> Iterator[Layout]:
    # Each library is imported only for its own format: nibabel takes as long to load as a small scan to read.
    if file.format == "nifti":
        from mandiscan.reading.volume_files.nifti import nifti_layout as layout_of
    else:
        from mandiscan.reading.volume_files.nrrd import nrrd_layout as layout_of
    with file.open() as stream, np.errstate(all="ignore"):
        with refusing_damage():
            layout = layout_of(stream)
        yield layout


def _checked(to_patient_mm: NDArray[np.float64]) -> NDArray[np.float64]:
    steps = to_patient_mm[:3, :3]
    directions = steps / axes.plausible(np.linalg.norm(steps, axis=0).tolist())
    if np.abs(directions.T @ directions - np.eye(3)).max() > math.sin(math.radians(axes.MAX_SHEAR_DEGREES)):
        raise axes.sheared()
    to_patient_mm[:3, 3] = np.nan_to_num(to_patient_mm[:3, 3], posinf=0, neginf=0)  # NRRD's unknown origin
    return to_patient_mm


def _slices(layout: Layout, on_progress: Callable[[float], None]) -> Iterator[NDArray[Any]]:
    columns, rows, count = layout.sizes
    for index in range(count):
        with refusing_damage():
            data = layout.voxels.read(rows * columns * layout.dtype.itemsize)
            values = np.frombuffer(data, layout.dtype).reshape(rows, columns)
        yield values
        on_progress((index + 1) / count)
    with refusing_damage():  # reaching the end checks the CRC
        if len(layout.voxels.read(_MAX_PADDING_BYTES + 1)) > _MAX_PADDING_BYTES:
            raise damaged()


def _fill_with_16_bits(as_stored: NDArray[Any], slices: Iterator[NDArray[Any]]) -> None:
    """Each slice on a scale of its own first, since the whole range is known only after the last."""
    scales = []  # of each slice: its lowest value, its highest, and what one level stands for
    for index, values in enumerate(slices):
        values = values.astype(np.float64)
        known = np.abs(values) < _MAX_VALUE
        if not known.any():
            as_stored[index] = 0
            continue
        lowest, highest = values.min(where=known, initial=np.inf), values.max(where=known, initial=-np.inf)
        values[~known] = lowest
        is_whole = highest - lowest <= _TOP and np.array_equal(values, np.rint(values))
        unit = 1.0 if is_whole else (highest - lowest) / _TOP or 1.0
        as_stored[index] = np.rint((values - lowest) / unit)
        scales.append((index, lowest, highest, unit, is_whole))
    if not scales:
        return
    _, lows, highs, _, wholes = zip(*scales, strict=True)
    floor, span = min(lows), max(highs) - min(lows)
    common_unit = 1.0 if all(wholes) and span <= _TOP else span / _TOP or 1.0
    if all(wholes) and floor > 0 and max(highs) <= _TOP:
        floor = 0
    for index, lowest, _, unit, _ in scales:
        if (lowest, unit) != (floor, common_unit):
            as_stored[index] = np.rint((as_stored[index] * unit + (lowest - floor)) / common_unit)
