"""Streams that keep pydicom within our limits. By itself it believes any length and any count in a file."""

import io
import zlib
from dataclasses import dataclass
from typing import IO, Any

from mandiscan.reading import limits
from mandiscan.reading.files.sources import damaged

CHUNK_BYTES = 4096  # holds most headers, so that little of a zipped slice is inflated twice
_ITEM_TAGS = (b"\xfe\xff\x00\xe0", b"\xff\xfe\xe0\x00")
_MAX_FRAGMENT_READS = 2_000_000  # five for each fragment; a gigabyte in pieces of 4 kB needs fewer


@dataclass
class HeaderBudget:
    """What an upload's headers have cost so far. An item takes 8 bytes to write, but a kilobyte to hold."""

    size: int = 0
    largest: int = 0
    items: int = 0
    reads: int = 0

    def enforce(self) -> None:
        limits.enforce(self.largest, limits.MAX_HEADER_BYTES, "bytes in one DICOM header")
        limits.enforce(self.size, limits.MAX_TOTAL_HEADER_BYTES, "bytes of DICOM headers")
        limits.enforce(self.items, limits.MAX_HEADER_ITEMS, "items in DICOM headers")
        limits.enforce(self.reads / 2, limits.MAX_HEADER_ELEMENTS, "elements in DICOM headers")


class HeaderStream(io.BytesIO):
    """As much of `source` as has been asked for, so that stepping back never inflates anything again."""

    def __init__(self, source: IO[bytes], budget: HeaderBudget) -> None:
        self._source = source
        self._budget = budget
        self._loaded = 0

    def read(self, size: Any = -1) -> bytes:
        self._budget.reads += 1  # about two for each element
        position = self.tell()
        if position + size > self._loaded:
            wanted = min(position + size, limits.MAX_HEADER_BYTES) - self._loaded + CHUNK_BYTES
            chunk = self._source.read(wanted)
            self.seek(self._loaded)
            self._loaded += self.write(chunk)
            self.seek(position)
            self._budget.size += len(chunk)
            self._budget.largest = max(self._budget.largest, self._loaded)
            self._budget.items += sum(map(chunk.count, _ITEM_TAGS))
            self._budget.enforce()
        return super().read(size)


class FragmentStream:
    """Encapsulated pixel data, in which no fragment is longer than `largest`."""

    def __init__(self, source: IO[bytes], largest: int) -> None:
        self.seek, self.tell = source.seek, source.tell
        self._source = source
        self._largest = largest
        self._reads = 0

    def read(self, size: int) -> bytes:
        self._reads += 1
        if size > self._largest or self._reads > _MAX_FRAGMENT_READS:
            raise damaged()
        return self._source.read(size)


class InflatingStream(io.RawIOBase):
    """A deflated data set, which pydicom would inflate all at once."""

    def __init__(self, source: IO[bytes]) -> None:
        self._source = source
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._source.read(2**16)
            data = self._inflater.decompress(packed, len(buffer))
            if data or not packed:
                buffer[: len(data)] = data
                return len(data)
        return 0
