"""mask.nii.gz: a scan's labels as NIfTI."""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
from isal import isal_zlib
from nibabel.nifti1 import Nifti1Header

from mandiscan.cbct.evidence import Evidence
from mandiscan.reading.volume_files.layout import RAS_TO_LPS
from mandiscan.reports.cbct_labels import anatomy_of, labelled_slices
from mandiscan.schemas.results.cbct import CbctResult

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # RFC 1952, with no name and no time
_NO_EXTENSIONS = bytes(4)


def write_mask(evidence_npz: bytes, result: CbctResult) -> bytes:
    """Of a NIfTI or NRRD file, in that file's own axes; of DICOM, by column, row and slice."""
    anatomy = anatomy_of(Evidence.from_bytes(evidence_npz))
    grid = anatomy.source
    header = Nifti1Header()
    header.set_data_dtype(np.uint8)
    header.set_data_shape(grid.shape[::-1])
    to_ras = RAS_TO_LPS @ np.array(grid.to_patient_mm)[:, [2, 1, 0, 3]]
    header.set_qform(to_ras, "scanner")
    header.set_sform(to_ras, "scanner")
    header.set_xyzt_units("mm")
    header.set_intent("label")
    header["descrip"] = "Mandiscan: 1 is the mandible, 1 + n is region n"
    header["vox_offset"] = header.sizeof_hdr + len(_NO_EXTENSIONS)
    return _gzip(header.binaryblock + _NO_EXTENSIONS, labelled_slices(anatomy.labels, grid))


def _gzip(header: bytes, slices: Iterable[tuple[Any, list[int]]]) -> bytes:
    """Most slices are empty. A fully flushed piece stands alone, so one of them is deflated for all."""
    deflater = isal_zlib.compressobj(1, wbits=-15)

    def deflated(data: Any) -> bytes:
        return deflater.compress(data) + deflater.flush(isal_zlib.Z_FULL_FLUSH)

    pieces, empty = [_GZIP_HEADER, deflated(header)], b""
    crc, size = isal_zlib.crc32(header), len(header)
    for plane, labels in slices:
        pieces.append(deflated(plane) if labels else (empty := empty or deflated(plane)))
        crc, size = isal_zlib.crc32(plane, crc), size + plane.size
    return b"".join([*pieces, deflater.flush(), struct.pack("<II", crc, size % 2**32)])
