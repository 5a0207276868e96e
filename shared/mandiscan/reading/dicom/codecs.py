"""One compressed DICOM frame, decoded with imagecodecs (BSD)."""

import struct
from typing import TYPE_CHECKING, Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from mandiscan.reading.files.sources import damaged
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

if TYPE_CHECKING:
    from mandiscan.reading.dicom.frames import Layout

_END_OF_IMAGE = b"\xff\xd9"  # in JPEG, JPEG-LS and JPEG 2000 alike
_JPEG_START, _JPEG_LS_START = b"\xff\xd8", b"\xff\xd8\xff\xf7"
_HEADER_BYTES = 4096  # some encoders wrap JPEG 2000 in the boxes of a JP2 file
_J2K_START = b"\xff\x4f\xff\x51"


def decode(data: bytes, syntax: str, layout: "Layout") -> tuple[NDArray[Any], bool]:
    """The samples as (rows, columns, samples), and whether they are RGB. Otherwise the first is the grey."""
    rows, columns, samples = layout.shape
    is_rgb = samples == 3 and layout.photometric in ("RGB", "YBR_RCT", "YBR_ICT")
    # A decoder that is given its output refuses a stream that claims to be larger.
    out: Any = bytearray(layout.nbytes)
    if syntax == uid.RLELossless:
        planes = np.frombuffer(imagecodecs.dicomrle_decode(data, layout.dtype, out=out), layout.dtype)
        return np.moveaxis(planes.reshape(samples, rows, columns), 0, -1), is_rgb
    # From here the stream decides: a file may lack its transfer syntax, or name a retired one.
    is_jpeg = data.startswith(_JPEG_START)
    if not is_jpeg and _J2K_START not in data[:_HEADER_BYTES]:
        raise Refusal(
            ErrorCode.UNSUPPORTED_COMPRESSION,
            "The DICOM file uses an unusual compression. Export it uncompressed.",
        )
    # libjpeg would fill the rest of a stream that was cut short with grey.
    if _END_OF_IMAGE not in data.rstrip(b"\0")[-16:]:
        raise damaged()
    if not is_jpeg:
        _check_j2k_size(data, layout)
        pixels = imagecodecs.jpeg2k_decode(data)
        if pixels.dtype == layout.dtype:  # a lossy stream may overshoot Bits Stored, and would wrap round
            pixels = pixels.clip(*layout.range)
    elif syntax in uid.JPEGLSTransferSyntaxes or data.startswith(_JPEG_LS_START):
        pixels = imagecodecs.jpegls_decode(data, out=out)
    elif samples == 1:
        pixels = imagecodecs.jpeg8_decode(data, out=out)
    else:  # as stored: libjpeg's guess at the colour space is often wrong for DICOM
        pixels = imagecodecs.jpeg8_decode(data, colorspace="RGB", outcolorspace="RGB", out=out)
        is_rgb &= b"JFIF\0" not in data[:16]
    if pixels.shape[:2] != (rows, columns):
        raise damaged()
    return pixels.reshape(layout.shape), is_rgb


def _check_j2k_size(data: bytes, layout: "Layout") -> None:
    """OpenJPEG allocates what the stream's SIZ marker claims (ISO 15444-1 A.5.1)."""
    right, bottom, left, top, samples = struct.unpack_from(">4I16xH", data, data.index(_J2K_START) + 8)
    if (bottom - top, right - left, samples) != layout.shape:
        raise damaged()
