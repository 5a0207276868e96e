"""What a NIfTI or NRRD header says of the voxels after it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from mandiscan.reading import limits
from mandiscan.reading.files.sources import damaged
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # NIfTI's patient axes to DICOM's, and back


@dataclass(frozen=True)
class Layout:
    voxels: IO[bytes]  # at the first voxel, and inflated as it is read
    sizes: tuple[int, int, int]  # the fastest axis first, as both formats count
    dtype: np.dtype[Any]
    to_patient_mm: NDArray[np.float64]  # (4, 4): indexes in that order to DICOM patient [x, y, z, 1]
    is_oriented: bool  # if not, only the lengths of the steps are the file's
    is_inverted: bool = False
    is_labels: bool = False


def three_sizes(sizes: Sequence[int]) -> tuple[int, int, int]:
    """A file may have more axes than three, if they have one element each."""
    if not sizes or min(sizes) < 1:
        raise damaged()
    if len(sizes) < 3 or max(sizes[3:], default=1) > 1:
        raise not_one_volume()
    return sizes[0], sizes[1], sizes[2]


def skip(stream: IO[bytes], count: int) -> None:
    """Pass over what lies between a header and its voxels."""
    limits.enforce(count, limits.MAX_HEADER_BYTES, "bytes in one header")
    if count < 0 or len(stream.read(count)) < count:
        raise damaged()


def not_one_volume() -> Refusal:
    return Refusal(
        ErrorCode.UNSUPPORTED_FORMAT,
        "The file holds a flat picture, colours or several volumes. Export the scan as one grey 3D volume.",
    )


def detached() -> Refusal:
    return Refusal(
        ErrorCode.UNSUPPORTED_FORMAT,
        "This header keeps its voxels in another file, which is never opened. "
        "Save the scan as one .nii, .nii.gz or .nrrd file.",
    )
