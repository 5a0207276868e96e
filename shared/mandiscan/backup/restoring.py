"""From a backup into an empty Redis and empty storage, of any kind."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import PurePosixPath

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backup import records
from mandiscan.backup.folder import BackupError, BackupFolder, digest_of
from mandiscan.backup.saving import FILES_AT_ONCE, Totals
from mandiscan.runtime.settings import MB


def verify(folder: BackupFolder, catalogue: sqlite3.Connection) -> None:
    files = dict(catalogue.execute("SELECT name, sha256 FROM files"))
    if any(PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts for name in files):
        raise BackupError("The backup names a file outside the storage.")
    with ThreadPoolExecutor(FILES_AT_ONCE) as threads:
        intact = threads.map(folder.has, files.values())
        damaged = [name for name, is_intact in zip(files, intact, strict=True) if not is_intact]
    if damaged:
        raise BackupError(f"The backup is damaged: {len(damaged):,} of its files, such as {damaged[0]}.")


def restore(store: Store, folder: BackupFolder, catalogue: sqlite3.Connection) -> Totals:
    """One that was broken off may be run again, and no service starts on it until then."""
    if store.redis.exists(keyspace.RESTORING):
        for stored in {name.rpartition("/")[0] for name, _ in store.storage.every_file()}:
            store.storage.remove_folder(stored)
    elif store.redis.dbsize() or any(store.storage.every_file()):
        raise BackupError(
            "A restore needs an empty Redis database and empty storage, and no service running."
        )
    store.redis.pipeline().flushdb().set(keyspace.RESTORING, 1).execute()

    files = dict(catalogue.execute("SELECT name, sha256 FROM files"))
    folders = {name.rpartition("/")[0] for name in files}
    for stored in folders:
        store.storage.make_folder(stored)
    with ThreadPoolExecutor(FILES_AT_ONCE) as threads:
        list(threads.map(partial(_put_file, store, folder), files, files.values()))
        list(threads.map(store.storage.commit_folder, folders))
    with closing(records.connect(store.settings)) as redis:
        records.put_back(redis, catalogue)
    store.redis.delete(keyspace.RESTORING, keyspace.WORKERS)
    return Totals.of(catalogue)


def _put_file(store: Store, folder: BackupFolder, name: str, sha256: str) -> None:
    with folder.open(sha256) as source, store.storage.create(name) as file:
        shutil.copyfileobj(source, file, MB)
        store.storage.commit(file)
    with store.storage.open(name) as file:
        if digest_of(file) != sha256:
            raise BackupError(f"{name} does not read back from the storage as it was written.")
