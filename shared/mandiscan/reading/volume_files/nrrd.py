"""The header of an NRRD file. pynrrd parses it; it would inflate anything, and open any file named there."""

import bz2
import io
import re
from typing import IO, Any, cast

import nrrd
import numpy as np
from isal import igzip
from numpy.typing import NDArray

from mandiscan.reading.files.sources import damaged
from mandiscan.reading.volume_files.layout import Layout, detached, not_one_volume, skip, three_sizes
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

_MAX_HEADER_BYTES = 2**20  # it is text; with every DICOM tag copied into it, about 20 kB
_TO_LPS = {
    "left-posterior-superior": (1, 1, 1),
    "lps": (1, 1, 1),
    "right-anterior-superior": (-1, -1, 1),
    "ras": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
    "las": (1, -1, 1),
}
_MM_PER_UNIT = {
    **dict.fromkeys(("", "mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
    **dict.fromkeys(("um", "micron", "micrometer", "micrometre"), 0.001),
}
_SPATIAL_KINDS = {"domain", "space", "none", "???"}


def nrrd_layout(stream: IO[bytes]) -> Layout:
    text = re.split(rb"(?<=\n)(\r?\n)", stream.read(_MAX_HEADER_BYTES), maxsplit=1)[:2]
    # pynrrd drops what is not ASCII, which would turn micrometres into metres.
    header = nrrd.read_header(re.sub(rb"(\xc2?\xb5|\xce\xbc)m", b"um", text[0]).splitlines())
    if "data file" in header or "datafile" in header:
        raise detached()
    if len(text) < 2 or header["dimension"] != len(header["sizes"]):
        raise damaged()
    sizes = three_sizes(header["sizes"].tolist())
    if not set(header.get("kinds", [])[:3]) <= _SPATIAL_KINDS:
        raise not_one_volume()
    stream.seek(sum(map(len, text)))
    voxels = _inflated(stream, header["encoding"].lower())
    if any(header.get(field) for field in ("line skip", "lineskip")):
        raise detached()  # it serves to point into another format's file
    skip(voxels, max(header.get("byte skip", header.get("byteskip", 0)), 0))
    to_patient_mm, is_oriented = _to_patient_mm(header)
    is_labels = "Segment0_ID" in header  # as 3D Slicer saves a segmentation
    return Layout(voxels, sizes, _dtype(header), to_patient_mm, is_oriented, is_labels=is_labels)


def _inflated(stream: IO[bytes], encoding: str) -> IO[bytes]:
    if encoding == "raw":
        return stream
    if encoding in ("gzip", "gz"):
        return cast(IO[bytes], igzip.open(stream))
    if encoding in ("bzip2", "bz2"):
        return bz2.BZ2File(stream)
    raise Refusal(
        ErrorCode.UNSUPPORTED_COMPRESSION, "The NRRD file's encoding is unusual. Save it as raw or gzip."
    )


def _dtype(header: dict[str, Any]) -> np.dtype[Any]:
    """pynrrd knows the forty names of types, and tells them only by reading data: so it reads one voxel."""
    one = {"dimension": 1, "sizes": np.array([1]), "encoding": "raw"}
    one |= {field: header[field] for field in ("type", "endian") if field in header}
    dtype: np.dtype[Any] = nrrd.read_data(one, io.BytesIO(bytes(8))).dtype
    return dtype


def _to_patient_mm(header: dict[str, Any]) -> tuple[NDArray[np.float64], bool]:
    """The transform, and whether the file says how it lies in the patient."""
    transform = np.eye(4)
    if "space directions" not in header:
        spacings = np.abs(header.get("spacings", np.zeros(3))[:3])
        transform[:3, :3] = np.diag(spacings * _mm_per_unit(header.get("units")))
        return transform, False
    signs = _TO_LPS.get(header.get("space", "").lower())
    transform[:3, :3] = np.transpose(header["space directions"][:3])
    transform[:3, 3] = header.get("space origin", 0)
    transform[:3] *= (_mm_per_unit(header.get("space units")) * (signs or 1))[:, None]
    return transform, signs is not None


def _mm_per_unit(units: list[str] | None) -> NDArray[np.float64]:
    names = [unit.lower().removesuffix("s") for unit in units or ["mm"] * 3][:3]
    if not set(names) <= set(_MM_PER_UNIT):
        raise Refusal(
            ErrorCode.UNKNOWN_GEOMETRY, "The scan's voxel size is in an unknown unit. Export it in mm."
        )
    return np.array([_MM_PER_UNIT[name] for name in names])
