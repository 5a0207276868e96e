"""What a picture's header says, read without decoding it or loading OpenCV."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Any

from mandiscan.reading import limits
from mandiscan.reading.files.sources import File, refusing_damage, several_radiographs
from mandiscan.reading.images import could_be_panoramic
from mandiscan.schemas.errors import Refusal

_WIDTH, _HEIGHT = 256, 257  # tags of TIFF 6.0


@dataclass(frozen=True)
class Description:
    size: tuple[int, int]
    is_bmp: bool = False
    png_layout: tuple[int, int] | None = None  # its bit depth and colour type
    tiff_tags: Mapping[int, Any] | None = None


def picture_size(file: File) -> tuple[int, int] | None:
    try:
        with refusing_damage(), file.open() as stream:
            return describe(stream).size
    except Refusal:
        return None


def is_panoramic_sized(file: File) -> bool:
    size = picture_size(file)
    return size is not None and could_be_panoramic(size)


def describe(stream: IO[bytes]) -> Description:
    start = stream.read(26)
    if start.startswith(b"\x89PNG"):  # Pillow would refuse one with a long comment
        width, height, bits, colour_type = struct.unpack(">16xIIBB", start)
        return Description((width, height), png_layout=(bits, colour_type))
    if start.startswith((b"II", b"MM")):
        return _describe_tiff(stream, start)
    from PIL import Image

    try:
        image = Image.open(stream, formats=["JPEG", "BMP", "WEBP"])
    except Image.DecompressionBombError:  # it withholds a size that is far past our limit
        return Description((limits.MAX_PIXELS, limits.MAX_PIXELS))
    return Description(image.size, is_bmp=image.format == "BMP")


def _describe_tiff(stream: IO[bytes], start: bytes) -> Description:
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
    return Description(size, tiff_tags=page)
