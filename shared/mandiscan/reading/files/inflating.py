"""ZIP members through libdeflate, which is faster than zlib: inflating is most of a zipped scan's cost."""

import copy
import io
import zipfile
from typing import IO

from mandiscan.reading.files.sources import File, damaged

_AT_ONCE_BYTES = 2**24  # libdeflate cannot stream, so larger members are left to zlib


def open_whole(file: File) -> IO[bytes]:
    """The quickest way to open a file of which all will be read."""
    if file.member is None:
        return file.open()
    archive, entry = file.member
    if entry.compress_type == zipfile.ZIP_STORED:
        return _checked(file)
    if max(file.size, entry.compress_size) > _AT_ONCE_BYTES:
        return file.open()
    import imagecodecs

    packed = copy.copy(entry)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, entry.compress_size
    del packed.CRC  # it is of the inflated bytes
    with archive.open(packed) as stream:
        data = imagecodecs.deflate_decode(stream.read(), raw=True, out=file.size)
    if imagecodecs.deflate_crc32(data) != entry.CRC:
        raise damaged()
    return io.BytesIO(data)


def _checked(file: File) -> IO[bytes]:
    """From Python 3.12, one seek in a stored member turns its CRC check off. So read it through first."""
    with file.open() as stream:
        if file.size <= _AT_ONCE_BYTES:
            return io.BytesIO(stream.read())
        while stream.read(_AT_ONCE_BYTES):
            pass
    return file.open()
