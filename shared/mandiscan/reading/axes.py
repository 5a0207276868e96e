"""From the axes in which a scan is stored to those of a `Volume`, whatever the file format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mandiscan.schemas.codes import ErrorCode, WarningCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.results.findings import Caution

SPACING_RANGE_MM = (0.02, 10)
MAX_SHEAR_DEGREES = 3  # changes a length by under 3%
_STEP_OVER_THICKNESS = (0.45, 1.2)  # CT slices overlap by up to a half, and seldom have gaps
MIN_REFORMAT_SLICES = 32  # fewer coronal or sagittal slices are views, not a volume

ORIENTATION_ASSUMED = Caution(
    code=WarningCode.ORIENTATION_ASSUMED,
    detail="The scan does not state its orientation. The usual axial view was assumed: check left and right.",
)
ORDER_ASSUMED = Caution(
    code=WarningCode.SLICE_ORDER_ASSUMED,
    detail="The slices do not state their positions. Their order and spacing were taken from other tags.",
)


@dataclass(frozen=True)
class AxialOrder:
    """How a stored array is turned and mirrored to run from feet to head, front to back, right to left."""

    axes: tuple[int, ...]  # the stored axes nearest to z, y and x
    flipped: tuple[int, ...]  # those of the three that were stored backwards
    shape: tuple[int, ...]  # once turned
    to_patient_mm: NDArray[np.float64]  # (4, 4), once turned

    @property
    def spacing_mm(self) -> tuple[float, float, float]:
        slices, rows, columns = np.linalg.norm(self.to_patient_mm[:3, :3], axis=0).round(6).tolist()
        return slices, rows, columns

    def allocate(self, dtype: DTypeLike) -> tuple[NDArray[Any], NDArray[Any]]:
        """An empty volume, and a view of it in the stored order: filling that view copies nothing twice."""
        voxels = np.empty(self.shape, dtype)
        return voxels, np.flip(voxels, self.flipped).transpose(np.argsort(self.axes))


def axial_order(to_patient_mm: NDArray[np.float64], shape: Sequence[int]) -> AxialOrder:
    """`to_patient_mm` (4, 4) takes [index, index, index, 1] of an array of `shape` to DICOM patient mm."""
    steps = to_patient_mm[:3, :3]
    cosines = np.abs(steps) / np.linalg.norm(steps, axis=0)
    axes: list[int] = []
    for patient_axis in (2, 1, 0):
        axes.append(next(int(axis) for axis in np.argsort(-cosines[patient_axis]) if axis not in axes))
    turned = to_patient_mm[:, [*axes, 3]]
    flipped = tuple(axis for axis in range(3) if turned[2 - axis, axis] < 0)
    for axis in flipped:
        turned[:, 3] += turned[:, axis] * (shape[axes[axis]] - 1)
        turned[:, axis] *= -1
    return AxialOrder(tuple(axes), flipped, tuple(shape[axis] for axis in axes), turned)


def plausible(spacings_mm: Sequence[float]) -> Sequence[float]:
    if not all(SPACING_RANGE_MM[0] <= spacing <= SPACING_RANGE_MM[1] for spacing in spacings_mm):
        raise Refusal(
            ErrorCode.UNKNOWN_GEOMETRY,
            "The scan's voxel size is missing or not believable. Export all its axial slices as DICOM CT.",
        )
    return spacings_mm


def may_be_placeholder(pixel_mm: Sequence[float]) -> bool:
    return bool(np.allclose(pixel_mm, 1, atol=1e-4))


def voxel_cautions(spacing_mm: Sequence[float], thickness_mm: float | None = None) -> tuple[Caution, ...]:
    """`spacing_mm` is between slices, rows and columns. Only the jaw's size can show that it is wrong."""
    step_mm, *pixel_mm = spacing_mm
    if may_be_placeholder(pixel_mm):
        cause = "The pixels are stated as exactly 1 mm, which is often a placeholder."
    elif thickness_mm and not _STEP_OVER_THICKNESS[0] <= step_mm / thickness_mm <= _STEP_OVER_THICKNESS[1]:
        cause = f"The slices are {step_mm:.3g} mm apart, but stated as {thickness_mm:.3g} mm thick."
    else:
        return ()
    detail = f"{cause} Sizes in mm may be wrong: check the voxel size in the scanner's own program."
    return (Caution(code=WarningCode.VOXEL_SIZE_DOUBTFUL, detail=detail),)


def sheared() -> Refusal:
    return Refusal(
        ErrorCode.TILTED_GANTRY,
        "The slices are sheared by a tilted gantry. Export an untilted axial reconstruction.",
    )


def not_axial() -> Refusal:
    return Refusal(
        ErrorCode.NOT_AXIAL, "These are a few coronal or sagittal views. Send the scan's axial slices."
    )
