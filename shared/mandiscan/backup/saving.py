"""A backup: the records of one moment, and every file that they hold."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from mandiscan.backend import keyspace, refcounts
from mandiscan.backend.lost_records import check_records
from mandiscan.backend.store import Store
from mandiscan.backup import records
from mandiscan.backup.folder import BackupError, BackupFolder

# Files copied at once share the disk's journal writes, or overlap S3's round trips.
FILES_AT_ONCE = 8
# In these, a file that nobody holds is half written or about to be erased.
HELD_AREAS = ("uploads/", "reports/")


class Copy(NamedTuple):
    stamp: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Totals:
    keys: int
    files: int
    size: int

    @classmethod
    def of(cls, catalogue: sqlite3.Connection) -> "Totals":
        (keys,) = catalogue.execute("SELECT count(DISTINCT key) FROM keys").fetchone()
        files, size = catalogue.execute("SELECT count(*), total(size) FROM files").fetchone()
        return cls(keys, files, int(size))


def save(store: Store, folder: BackupFolder) -> tuple[Totals, set[str]]:
    """Also returns the files that the records name, and that the storage has lost."""
    check_records(store)
    with folder.writing() as catalogue:
        earlier, copies = _earlier_copies(folder), dict[str, Copy]()
        # Most files first, so that little can be deleted between the records' moment and its own copy.
        _copy_files(store, folder, dict(store.storage.every_file()), earlier, copies)
        missing: set[str] = set()
        with records.snapshot(store.settings, catalogue) as snapshot:
            for _ in range(records.MAX_TRIES):
                snapshot.take()
                held = {name for names in snapshot.hashes(keyspace.file_holds("")) for name in names}
                wanted = {name: stamp for name, stamp in store.storage.every_file() if _is_kept(name, held)}
                _copy_files(store, folder, wanted, earlier, copies)
                named = {name for name in held if not name.endswith("/*")}
                # A file that was deleted meanwhile is no longer held at the next moment. A lost one is.
                missing, missing_before = named - copies.keys(), missing
                if missing <= missing_before:
                    break
            else:
                raise BackupError("Studies are being deleted as fast as they arrive. Try again later.")
            snapshot.finish()
        # The earlier backup may be the last place that has them.
        copies |= {
            name: earlier[name] for name in missing & earlier.keys() if folder.has(earlier[name].sha256)
        }
        rows = ((name, *copy) for name, copy in copies.items() if name in wanted or name in named)
        catalogue.executemany("INSERT INTO files VALUES (?, ?, ?, ?)", rows)
        return Totals.of(catalogue), missing


def _is_kept(name: str, held: set[str]) -> bool:
    whole_folder = refcounts.whole_folder(name.rpartition("/")[0]).name
    return name in held or whole_folder in held or not name.startswith(HELD_AREAS)


def _earlier_copies(folder: BackupFolder) -> dict[str, Copy]:
    with suppress(BackupError), folder.catalogue() as catalogue:
        return {name: Copy(*about) for name, *about in catalogue.execute("SELECT * FROM files")}
    return {}


def _copy_files(
    store: Store,
    folder: BackupFolder,
    stamps: dict[str, str],
    earlier: dict[str, Copy],
    copies: dict[str, Copy],
) -> None:
    due = {name: stamp for name, stamp in stamps.items() if name not in copies or copies[name].stamp != stamp}
    with ThreadPoolExecutor(FILES_AT_ONCE) as threads:
        made = threads.map(partial(_copy_file, store, folder), due, due.values(), map(earlier.get, due))
        copies |= {name: copy for name, copy in zip(due, made, strict=True) if copy}


def _copy_file(
    store: Store, folder: BackupFolder, name: str, stamp: str, earlier: Copy | None
) -> Copy | None:
    if earlier and earlier.stamp == stamp and folder.has(earlier.sha256):
        return earlier
    try:
        with store.storage.open(name) as file:
            sha256, size = folder.add(file)
    except OSError:
        if (name, stamp) in store.storage.every_file(name.rpartition("/")[0]):
            raise
        return None  # erased or replaced meanwhile
    return Copy(stamp, size, sha256)
