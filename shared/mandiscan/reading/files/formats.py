"""What a file is, from its first bytes."""

import re
import zlib
from contextlib import suppress
from typing import Literal

Format = Literal[
    "dicom", "bare_dicom", "nifti", "nrrd", "picture", "zip", "pdf", "other_archive", "empty", "unknown"
]

SIGNATURE_BYTES = 1024  # enough of a gzip stream to hold a file name, a code table and the first bytes
GZIP_MARK = b"\x1f\x8b"
# NIfTI-1 and 2 begin with their header's size, 348 or 540, in either byte order.
_NIFTI = rb"\x5c\x01\0\0|\0\0\x01\x5c|\x1c\x02\0\0|\0\0\x02\x1c"

# DICOM comes first: its preamble may be a TIFF header (PS3.10 7.5).
_SIGNATURES: dict[Format, bytes] = {
    "dicom": rb"(.{128})?DICM",
    "nifti": _NIFTI,
    "nrrd": rb"NRRD000",
    "picture": rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM.{12}[\x0c-\x7c]\0\0\0|RIFF....WEBP",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "pdf": rb"%PDF",
    "other_archive": rb"Rar!|7z\xbc\xaf|\x1f\x8b|.{257}ustar",
    "bare_dicom": rb"[\x02\x08]\0.\0|\0\x08\0",  # no preamble: a low element of group 2 or 8
    "empty": rb"\Z",
}


def format_of(start: bytes) -> Format:
    if start.startswith(GZIP_MARK):
        with suppress(zlib.error):
            if re.match(_NIFTI, zlib.decompressobj(wbits=31).decompress(start, 4)):
                return "nifti"
    return next((name for name, mark in _SIGNATURES.items() if re.match(mark, start, re.DOTALL)), "unknown")
