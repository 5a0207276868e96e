"""The C-STORE requests of one association. A success is sent only once the instance is safe."""

import logging
import struct
import time
from typing import Any

from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID, evt
from pynetdicom.association import Association
from redis import RedisError

from mandiscan.backend.store import Store, Unavailable
from mandiscan.cases.uploads import Upload, admit
from mandiscan.clinics import principals
from mandiscan.network.pdus import bound_instances
from mandiscan.pacs import series
from mandiscan.pacs.archives import c_move
from mandiscan.pacs.arrivals import OUT_OF_RESOURCES, Arrival
from mandiscan.pacs.transfers import Transfer
from mandiscan.pacs.triage import FILTER, Filter
from mandiscan.runtime.logs import fields
from mandiscan.runtime.settings import MB, DicomCaller
from mandiscan_dicom.waiting import wait_instead_of_polling

log = logging.getLogger(__name__)

SUCCESS = 0x0000
PREAMBLE = bytes(128) + b"DICM"
# Nothing in an open upload can be erased, and a PACS may keep an association for hours.
UPLOAD_LIFE_S = 5


class Receiver:
    def __init__(self, store: Store, caller: DicomCaller) -> None:
        self._store = store
        self._sender = series.Sender.of(principals.of_dicom_caller(caller))
        self._upload: Upload | None = None
        self._opened_at = 0.0
        self._wanted = Filter()
        self._last: Arrival | None = None
        self._transfer = Transfer(store, self._sender)
        self._lost: dict[str, Arrival] = {}  # by UID: slices that were refused or cut off

    def serve(self, association: Association) -> None:
        # A caller that is only idle then ends well, and one whose link has died does not.
        association.network_timeout_response = "A-RELEASE"
        wait_instead_of_polling(association)
        association.bind(evt.EVT_C_STORE, self._on_store)
        association.bind(evt.EVT_PDU_RECV, bound_instances, [self._store.settings.max_upload_mb * MB])
        association.bind(evt.EVT_RELEASED, self._on_end)
        association.bind(evt.EVT_ABORTED, self._on_end)

    def _on_store(self, event: evt.Event) -> int:
        try:
            if c_move.relay(self._store, self._sender.clinic, event):
                return SUCCESS
            upload = self._fresh_upload()
            arrival = Arrival(upload, self._wanted, previous=self._last)
            arrival.write(PREAMBLE + _file_meta(event))
            data = event.encoded_dataset(include_meta=False)
            for start in range(0, len(data), 4 * MB):  # so that a whole scan is never copied
                arrival.write(data[start : start + 4 * MB])
            arrival.end()
            self._transfer.receive([arrival], are_last=False, sync=upload.sync)
        except (Unavailable, RedisError) as error:
            log.warning("C-STORE refused", extra=fields(reason=getattr(error, "code", "redis_unavailable")))
            self._close_upload()
            self._note_lost(event.file_meta.MediaStorageSOPInstanceUID)
            return OUT_OF_RESOURCES
        self._lost.pop(arrival.uid, None)
        self._last = arrival
        return arrival.failure or SUCCESS

    def _on_end(self, event: evt.Event) -> None:
        cut_off = event.assoc.dimse.message
        self._note_lost(cut_off and cut_off.command_set.get("AffectedSOPInstanceUID"))
        self._transfer.end(
            list(self._lost.values()), is_broken=bool(cut_off) or event.event == evt.EVT_ABORTED
        )
        self._lost = {}
        self._close_upload()

    def _note_lost(self, uid: object) -> None:
        if uid and self._last and self._last.form == "slice":
            self._lost[str(uid)] = self._last.followed_by(str(uid))

    def _fresh_upload(self) -> Upload:
        if not self._upload or time.monotonic() - self._opened_at > UPLOAD_LIFE_S:
            self._close_upload()
            admit(self._store, self._sender.clinic)
            self._wanted = FILTER.get(self._store, self._sender.clinic)
            self._upload, self._opened_at = Upload(self._store), time.monotonic()
        return self._upload

    def _close_upload(self) -> None:
        upload, self._upload = self._upload, None
        if upload:
            upload.close()


def _file_meta(event: Any) -> bytes:
    """PS3.10 7.1. Through pydicom, these few elements would take a quarter of our time for a slice."""
    uids = {
        0x02: event.request.AffectedSOPClassUID,
        0x03: event.request.AffectedSOPInstanceUID,
        0x10: event.context.transfer_syntax,
        0x12: PYNETDICOM_IMPLEMENTATION_UID,
    }
    group = struct.pack("<HH2s2xI2s", 2, 1, b"OB", 2, b"\0\1")  # the version
    for element, uid in uids.items():
        length = len(uid) + len(uid) % 2
        group += struct.pack(f"<HH2sH{length}s", 2, element, b"UI", length, uid.encode("latin-1"))
    return struct.pack("<HH2sHI", 2, 0, b"UL", 4, len(group)) + group
