"""A backup's folder.

Each file is kept in `objects` under its SHA-256. So is the catalogue, an SQLite file that lists the files and
holds Redis's keys. The manifest names the catalogue, and is replaced in one step when all else is on disk:
until then, the earlier backup stands whole.
"""

import fcntl
import hashlib
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO, Literal, cast
from uuid import uuid4

from pydantic import BaseModel, Field, ValidationError

from mandiscan.backend.storage import Folder, sync_folder
from mandiscan.runtime.settings import MB

MANIFEST, LOCK = "mandiscan-backup.json", "mandiscan-backup.lock"
_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA secure_delete = ON;
CREATE TABLE files (name TEXT PRIMARY KEY, stamp TEXT, size INTEGER, sha256 TEXT);
CREATE TABLE keys (key TEXT, part INTEGER, type TEXT, ttl_ms INTEGER, items TEXT, PRIMARY KEY (key, part));
"""


class BackupError(Exception):
    """What went wrong, in words for the operator."""


class Manifest(BaseModel):
    version: Literal[1] = 1
    release: str
    created_at: datetime
    catalogue: str = Field(pattern=r"^[0-9a-f]{64}$")


def digest_of(file: BinaryIO) -> str:
    return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").hexdigest()


class BackupFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._objects = Folder(path / "objects")

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Yields a new catalogue. If the block ends well, that replaces the earlier backup."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = {entry.name for entry in self.path.iterdir()} - {"lost+found"}
        if found and not found & {LOCK, MANIFEST}:
            raise BackupError(f"{self.path} holds other files than a backup. Name an empty folder.")
        (self.path / LOCK).touch(0o600)
        with self._locked(fcntl.LOCK_EX):
            self._objects.remove_folder("drafts")
            self._objects.make_folder("drafts")
            draft = self._objects.root / "drafts" / "catalogue"
            draft.touch(0o600)
            with closing(sqlite3.connect(draft)) as catalogue:
                catalogue.executescript(_TABLES)
                yield catalogue
                catalogue.commit()
                kept = {digest for (digest,) in catalogue.execute("SELECT sha256 FROM files")}
            with draft.open("rb") as file:
                digest = self.add(file)[0]
            self._publish(digest)
            self._keep_only(kept | {digest})

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._locked(fcntl.LOCK_SH), self.catalogue() as catalogue:
            yield catalogue

    def manifest(self) -> Manifest:
        try:
            return Manifest.model_validate_json((self.path / MANIFEST).read_bytes())
        except FileNotFoundError:
            raise BackupError(f"{self.path} holds no finished backup.") from None
        except ValidationError:
            raise BackupError(f"{self.path / MANIFEST} is damaged, or from a later release.") from None

    def catalogue(self) -> closing[sqlite3.Connection]:
        digest = self.manifest().catalogue
        if not self.has(digest):
            raise BackupError(
                f"The backup is damaged: its records in {self._path(digest)} are missing or changed."
            )
        return closing(sqlite3.connect(f"{self._path(digest).absolute().as_uri()}?immutable=1", uri=True))

    def add(self, source: BinaryIO) -> tuple[str, int]:
        """Copy a file in, and read it back. Returns its digest and its size."""
        draft, digest = f"drafts/{uuid4().hex}", hashlib.sha256()
        with self._objects.create(draft) as copy:
            while piece := source.read(MB):
                digest.update(piece)
                copy.write(piece)
            size = copy.tell()
            self._objects.commit(copy)
        with self._objects.open(draft) as copy:
            if digest_of(copy) != digest.hexdigest():
                raise BackupError(f"A file in {self.path} does not read back as it was written.")
        path = self._path(digest.hexdigest())
        path.parent.mkdir(mode=0o700, exist_ok=True)
        (self._objects.root / draft).replace(path)
        return digest.hexdigest(), size

    def open(self, digest: str) -> BinaryIO:
        return self._path(digest).open("rb")

    def has(self, digest: str) -> bool:
        """Whether the file is there, and still what it was."""
        with suppress(FileNotFoundError), self.open(digest) as file:
            return digest_of(file) == digest
        return False

    def _path(self, digest: str) -> Path:
        return self._objects.root / digest[:2] / digest

    def _publish(self, catalogue: str) -> None:
        for folder in (*self._objects.root.glob("??"), self._objects.root):
            sync_folder(folder)
        manifest = Manifest(release=version("mandiscan"), created_at=datetime.now(UTC), catalogue=catalogue)
        self._objects.put("drafts/manifest", manifest.model_dump_json(indent=2).encode())
        (self._objects.root / "drafts" / "manifest").replace(self.path / MANIFEST)
        sync_folder(self.path)

    def _keep_only(self, digests: Collection[str]) -> None:
        """What the service has erased leaves the backup too."""
        self._objects.remove_folder("drafts")
        for path in self._objects.root.glob("??/*"):
            if path.name not in digests:
                path.unlink()

    @contextmanager
    def _locked(self, mode: int) -> Iterator[None]:
        if not (self.path / LOCK).exists():  # a copy of a backup may lack it
            yield
            return
        with (self.path / LOCK).open("r+b" if mode == fcntl.LOCK_EX else "rb") as lock:
            try:
                fcntl.flock(lock, mode | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BackupError(f"Another backup or restore is using {self.path}.") from None
            yield
