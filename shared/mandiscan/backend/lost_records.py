"""Stored images that Redis has never heard of. Nothing would ever erase them, so no service runs on them."""

from mandiscan.backend import keyspace
from mandiscan.backend.storage import storage_faults
from mandiscan.backend.store import Store, Unavailable
from mandiscan.schemas.codes import ErrorCode


class RecordsLost(Unavailable):
    def __init__(self, detail: str) -> None:
        super().__init__(ErrorCode.STORAGE_UNAVAILABLE, detail)


def check_records(store: Store) -> None:
    if store.redis.exists(keyspace.RESTORING):
        raise RecordsLost("A restore has not finished. Run `mandiscan restore` again.")
    if _knows_of_uploads(store):
        return
    with storage_faults():
        has_uploads = any(store.storage.every_file("uploads"))
    # Asked again, since the very first upload may just have begun.
    if has_uploads and not _knows_of_uploads(store):
        raise RecordsLost(
            "The storage holds images, but Redis has no record of them: its data is lost, or it is another "
            "Redis. Restore a backup, or erase the stored files to start anew."
        )


def _knows_of_uploads(store: Store) -> bool:
    """An upload is scheduled for tidying before its first byte is written, and tidying leaves the count."""
    return bool(store.redis.exists(keyspace.due("tidy"), keyspace.USED_BYTES))
