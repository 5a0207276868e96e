"""Who gets in: configured callers alone, by address and then by AE title."""

import logging
import signal
import socket
import ssl
import threading
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pydicom import uid
from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.pdu_primitives import A_ASSOCIATE
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from mandiscan.backend.store import Store
from mandiscan.clinics.refusals import Refusals, Refused
from mandiscan.network.addresses import plain_address
from mandiscan.network.pdus import MAX_PDU_BYTES, bound_pdus
from mandiscan.runtime.logs import fields
from mandiscan.runtime.settings import DicomCaller, Settings
from mandiscan.upgrade import upgrade_stored_data
from mandiscan_dicom.association import Receiver

log = logging.getLogger(__name__)

ASSOCIATIONS_PER_CLINIC = 32
MAX_ASSOCIATIONS = 256  # pynetdicom calls select(), which stops at 1,024 descriptors
# Connections that have not yet named a known caller: how many, and for how long.
MAX_UNNAMED = 64
HANDSHAKE_S = 10
# A-ASSOCIATE-RJ, as result, source and reason (PS3.8 9.3.4)
UNKNOWN_CALLER = (1, 1, 3)
LIMIT_EXCEEDED = (2, 3, 2)
LOSSLESS = {
    *uid.UncompressedTransferSyntaxes,
    uid.RLELossless,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
}
DECODABLE = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, uid.JPEG2000, uid.HTJ2K}


def run(settings: Settings) -> None:
    """Listen until SIGTERM or Ctrl-C."""
    # A PACS forwards whole studies, private classes too: refusing one would fail its job.
    _config.UNRESTRICTED_STORAGE_SERVICE = True
    _config.LOG_HANDLER_LEVEL = "none"
    entity = AE(settings.dicom_ae_title)
    entity.add_supported_context(Verification)
    entity.maximum_associations = MAX_ASSOCIATIONS + MAX_UNNAMED
    entity.maximum_pdu_size = MAX_PDU_BYTES
    entity.network_timeout = settings.upload_idle_s
    store = Store(settings)
    upgrade_stored_data(store)
    store.warm_up()
    server = entity.make_server(
        (settings.dicom_host, settings.dicom_port or 11112),
        server_class=_Server,
        store=store,
    )
    if not settings.dicom_callers:
        log.warning("MANDISCAN_DICOM_CALLERS is empty, so the DICOM listener lets nobody in")
    log.info("DICOM listener started", extra=fields(port=server.server_address[1]))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        server.serve_forever()
    except KeyboardInterrupt:
        entity.shutdown()


class _Server(ThreadedAssociationServer):
    """Turns strangers away unread, and keeps a slow TLS handshake out of the loop that accepts."""

    daemon_threads = True
    request_queue_size = MAX_UNNAMED

    def __init__(self, *arguments: Any, store: Store, **options: Any) -> None:
        self._store, self._settings = store, store.settings
        self._refusals = Refusals(store)
        self._tls = _tls_context(store.settings)
        self._lock = threading.Lock()
        # Oldest first, each with its deadline and a copy of its socket, which TLS does not take over.
        self._unnamed: dict[tuple[str, int], tuple[float, socket.socket]] = {}
        self._admitted: dict[Association, str] = {}
        super().__init__(*arguments, **options)
        self.bind(evt.EVT_CONN_OPEN, bound_pdus)
        self.bind(evt.EVT_CONN_CLOSE, _stop_waiting)
        self.bind(evt.EVT_REQUESTED, self._admit)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        if not _callers_at(self._settings, client_address[0]):
            _log_stranger(client_address[0])
            self._refused("unknown_address", client_address[0])
            return False
        deadline = time.monotonic() + min(HANDSHAKE_S, self._settings.upload_idle_s)
        with self._lock:
            self._unnamed[client_address[:2]] = deadline, request.dup()
        return True

    def service_actions(self) -> None:
        """Runs after each new connection, and twice a second."""
        super().service_actions()
        with self._lock:
            for peer, (deadline, connection) in list(self._unnamed.items()):
                if len(self._unnamed) > MAX_UNNAMED or time.monotonic() > deadline:
                    del self._unnamed[peer]
                    with connection, suppress(OSError):
                        connection.shutdown(socket.SHUT_RDWR)

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            request.settimeout(HANDSHAKE_S)
            try:
                request = self._tls.wrap_socket(request, server_side=True)
            except OSError:
                log.warning("TLS handshake failed", extra=fields(address=client_address[0]))
                return
        # pynetdicom's own timer does not run while it waits for the rest of a PDU.
        request.settimeout(self._settings.upload_idle_s)
        super().finish_request(request, client_address)

    def _admit(self, event: evt.Event) -> None:
        association, peer = event.assoc, event.assoc.requestor
        assert peer.primitive
        title = peer.primitive.calling_ae_title.strip()
        caller = next(
            (one for one in _callers_at(self._settings, peer.address) if one.ae_title == title), None
        )
        if caller and self._take_place(association, caller.clinic):
            _prefer_lossless(peer.primitive)
            Receiver(self._store, caller).serve(association)
            return
        if not caller:
            self._refused("unknown_ae_title", peer.address, title)
        reason = "too many DICOM associations" if caller else "unknown DICOM caller"
        log.warning(reason, extra=fields(ae_title=title, address=peer.address))
        association.acse.send_reject(*(LIMIT_EXCEEDED if caller else UNKNOWN_CALLER))
        association.kill()

    def _refused(self, reason: str, address: str, title: str = "") -> None:
        self._refusals.note(Refused(reason, "DICOM", str(plain_address(address)), subject=title))

    def _take_place(self, association: Association, clinic: str) -> bool:
        with self._lock:
            self._admitted = {one: owner for one, owner in self._admitted.items() if one.is_alive()}
            if list(self._admitted.values()).count(clinic) >= ASSOCIATIONS_PER_CLINIC:
                return False
            self._admitted[association] = clinic
            if unnamed := self._unnamed.pop(
                (association.requestor.address, association.requestor.port), None
            ):
                unnamed[1].close()
        return True


@lru_cache
def _log_stranger(address: str) -> None:
    """Once for each address: a health check calls every few seconds."""
    log.warning("unknown DICOM address", extra=fields(address=address))


def _tls_context(settings: Settings) -> ssl.SSLContext | None:
    if not settings.dicom_tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=settings.dicom_tls_ca)
    context.load_cert_chain(settings.dicom_tls_cert, settings.dicom_tls_key)
    if settings.dicom_tls_ca:
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def _callers_at(settings: Settings, host: str) -> list[DicomCaller]:
    """The callers that may use an address, the narrowest network first."""
    address = plain_address(host)
    callers = [caller for caller in settings.dicom_callers if address in caller.network]
    return sorted(callers, key=lambda caller: -caller.network.prefixlen)


def _stop_waiting(event: evt.Event) -> None:
    """A connection that closed before any request would keep its thread, and its place, for 30 s."""
    if not event.assoc.requestor.primitive:
        event.assoc.dul.to_user_queue.put(None)  # type: ignore[arg-type]


def _prefer_lossless(request: A_ASSOCIATE) -> None:
    """pynetdicom takes the first syntax of each context. Among equals, the caller's order stands."""
    for context in request.presentation_context_definition_list:
        context.transfer_syntax = sorted(
            context.transfer_syntax, key=lambda syntax: (syntax not in LOSSLESS, syntax not in DECODABLE)
        )
