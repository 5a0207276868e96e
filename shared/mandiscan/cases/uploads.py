"""Incoming files, streamed to storage and made durable before anyone is told that they are safe."""

import hashlib
import logging
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import BinaryIO, Self
from uuid import uuid4

from redis import RedisError

from mandiscan.backend import keyspace, refcounts, schedule
from mandiscan.backend.lost_records import check_records
from mandiscan.backend.refcounts import StoredFile
from mandiscan.backend.storage import storage_faults
from mandiscan.backend.store import Store, Unavailable
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.jobs import queues
from mandiscan.runtime.settings import MB
from mandiscan.schemas.codes import ErrorCode

__all__ = ["StoredFile", "Upload", "admit"]

log = logging.getLogger(__name__)

ZIP_MAGIC = b"PK\x03\x04"
# Files committed at once share the disk's journal writes, or overlap S3's round trips.
COMMITS_AT_ONCE = 16
# S3 keeps an uncommitted file's last block in memory.
MAX_UNCOMMITTED_BYTES = 24 * MB
CHECK_SPACE_EVERY_BYTES = 16 * MB
_committers = ThreadPoolExecutor(COMMITS_AT_ONCE, thread_name_prefix="commit")


def admit(store: Store, clinic: str, *, background: bool = False) -> None:
    """Raise `Unavailable` if the service should take no more work from this clinic."""
    if queues.depth(store, lane=queues.lane_of(clinic, background=background)) >= store.settings.max_queue:
        raise Unavailable(
            ErrorCode.QUEUE_FULL, "Too many of this clinic's studies are waiting. Try again shortly."
        )
    store.check_room()
    store.check_memory()
    check_records(store)


class Upload:
    """The files of one request or association. Closing it erases those that nobody has come to hold.

    For new work, call `admit` first.
    """

    def __init__(self, store: Store, *, digest: bool = False) -> None:
        self.store = store
        self.folder = f"uploads/{uuid4().hex}"
        self._digest = digest
        self._count = 0
        self._storage_failed = False
        self._unchecked_bytes = 0
        self._file: BinaryIO | None = None
        self._held = b""
        self._commits: deque[tuple[Future[None], int]] = deque()
        # Announced before the first byte is written, so that the sweeper finds it if this process dies.
        self._patience_ms = round(2000 * store.settings.upload_idle_s)
        self._renewed = time.monotonic()
        transact(store, self._announce)
        with storage_faults():
            store.storage.make_folder(self.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def begin(self) -> None:
        """Start a file, dropping one that was begun and not ended."""
        self._abandon()
        self._name = f"{self.folder}/{self._count:06}"
        self._count += 1
        self._size = 0
        self._start = b""
        self._hash = hashlib.sha256() if self._digest else None

    def write(self, data: bytes) -> None:
        self._renew()
        self._unchecked_bytes += len(data)
        if self._unchecked_bytes > CHECK_SPACE_EVERY_BYTES:
            self._unchecked_bytes = 0
            self.store.check_room()
        self._start += data[: len(ZIP_MAGIC) - len(self._start)]
        self._size += len(data)
        if self._hash:
            self._hash.update(data)
        # One piece is held back, so that a committer does all the work for a slice that arrives in one.
        if self._held:
            with self._noting_faults():
                self._file = self._file or self.store.storage.create(self._name)
                self._file.write(self._held)
        self._held = data

    def end(self) -> StoredFile:
        self._commits.append(
            (_committers.submit(self._finish, self._name, self._file, self._held), self._size)
        )
        self._file, self._held = None, b""
        with self._noting_faults():
            while len(self._commits) > 2 * COMMITS_AT_ONCE or (
                sum(size for _, size in self._commits) > MAX_UNCOMMITTED_BYTES
            ):
                self._commits.popleft()[0].result()
        sha256 = self._hash.hexdigest() if self._hash else None
        return StoredFile(name=self._name, size=self._size, sha256=sha256, archive=self._start == ZIP_MAGIC)

    def add(self, data: bytes) -> StoredFile:
        self.begin()
        self.write(data)
        return self.end()

    def sync(self) -> None:
        """Return once every ended file would survive a power cut."""
        with self._noting_faults():
            while self._commits:
                self._commits.popleft()[0].result()
            self.store.storage.commit_folder(self.folder)
        self._renew()

    def close(self) -> None:
        self._abandon()
        if self._storage_failed:  # asking it again would only delay the 503, and the due time stands
            return
        wait([commit for commit, _ in self._commits])
        try:
            self.store.redis.delete(keyspace.folder_being_written(self.folder))
            at = schedule.due_at(self.store, "tidy", self.folder)
            refcounts.tidy(self.store, self.folder)
            if at is not None:
                schedule.settle(self.store, schedule.Claim("tidy", self.folder, at), None)
        except (RedisError, Unavailable):
            log.warning("upload left for the sweeper")

    def _finish(self, name: str, file: BinaryIO | None, last: bytes) -> None:
        file = file or self.store.storage.create(name)
        try:
            file.write(last)
        except Exception:
            self.store.storage.abandon(file)
            raise
        self.store.storage.commit(file)

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            with storage_faults():
                yield
        except Unavailable as error:
            self._storage_failed = error.code != ErrorCode.STORAGE_FULL
            raise

    def _announce(self, tx: Transaction) -> None:
        tx.write.set(keyspace.folder_being_written(self.folder), 1, px=self._patience_ms)
        schedule.add(tx, "tidy", self.folder, self._patience_ms / 1000)

    def _renew(self) -> None:
        if time.monotonic() - self._renewed < self._patience_ms / 4000:
            return
        if not self.store.redis.pexpire(keyspace.folder_being_written(self.folder), self._patience_ms):
            raise Unavailable(ErrorCode.UPLOAD_STALLED, "The upload stalled for too long. Send it again.")
        self._renewed = time.monotonic()

    def _abandon(self) -> None:
        file, self._file, self._held = self._file, None, b""
        if file is not None:
            with suppress(Unavailable), storage_faults():
                self.store.storage.abandon(file)
