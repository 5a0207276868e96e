"""A DICOM file's header, read without touching its pixels."""

import io
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from pydicom import Dataset, uid
from pydicom.filereader import read_dataset

from mandiscan.errors import Refusal
from mandiscan.reading import limits, tags
from mandiscan.reading.files import File, damaged, refusing_damage

UNDEFINED_LENGTH = 0xFFFFFFFF
_ROWS, _FLOAT_PIXEL_DATA, _PIXEL_DATA = 0x00280010, 0x7FE00008, 0x7FE00010
_FIRST_READ_BYTES = 4096  # holds most headers, so that little of a zipped slice is inflated twice
_ITEM_TAGS = (b"\xfe\xff\x00\xe0", b"\xff\xfe\xe0\x00")


@dataclass(frozen=True, eq=False)
class Instance:
    file: File
    dataset: Dataset  # all that comes before the pixel data
    syntax: str
    start: int  # of the data set, in the file
    pixel_offset: int  # from `start`, once inflated
    pixel_length: int  # 0 if it is not an image
    pixel_vr: str | None

    @property
    def is_image(self) -> bool:
        return self.pixel_length > 0

    @property
    def is_directory(self) -> bool:
        """A DICOMDIR. Only its file meta information is read."""
        return _is_directory(self.dataset)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.count("Rows"), self.count("Columns")

    @cached_property
    def frames(self) -> int:
        return self.count("NumberOfFrames") or 1

    @cached_property
    def modality(self) -> str:
        return tags.code(self.dataset, "Modality")

    def count(self, keyword: str) -> int:
        return int(tags.positive(self.dataset, keyword) or 0)

    @contextmanager
    def open_pixels(self) -> Iterator[IO[bytes]]:
        with self.file.open() as stream:
            body = _body(stream, self.start, self.syntax)
            body.read(self.pixel_offset)
            yield body


def read_instances(files: Iterable[File]) -> list[Instance]:
    """The headers of the DICOM files among `files`."""
    instances = []
    budget = _Budget()
    for file in (file for file in files if file.is_dicom):
        try:
            with refusing_damage():
                instances.append(_read_instance(file, budget))
        except Refusal as refusal:
            # With no preamble, the first bytes may have matched by chance.
            if file.format == "dicom" or refusal.code != "damaged_file":
                raise
    return instances


@dataclass
class _Budget:
    """A sequence item takes 8 bytes to write, and pydicom a kilobyte and 30 microseconds to read."""

    size: int = 0
    items: int = 0

    def check(self, header: bytes) -> int:
        items = self.items + sum(map(header.count, _ITEM_TAGS))
        limits.enforce(items, limits.MAX_HEADER_ITEMS, "items in DICOM headers")
        return items

    def spend(self, header: bytes) -> None:
        self.items = self.check(header)
        self.size += len(header)
        limits.enforce(self.size, limits.MAX_TOTAL_HEADER_BYTES, "bytes of DICOM headers")


class _Stop:
    """Stops pydicom at the pixel data, or as soon as it is plain that there is none."""

    def __init__(self) -> None:
        self.is_image = False
        self.at: tuple[int, str | None, int] | None = None

    def __call__(self, tag: int, vr: str | None, length: int) -> bool:
        tag = int(tag)  # pydicom's tags compare slowly
        self.is_image |= tag == _ROWS
        if _FLOAT_PIXEL_DATA <= tag <= _PIXEL_DATA or (tag >> 16 > _ROWS >> 16 and not self.is_image):
            self.at = tag, vr, length
        return self.at is not None


def _read_instance(file: File, budget: _Budget) -> Instance:
    with file.open() as stream:
        opening = io.BytesIO(stream.read(_FIRST_READ_BYTES))
        meta = _read_meta(opening)
        start = opening.tell()
        big_endian = opening.read(2) == b"\0\x08"
        syntax = tags.code(meta, "TransferSyntaxUID") or (
            uid.ExplicitVRBigEndian if big_endian else uid.ImplicitVRLittleEndian
        )
        if _is_directory(meta):
            return Instance(file, meta, syntax, start, 0, 0, None)
        dataset, stop, offset = _read_header(_body(stream, start, syntax), syntax, budget)

    if stop.is_image and stop.at:
        _, vr, length = stop.at
        if length:
            return Instance(file, dataset, syntax, start, offset + (12 if vr else 8), length, vr)
    sop_class = tags.code(dataset, "SOPClassUID") or tags.code(meta, "MediaStorageSOPClassUID")
    if not sop_class or "Image Storage" in uid.UID(sop_class).name:
        raise damaged()
    return Instance(file, dataset, syntax, start, 0, 0, None)


def _is_directory(meta: Dataset) -> bool:
    return tags.code(meta, "MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage


def _read_meta(opening: io.BytesIO) -> Dataset:
    marks = (at + 4 for at in (128, 0) if opening.getvalue()[at : at + 4] == b"DICM")
    opening.seek(next(marks, 0))
    return read_dataset(opening, False, True, stop_when=lambda tag, vr, length: tag >> 16 != 2)


def _read_header(body: IO[bytes], syntax: str, budget: _Budget) -> tuple[Dataset, _Stop, int]:
    """Parse ever longer beginnings until one holds the header: pydicom itself would read without bound."""
    header = b""
    wanted = _FIRST_READ_BYTES
    while True:
        header += body.read(wanted - len(header))
        is_whole_file = len(header) < wanted
        budget.check(header)
        buffer, stop = io.BytesIO(header), _Stop()
        try:
            dataset = read_dataset(
                buffer,
                syntax == uid.ImplicitVRLittleEndian,
                syntax != uid.ExplicitVRBigEndian,
                stop_when=stop,
            )
        except Exception:
            if is_whole_file:
                raise
        else:
            if stop.at or is_whole_file:
                budget.spend(header[: buffer.tell()])
                return dataset, stop, buffer.tell()
        if buffer.tell() < len(header) - 12:  # it gave up before the end, so more would not help
            raise damaged()
        limits.enforce(wanted + 1, limits.MAX_HEADER_BYTES, "bytes in one DICOM header")
        wanted = min(8 * wanted, limits.MAX_HEADER_BYTES)


def _body(stream: IO[bytes], start: int, syntax: str) -> IO[bytes]:
    stream.seek(start)
    return io.BufferedReader(_Inflating(stream)) if syntax == uid.DeflatedExplicitVRLittleEndian else stream


class _Inflating(io.RawIOBase):
    """A deflated data set as a stream. pydicom would inflate all of it at once, whatever its size."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._stream.read(2**16)
            data = self._inflater.decompress(packed, len(buffer))
            if data or not packed:
                buffer[: len(data)] = data
                return len(data)
        return 0
