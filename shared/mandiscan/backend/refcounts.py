"""Who needs which stored file. A file that nobody holds is erased.

That one rule removes half-written uploads, parts that were not wanted, and the files of deleted analyses,
and lets a re-run share its original's files.
"""

from collections.abc import Iterable

from pydantic import BaseModel

from mandiscan.backend import keyspace, schedule
from mandiscan.backend.storage import storage_faults
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction

_RELEASE = """
for _, name in ipairs(ARGV) do
  if redis.call('HINCRBY', KEYS[1], name, -1) <= 0 then redis.call('HDEL', KEYS[1], name) end
end
"""
# A size is out of date if the last file was released while it was counted. That release tidies again.
_ACCOUNT = """
if ARGV[2] ~= '0' and redis.call('EXISTS', KEYS[3]) == 0 then return end
redis.call('INCRBY', KEYS[2], ARGV[2] - (redis.call('HGET', KEYS[1], ARGV[1]) or 0))
if ARGV[2] == '0' then redis.call('HDEL', KEYS[1], ARGV[1])
else redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end
"""


class StoredFile(BaseModel, frozen=True):
    name: str
    size: int = 0
    sha256: str | None = None
    archive: bool = False


def whole_folder(folder: str) -> StoredFile:
    """Stands for every file that is or will be in a folder."""
    return StoredFile(name=f"{folder}/*")


def hold(tx: Transaction, files: Iterable[StoredFile]) -> None:
    for file in files:
        tx.write.hincrby(keyspace.file_holds(file.name.rpartition("/")[0]), file.name)


def release(tx: Transaction, files: Iterable[StoredFile]) -> list[str]:
    """Let go of files, and return the folders that the sweeper will now tidy."""
    by_folder: dict[str, list[str]] = {}
    for file in files:
        by_folder.setdefault(file.name.rpartition("/")[0], []).append(file.name)
    for folder, names in by_folder.items():
        tx.write.eval(_RELEASE, 1, keyspace.file_holds(folder), *names)
        schedule.add(tx, "tidy", folder)
    return list(by_folder)


def tidy(store: Store, folder: str) -> float | None:
    """Erase a folder's unheld files and count the rest. While it is being written, say when to come back."""
    writing_ms = store.redis.pttl(keyspace.folder_being_written(folder))
    if writing_ms > 0:
        return float(writing_ms / 1000)
    held = set(store.redis.hkeys(keyspace.file_holds(folder)))
    with storage_faults():
        if whole_folder(folder).name in held:
            used = sum(store.storage.sizes(folder).values())
        elif held:
            sizes = store.storage.sizes(folder)
            store.storage.remove(folder, sorted(sizes.keys() - held))
            used = sum(size for name, size in sizes.items() if name in held)
        else:
            store.storage.remove_folder(folder)
            used = 0
    keys = keyspace.FOLDER_BYTES, keyspace.USED_BYTES, keyspace.file_holds(folder)
    store.run_script(_ACCOUNT, 3, *keys, folder, used)
    return None
