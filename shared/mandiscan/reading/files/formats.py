"""What a file is, from its first bytes."""

import re
from typing import Literal

Format = Literal["dicom", "bare_dicom", "picture", "zip", "pdf", "other_archive", "empty", "unknown"]

SIGNATURE_BYTES = 264  # as far as tar's mark

# DICOM comes first: its preamble may be a TIFF header (PS3.10 7.5).
_SIGNATURES: dict[Format, bytes] = {
    "dicom": rb"(.{128})?DICM",
    "picture": rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM.{12}[\x0c-\x7c]\0\0\0|RIFF....WEBP",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "pdf": rb"%PDF",
    "other_archive": rb"Rar!|7z\xbc\xaf|\x1f\x8b|.{257}ustar",
    "bare_dicom": rb"[\x02\x08]\0.\0|\0\x08\0",  # no preamble: a low element of group 2 or 8
    "empty": rb"\Z",
}


def format_of(start: bytes) -> Format:
    return next((name for name, mark in _SIGNATURES.items() if re.match(mark, start, re.DOTALL)), "unknown")
