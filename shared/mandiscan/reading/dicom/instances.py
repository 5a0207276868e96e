"""A DICOM file's header, read without touching its pixels."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from pydicom import Dataset, uid
from pydicom.datadict import DicomDictionary  # type: ignore[attr-defined]
from pydicom.filereader import read_dataset
from pydicom.valuerep import EXPLICIT_VR_LENGTH_16

from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.streams import CHUNK_BYTES, HeaderBudget, HeaderStream, InflatingStream
from mandiscan.reading.files.sources import File, damaged, refusing_damage
from mandiscan.schemas.errors import Refusal

UNDEFINED_LENGTH = 0xFFFFFFFF
_MAX_VALUE_BYTES = 0xFFFF  # all that explicit VR can state for a name, a code or a number (PS3.5 7.1.2)
_ROWS, _FLOAT_PIXEL_DATA, _PIXEL_DATA = 0x00280010, 0x7FE00008, 0x7FE00010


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

    def pixels_in(self, stream: IO[bytes]) -> IO[bytes]:
        """From the opened file, a stream at the start of the pixel data."""
        body = _body(stream, self.start, self.syntax)
        body.read(self.pixel_offset)
        return body


def read_instances(files: Iterable[File], budget: HeaderBudget | None = None) -> list[Instance]:
    """The headers of the DICOM files among `files`."""
    instances = []
    budget = budget or HeaderBudget()
    for file in (file for file in files if file.is_dicom):
        try:
            with refusing_damage():
                instances.append(_read_instance(file, budget))
        except Refusal:
            budget.enforce()  # pydicom may have turned that refusal into an error of its own
            if file.format == "dicom":  # with no preamble, the first bytes may have matched by chance
                raise
    return instances


class _Stop:
    """Stops pydicom at the pixel data, or as soon as it is plain that there is none."""

    def __init__(self) -> None:
        self.is_image = False
        self.at: tuple[int, str | None, int] | None = None

    def __call__(self, tag: int, vr: str | None, length: int) -> bool:
        tag = int(tag)  # pydicom's tags compare slowly
        if tag == length == 0:  # a copy that stopped early, and ends in zeros
            raise damaged()
        if _MAX_VALUE_BYTES < length < UNDEFINED_LENGTH and _is_split_into_values(tag):
            raise damaged()
        self.is_image |= tag == _ROWS
        if _FLOAT_PIXEL_DATA <= tag <= _PIXEL_DATA or (tag >> 16 > _ROWS >> 16 and not self.is_image):
            self.at = tag, vr, length
        return self.at is not None


def _is_split_into_values(tag: int) -> bool:
    """Whether pydicom would make an object of each of the element's values, whatever VR the file states."""
    return tag in DicomDictionary and DicomDictionary[tag][0] in EXPLICIT_VR_LENGTH_16


def _read_instance(file: File, budget: HeaderBudget) -> Instance:
    with file.open() as stream:
        opening = io.BytesIO(stream.read(CHUNK_BYTES))
        meta = _read_meta(opening)
        start = opening.tell()
        big_endian = opening.read(2) == b"\0\x08"
        syntax = tags.code(meta, "TransferSyntaxUID") or (
            uid.ExplicitVRBigEndian if big_endian else uid.ImplicitVRLittleEndian
        )
        if _is_directory(meta):
            return Instance(file, meta, syntax, start, 0, 0, None)
        header, stop = HeaderStream(_body(stream, start, syntax), budget), _Stop()
        is_implicit, is_little = syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian
        dataset = read_dataset(header, is_implicit, is_little, stop_when=stop)

    if stop.is_image and stop.at:
        _, vr, length = stop.at
        if length:
            return Instance(file, dataset, syntax, start, header.tell() + (12 if vr else 8), length, vr)
    sop_class = tags.code(meta, "MediaStorageSOPClassUID") or tags.code(dataset, "SOPClassUID")
    if not (dataset and sop_class) or "Image Storage" in uid.UID(sop_class).name:
        raise damaged()
    return Instance(file, dataset, syntax, start, 0, 0, None)


def _is_directory(meta: Dataset) -> bool:
    return tags.code(meta, "MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage


def _read_meta(opening: io.BytesIO) -> Dataset:
    marks = (at + 4 for at in (128, 0) if opening.getvalue()[at : at + 4] == b"DICM")
    opening.seek(next(marks, 0))
    return read_dataset(opening, False, True, stop_when=lambda tag, vr, length: tag >> 16 != 2)


def _body(stream: IO[bytes], start: int, syntax: str) -> IO[bytes]:
    stream.seek(start)
    return (
        io.BufferedReader(InflatingStream(stream)) if syntax == uid.DeflatedExplicitVRLittleEndian else stream
    )
