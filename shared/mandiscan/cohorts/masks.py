"""The lines across a jaw that pass through one label of a NIfTI or NRRD mask."""

import math
from pathlib import Path

import numpy as np

from mandiscan.classifiers.scorer import Flags, Floats
from mandiscan.reading.files.sources import file_at
from mandiscan.reading.images import Volume
from mandiscan.reading.volume_files.volumes import read_volume_file
from mandiscan.schemas.codes import ErrorCode, WarningCode
from mandiscan.schemas.errors import Refusal

_POINTS_ON_A_LINE = 49  # a quarter of a millimetre apart


def read_mask(path: Path) -> Volume:
    file = file_at(path)
    if not file.is_volume:
        raise Refusal(ErrorCode.UNSUPPORTED_FORMAT, "The mask must be a .nii, .nii.gz or .nrrd file.")
    mask = read_volume_file(file)
    if any(warning.code == WarningCode.ORIENTATION_ASSUMED for warning in mask.warnings):
        raise Refusal(ErrorCode.UNKNOWN_GEOMETRY, "The mask does not say where it lies in the patient.")
    return mask


def lines_through(
    mask: Volume, value: int | None, middles_mm: Floats, halves_mm: Floats
) -> tuple[Flags, float]:
    """Which lines meet the label, and the radius in mm of a sphere as large as the label."""
    value = value or _only_value(mask)
    points_mm = middles_mm[:, None] + np.linspace(-1, 1, _POINTS_ON_A_LINE)[:, None] * halves_mm[:, None]
    to_voxels = np.linalg.inv(mask.to_patient_mm)
    indices = np.rint(points_mm @ to_voxels[:3, :3].T + to_voxels[:3, 3]).astype(int)
    met = ((indices >= 0) & (indices < mask.voxels.shape)).all(axis=-1)
    met[met] = mask.voxels[tuple(indices[met].T)] == value
    volume_mm3 = sum(np.count_nonzero(plane == value) for plane in mask.voxels) * math.prod(mask.spacing_mm)
    return met.any(axis=1), (volume_mm3 * 3 / (4 * math.pi)) ** (1 / 3)


def _only_value(mask: Volume) -> int:
    top = int(mask.voxels.max())
    if any(((plane != 0) & (plane != top)).any() for plane in mask.voxels):
        raise Refusal(
            ErrorCode.COHORT_INVALID, "The mask holds several labels. Say which in a column named mask_value."
        )
    return top or 1
