"""Paths, folders, ZIPs and bytes as one flat list of files, each known by its content."""

import errno
import hashlib
import io
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, cast

from mandiscan.reading import limits
from mandiscan.reading.files.formats import SIGNATURE_BYTES, Format, format_of
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.sources import Source, is_clutter, paths_of, unreadable

_MACHINE_FAULTS = (errno.ENOSPC, errno.EIO, errno.EMFILE, errno.ENOMEM)  # no fault of the file's
_DIRECTORY_BYTES_PER_FILE = 400  # a ZIP's entry takes 46 bytes and its name


@dataclass(frozen=True)
class File:
    """It has no name: names decide nothing, and often hold the patient's."""

    open: Callable[[], IO[bytes]]
    size: int
    format: Format
    member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None

    @property
    def is_dicom(self) -> bool:
        return self.format in ("dicom", "bare_dicom")

    @property
    def is_volume(self) -> bool:
        return self.format in ("nifti", "nrrd")


def file_at(path: Path) -> File:
    try:
        return identified(lambda: path.open("rb"), path.stat().st_size)
    except OSError as error:
        raise unreadable(error) from None


def identified(opener: Callable[[], IO[bytes]], size: int) -> File:
    if not size:  # a pipe has none, and opening it would wait for ever
        return File(opener, 0, "empty")
    with opener() as stream:
        return File(opener, size, format_of(stream.read(SIGNATURE_BYTES)))


def damaged() -> Refusal:
    return Refusal(
        ErrorCode.DAMAGED_FILE, "A file is damaged or incomplete. Export it again and send the whole of it."
    )


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Parsers raise anything on bad bytes, in words that may quote the patient's data."""
    try:
        yield
    except (Refusal, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _MACHINE_FAULTS:
            raise
        raise damaged() from None


def several_radiographs() -> Refusal:
    return Refusal(
        ErrorCode.SEVERAL_IMAGES,
        "The upload holds more than one radiograph. Send each panoramic separately, and a scan as DICOM.",
    )


def check_one_radiograph(files: Sequence[File]) -> None:
    if not are_copies(files):
        raise several_radiographs()


def are_copies(files: Sequence[File]) -> bool:
    """The same file sent twice is one."""
    return len(files) < 2 or (len({file.size for file in files}) == 1 and len(set(map(_digest, files))) == 1)


def _digest(file: File) -> bytes:
    with refusing_damage(), file.open() as stream:
        return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").digest()


@contextmanager
def unpacked(sources: Iterable[Source]) -> Iterator[list[File]]:
    """Every file in the sources. Those inside ZIPs can be opened until the block ends."""
    with ExitStack() as archives:
        listing = _Listing(archives)
        for source in sources:
            listing.add_source(source)
        yield listing.files


class _Listing:
    def __init__(self, archives: ExitStack) -> None:
        self.files: list[File] = []
        self._archives = archives
        self._archive_count = 0
        self._count = 0
        self._bytes = 0

    def add_source(self, source: Source) -> None:
        if isinstance(source, bytes):
            self._charge(1, 0)
            self._add(identified(partial(io.BytesIO, source), len(source)), depth=0)
            return
        for path in paths_of(source):
            self._charge(1, 0)
            self._add(file_at(path), depth=0)

    def _charge(self, count: int, size: int) -> None:
        self._count += count
        self._bytes += size
        limits.enforce(self._count, limits.MAX_FILES, "files", ErrorCode.TOO_MANY_FILES)
        limits.enforce(self._bytes, limits.MAX_BYTES, "bytes, unpacked")

    def _add(self, file: File, depth: int) -> None:
        if file.format == "zip":
            self._add_archive(file.open, depth + 1)
        else:
            self._charge(0, 0 if depth else file.size)  # an archive's members were charged from its directory
            self.files.append(file)

    def _add_archive(self, opener: Callable[[], IO[bytes]], depth: int) -> None:
        limits.enforce(depth, limits.MAX_NESTING, "ZIPs inside one another", ErrorCode.NESTED_TOO_DEEP)
        self._archive_count += 1
        limits.enforce(self._archive_count, limits.MAX_ARCHIVES, "ZIPs", ErrorCode.TOO_MANY_FILES)
        with refusing_damage():
            stream = self._archives.enter_context(opener())
            if depth > 1:  # a ZIP is read out of order, which a deflated member cannot be
                spool = self._archives.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                shutil.copyfileobj(stream, spool)
                stream = spool
            archive = _opened_within_limit(stream)
            entries = archive.infolist()
            self._charge(len(entries), sum(entry.file_size for entry in entries))
            for entry in entries:
                if not entry.filename.endswith("/") and not is_clutter(entry.filename):
                    _check_member(entry)
                    file = identified(partial(archive.open, entry), entry.file_size)
                    self._add(replace(file, member=(archive, entry)), depth)


class _ArchiveStream:
    """`ZipFile` loads a directory of any length, in one read, which this refuses if it is too long."""

    def __init__(self, source: IO[bytes]) -> None:
        self.seek, self.tell, self.seekable = source.seek, source.tell, source.seekable
        self.is_at_directory = True
        self._source = source

    def read(self, size: int = -1) -> bytes:
        if self.is_at_directory:
            files = size / _DIRECTORY_BYTES_PER_FILE
            limits.enforce(files, limits.MAX_FILES, "files", ErrorCode.TOO_MANY_FILES)
        return self._source.read(size)


def _opened_within_limit(source: IO[bytes]) -> zipfile.ZipFile:
    stream = _ArchiveStream(source)
    archive = zipfile.ZipFile(cast(IO[bytes], stream))
    stream.is_at_directory = False
    return archive


def _check_member(entry: zipfile.ZipInfo) -> None:
    if entry.flag_bits & 1:
        raise Refusal(
            ErrorCode.ENCRYPTED_ARCHIVE, "The ZIP has a password. Unpack it and send the files in it."
        )
    # Python unpacks bzip2 and LZMA members with no bound on memory, and Deflate64 not at all.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Refusal(
            ErrorCode.UNSUPPORTED_COMPRESSION,
            "The ZIP uses an unusual compression method. Unpack it and send the files in it.",
        )
