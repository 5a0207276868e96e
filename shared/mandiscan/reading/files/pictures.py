"""PNG, JPEG, TIFF, BMP and WebP. They carry no scale: a dpi tag is whatever an editor wrote."""

import io
from collections.abc import Mapping
from typing import Any

import cv2
import kornia_rs
import numpy as np
from numpy.typing import NDArray

from mandiscan.reading import limits
from mandiscan.reading.files.inflating import open_whole
from mandiscan.reading.files.picture_headers import Description, describe
from mandiscan.reading.files.sources import File, damaged, refusing_damage
from mandiscan.reading.images import Radiograph, as_radiograph_pixels
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

# Tags of TIFF 6.0, and their values
_BITS, _PHOTOMETRIC, _ORIENTATION, _SAMPLES, _PLANAR = 258, 262, 274, 277, 284
_WHITE_IS_ZERO, _RGB, _SEPARATE_PLANES = 0, 2, 2
# The usual bit depths and colour types of PNG
_PNG_MODES = {(8, 0): "mono", (16, 0): "mono", (8, 2): "rgb", (8, 6): "rgba"}


def _with_opencv(data: bytes) -> NDArray[Any]:
    # Of OpenCV's modes, this alone gives grey, keeps 16 bits and applies the EXIF rotation.
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH)
    if pixels is None or _is_unfinished_jpeg(data):
        raise damaged()
    return pixels


def read_picture(file: File) -> Radiograph:
    limits.enforce(file.size, limits.MAX_IMAGE_BYTES, "bytes in one image")
    with refusing_damage(), open_whole(file) as stream:
        description = describe(stream)
        limits.enforce_pixels(*description.size)
        stream.seek(0)
        return Radiograph(as_radiograph_pixels(_decode(stream.read(), description)))


def _decode(data: bytes, description: Description) -> NDArray[Any]:
    if description.tiff_tags:
        return _decode_tiff(data, description.tiff_tags)
    if description.is_bmp:  # OpenCV scrambles some that are run-length coded
        from PIL import Image

        return np.asarray(Image.open(io.BytesIO(data)).convert("L"))
    if description.png_layout in _PNG_MODES and b"eXIf" not in data:  # which may turn the picture
        return _decode_png(data, description.size, description.png_layout)
    return _with_opencv(data)


def _decode_png(data: bytes, size: tuple[int, int], layout: tuple[int, int]) -> NDArray[Any]:
    """In half of OpenCV's time."""
    decode = kornia_rs.io.decode_image_png_u8 if layout[0] == 8 else kornia_rs.io.decode_image_png_u16
    pixels = np.asarray(decode(data, size[::-1], _PNG_MODES[layout]))
    return pixels[..., 0] if pixels.shape[-1] == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _decode_tiff(data: bytes, tags: Mapping[int, Any]) -> NDArray[Any]:
    if tags.get(_SAMPLES, 1) > 4:
        raise damaged()
    bits, photometric = max(tags.get(_BITS, [1])), tags.get(_PHOTOMETRIC)
    is_planar = tags.get(_PLANAR) == _SEPARATE_PLANES
    # OpenCV scrambles deep colour in separate planes, fails on colour of 32 bits, and inverts only 8 bits.
    if photometric == _RGB and bits > (8 if is_planar else 16):
        if tags.get(_ORIENTATION, 1) != 1:
            raise Refusal(
                ErrorCode.UNSUPPORTED_FORMAT, "This TIFF has an unusual layout. Save it as a grey image."
            )
        return _green_of_tiff(data, is_planar)
    pixels = _with_opencv(data)
    return pixels.max() - pixels if photometric == _WHITE_IS_ZERO and bits > 8 else pixels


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
