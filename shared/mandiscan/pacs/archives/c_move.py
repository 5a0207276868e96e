"""The answer to a C-MOVE comes to the listener. It passes the files on, through storage, to whoever asked."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from pydicom import dcmread
from pynetdicom import evt
from pynetdicom.dimse_primitives import C_STORE

from mandiscan.backend import keyspace
from mandiscan.backend.storage import storage_faults
from mandiscan.backend.store import Store, Unavailable
from mandiscan.cases.uploads import Upload
from mandiscan.pacs.archives.archive import Receiver
from mandiscan.runtime.settings import MB
from mandiscan.schemas.codes import ErrorCode

# How long a move's instances are told from forwarded ones, if the worker that asked for them is killed.
EXPECTED_S = 900


@contextmanager
def expecting(store: Store, clinic: str, series_uid: str, receiver: Receiver) -> Iterator[None]:
    """Make the request inside this block. On leaving it, the receiver gets what came."""
    expected = keyspace.expected_moves(clinic)
    with Upload(store) as staging:  # whose folder is erased whatever happens
        entry = f"{series_uid} {staging.folder}"
        store.redis.pipeline().zadd(expected, {entry: store.now() + EXPECTED_S}).expire(
            expected, EXPECTED_S
        ).execute()
        try:
            yield
        finally:
            store.redis.zrem(expected, entry)
        with storage_faults():
            names = sorted(store.storage.sizes(staging.folder))
        for name in names:
            with storage_faults():
                file = store.storage.get(name)
            pass_file(file or b"", receiver)


def relay(store: Store, clinic: str, event: evt.Event) -> bool:
    """For the listener. False if this C-STORE is no answer to a C-MOVE of ours."""
    assert isinstance(event.request, C_STORE)
    # Move Originator is optional (PS3.7 9.1.1.1.6), so the series tells too.
    originator = (event.request.MoveOriginatorApplicationEntityTitle or "").strip()
    is_ours = originator == store.settings.dicom_ae_title
    entries = store.redis.zrange(keyspace.expected_moves(clinic), 0, -1, withscores=True)
    folders = []
    if entries and (is_ours or not originator):
        file, now = event.encoded_dataset(), store.now()
        prefix = f"{_series_uid(file)} "
        folders = [
            one.removeprefix(prefix) for one, until in entries if one.startswith(prefix) and until > now
        ]
    patience_ms = round(2000 * store.settings.upload_idle_s)
    waiting = [one for one in folders if store.redis.pexpire(keyspace.folder_being_written(one), patience_ms)]
    if not waiting and (is_ours or folders):
        # Taken as a forwarded instance, it would be delivered, and analysed as a part of its series.
        raise Unavailable(ErrorCode.NO_WORKER, "No screening of this clinic waits for this instance.")
    for folder in waiting:
        store.check_room(len(file))
        with storage_faults():
            store.storage.put(f"{folder}/{uuid4().hex}", file)
    return bool(waiting)


def pass_file(file: bytes, receiver: Receiver) -> None:
    receiver.begin()
    for start in range(0, len(file), 4 * MB):
        receiver.write(file[start : start + 4 * MB])
    receiver.end()


def _series_uid(file: bytes) -> str:
    with suppress(Exception):  # a damaged file is for the intake to judge
        header = dcmread(io.BytesIO(file), stop_before_pixels=True, specific_tags=["SeriesInstanceUID"])
        return str(header.SeriesInstanceUID).strip("\0 ")
    return ""
