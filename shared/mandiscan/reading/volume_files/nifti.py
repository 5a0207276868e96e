"""The header of a NIfTI-1 or NIfTI-2 file. nibabel parses it; it would believe any size after that."""

from typing import IO, Any, cast

import numpy as np
from isal import igzip
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from numpy.typing import NDArray

from mandiscan.reading.files.formats import GZIP_MARK
from mandiscan.reading.volume_files.layout import (
    RAS_TO_LPS,
    Layout,
    detached,
    not_one_volume,
    skip,
    three_sizes,
)
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # metres and micrometres. Files with no unit are in mm
_LABEL_INTENT = 1002  # NIFTI_INTENT_LABEL
_EXTENSION_FLAG_BYTES = 4
_SAME_SPACING = 0.02  # relative


def nifti_layout(stream: IO[bytes]) -> Layout:
    is_packed = stream.read(len(GZIP_MARK)) == GZIP_MARK
    stream.seek(0)
    if is_packed:
        stream = cast(IO[bytes], igzip.open(stream))
    start = stream.read(4)
    size = min(int.from_bytes(start, "little"), int.from_bytes(start, "big"))
    version: Any = Nifti2Header if size == Nifti2Header.sizeof_hdr else Nifti1Header
    header = version(start + stream.read(version.sizeof_hdr - 4), check=False)
    if header["magic"].item() != version.single_magic:
        raise detached()
    sizes = three_sizes(header["dim"][1 : header["dim"][0] + 1].tolist())
    dtype = header.get_data_dtype()
    if dtype.kind not in "iuf":
        raise not_one_volume()
    skip(stream, max(int(header["vox_offset"]) - size, _EXTENSION_FLAG_BYTES))

    stated = _to_ras(header)
    to_patient = np.diag([*np.abs(header["pixdim"][1:4]), 1.0]) if stated is None else RAS_TO_LPS @ stated
    to_patient[:3] *= _MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    return Layout(
        stream,
        sizes,
        dtype,
        to_patient,
        is_oriented=stated is not None,
        is_inverted=bool(header["scl_slope"] < 0),
        is_labels=bool(header["intent_code"] == _LABEL_INTENT),
    )


def _to_ras(header: Any) -> NDArray[np.float64] | None:
    """The sform, else the qform. Programs differ in which they believe, so the two must not conflict."""
    pixdim = header["pixdim"]
    pixdim[0] = -1 if pixdim[0] < 0 else 1  # the standard reads 0 as 1
    pixdim[1:4] = np.abs(pixdim[1:4])
    qform = header.get_qform() if header["qform_code"] > 0 else None
    if header["sform_code"] <= 0:
        return qform
    sform: NDArray[np.float64] = header.get_sform()
    if qform is not None and np.linalg.det(sform) * np.linalg.det(qform) < 0:
        raise Refusal(
            ErrorCode.UNKNOWN_GEOMETRY,
            "The file's two orientations (sform and qform) disagree on left and right. Export it again.",
        )
    is_unset = set(pixdim[1:4].tolist()) <= {0, 1}
    if not is_unset and not np.allclose(np.linalg.norm(sform[:3, :3], axis=0), pixdim[1:4], _SAME_SPACING, 0):
        raise Refusal(
            ErrorCode.UNKNOWN_GEOMETRY,
            "The file states two different voxel sizes (sform and pixdim). Export it again.",
        )
    return sform
