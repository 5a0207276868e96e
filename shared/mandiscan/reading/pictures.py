"""PNG, JPEG, TIFF, BMP and WebP. They carry no scale: a dpi tag is whatever an editor wrote."""

import struct
import warnings
from dataclasses import dataclass
from typing import IO

import cv2
import numpy as np

from mandiscan.errors import Refusal
from mandiscan.reading import limits
from mandiscan.reading.files import File, damaged, refusing_damage, several_radiographs
from mandiscan.reading.images import Radiograph, as_radiograph_pixels, could_be_panoramic

warnings.filterwarnings("ignore", module=r"PIL\b")  # about metadata that we do not use

_TIFF_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0


@dataclass(frozen=True)
class _Description:
    size: tuple[int, int]
    is_white_zero: bool = False
    has_second_page: bool = False  # of the same size, so not a thumbnail


def is_panoramic_sized(file: File) -> bool:
    try:
        with refusing_damage(), file.open() as stream:
            return could_be_panoramic(_describe(stream).size)
    except Refusal:
        return False


def read_picture(file: File) -> Radiograph:
    limits.enforce(file.size, limits.MAX_IMAGE_BYTES, "bytes in one image")
    with refusing_damage(), file.open() as stream:
        description = _describe(stream)
        limits.enforce_pixels(*description.size)
        if description.has_second_page:
            raise several_radiographs()
        stream.seek(0)
        data = stream.read()
        # Of OpenCV's modes, this alone gives grey, keeps 16 bits and applies the EXIF rotation.
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH)
    if pixels is None or _is_unfinished_jpeg(data):
        raise damaged()
    if description.is_white_zero and pixels.itemsize > 1:  # OpenCV inverts only those of 8 bits
        pixels = pixels.max() - pixels
    return Radiograph(as_radiograph_pixels(pixels))


def _describe(stream: IO[bytes]) -> _Description:
    start = stream.read(24)
    if start.startswith(b"\x89PNG"):  # Pillow would refuse one with a long comment
        return _Description(struct.unpack(">16xII", start))
    from PIL import Image, TiffImagePlugin

    try:
        image = Image.open(stream, formats=["JPEG", "BMP", "TIFF", "WEBP"])
    except Image.DecompressionBombError:  # it withholds a size that is far past our limit
        return _Description((limits.MAX_PIXELS, limits.MAX_PIXELS))
    size = image.size
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return _Description(size)
    is_white_zero, has_pages = image.tag_v2.get(_TIFF_PHOTOMETRIC) == _WHITE_IS_ZERO, image.is_animated
    image.seek(int(has_pages))
    return _Description(size, is_white_zero, has_pages and image.size == size)


def _is_unfinished_jpeg(data: bytes) -> bool:
    """A copy that stopped early may end in zeros, which decode. Its last scan then has no end marker."""
    if not data.startswith(b"\xff\xd8") or data.endswith(b"\xff\xd9"):
        return False
    return data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda") and data.endswith(bytes(64))
