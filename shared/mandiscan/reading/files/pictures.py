"""PNG, JPEG, TIFF, BMP and WebP. They carry no scale: a dpi tag is whatever an editor wrote."""

import io
import struct
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mandiscan.reading import limits
from mandiscan.reading.files.inflating import open_whole
from mandiscan.reading.files.sources import File, damaged, refusing_damage, several_radiographs
from mandiscan.reading.images import Radiograph, as_radiograph_pixels, could_be_panoramic
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

warnings.filterwarnings("ignore", module=r"PIL\b")  # about metadata that we do not use

# Tags of TIFF 6.0, and their values
_WIDTH, _HEIGHT, _BITS, _PHOTOMETRIC, _ORIENTATION, _SAMPLES, _PLANAR = 256, 257, 258, 262, 274, 277, 284
_WHITE_IS_ZERO, _RGB, _SEPARATE_PLANES = 0, 2, 2


def _with_opencv(data: bytes) -> NDArray[Any]:
    # Of OpenCV's modes, this alone gives grey, keeps 16 bits and applies the EXIF rotation.
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH)
    if pixels is None or _is_unfinished_jpeg(data):
        raise damaged()
    return pixels


@dataclass(frozen=True)
class _Description:
    size: tuple[int, int]
    decode: Callable[[bytes], NDArray[Any]] = _with_opencv


def is_panoramic_sized(file: File) -> bool:
    try:
        with refusing_damage(), file.open() as stream:
            return could_be_panoramic(_describe(stream).size)
    except Refusal:
        return False


def read_picture(file: File) -> Radiograph:
    limits.enforce(file.size, limits.MAX_IMAGE_BYTES, "bytes in one image")
    with refusing_damage(), open_whole(file) as stream:
        description = _describe(stream)
        limits.enforce_pixels(*description.size)
        stream.seek(0)
        return Radiograph(as_radiograph_pixels(description.decode(stream.read())))


def _describe(stream: IO[bytes]) -> _Description:
    start = stream.read(24)
    if start.startswith(b"\x89PNG"):  # Pillow would refuse one with a long comment
        return _Description(struct.unpack(">16xII", start))
    if start.startswith((b"II", b"MM")):
        return _describe_tiff(stream, start)
    from PIL import Image

    try:
        image = Image.open(stream, formats=["JPEG", "BMP", "WEBP"])
    except Image.DecompressionBombError:  # it withholds a size that is far past our limit
        return _Description((limits.MAX_PIXELS, limits.MAX_PIXELS))
    if image.format == "BMP":  # OpenCV scrambles some that are run-length coded
        return _Description(image.size, lambda data: np.asarray(Image.open(io.BytesIO(data)).convert("L")))
    return _Description(image.size)


def _describe_tiff(stream: IO[bytes], start: bytes) -> _Description:
    """From the tags alone: Pillow does not open every layout."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    def page_at(offset: int | None) -> ImageFileDirectory_v2:
        page = ImageFileDirectory_v2(start[: 16 if b"+" in start[2:4] else 8])
        stream.seek(offset or page.next)
        page.load(stream)
        return page

    page = page_at(None)
    size = page[_WIDTH], page[_HEIGHT]
    if page.next and page_at(page.next).get(_WIDTH) == size[0]:  # a narrower one is a thumbnail
        raise several_radiographs()
    if page.get(_SAMPLES, 1) > 4:
        raise damaged()
    bits, photometric = max(page.get(_BITS, [1])), page.get(_PHOTOMETRIC)
    is_planar = page.get(_PLANAR) == _SEPARATE_PLANES
    # OpenCV scrambles deep colour in separate planes, fails on colour of 32 bits, and inverts only 8 bits.
    if photometric == _RGB and bits > (8 if is_planar else 16):
        if page.get(_ORIENTATION, 1) != 1:
            raise Refusal(
                ErrorCode.UNSUPPORTED_FORMAT, "This TIFF has an unusual layout. Save it as a grey image."
            )
        return _Description(size, lambda data: _green_of_tiff(data, is_planar))
    if photometric == _WHITE_IS_ZERO and bits > 8:
        return _Description(size, lambda data: (pixels := _with_opencv(data)).max() - pixels)
    return _Description(size)


def _green_of_tiff(data: bytes, is_planar: bool) -> NDArray[Any]:
    import imagecodecs

    return np.asarray(imagecodecs.tiff_decode(data).take(1, axis=0 if is_planar else -1))


def _is_unfinished_jpeg(data: bytes) -> bool:
    """A copy that stopped early may end in zeros, which decode. Its last scan then has no end marker."""
    return (
        data.startswith(b"\xff\xd8")
        and data.endswith(bytes(64))
        and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda")
    )
