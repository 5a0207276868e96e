"""PNG, JPEG, TIFF, BMP and WebP. They carry no scale: a dpi tag is whatever an editor wrote."""

from typing import IO

import cv2
import numpy as np
from PIL import Image

from mandiscan.errors import Refusal
from mandiscan.reading import limits
from mandiscan.reading.files import File, damaged, refusing_damage
from mandiscan.reading.grey import for_radiograph
from mandiscan.reading.images import Radiograph, could_be_panoramic


def is_panoramic_sized(file: File) -> bool:
    try:
        with refusing_damage(), file.open() as stream:
            return could_be_panoramic(_header(stream).size)
    except Refusal:
        return False


def read_picture(file: File) -> Radiograph:
    limits.enforce(file.size, limits.MAX_IMAGE_BYTES, "bytes in one image")
    with refusing_damage(), file.open() as stream:
        header = _header(stream)
        limits.enforce(header.height * header.width, limits.MAX_PIXELS, "pixels in one image")
        stream.seek(0)
        # Of OpenCV's modes, this alone gives grey, keeps 16 bits and applies the EXIF rotation.
        pixels = cv2.imdecode(np.frombuffer(stream.read(), np.uint8), cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise damaged()
    return Radiograph(for_radiograph(pixels))


def _header(stream: IO[bytes]) -> Image.Image:
    try:
        return Image.open(stream, formats=["PNG", "JPEG", "BMP", "TIFF", "WEBP"])
    except Image.DecompressionBombError:
        limits.enforce(np.inf, limits.MAX_PIXELS, "pixels in one image")
        raise
