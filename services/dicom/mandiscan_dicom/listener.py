"""Who gets in: configured callers alone, by address and then by AE title."""

import logging
import signal
import socket
import ssl
from functools import lru_cache
from ipaddress import IPv6Address, ip_address
from typing import Any

from pynetdicom import AE, _config, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from mandiscan.backend.store import Store
from mandiscan.runtime.logs import fields
from mandiscan.runtime.settings import MB, DicomCaller, Settings
from mandiscan_dicom.association import Receiver

log = logging.getLogger(__name__)

MAX_ASSOCIATIONS = 32
MAX_PDU_BYTES = MB  # each PDU costs a turn of pynetdicom's state machine
HANDSHAKE_S = 10
# A-ASSOCIATE-RJ: permanent, by the service user, calling AE title not recognised (PS3.8 9.3.4)
UNKNOWN_CALLER = (1, 1, 3)


def run(settings: Settings) -> None:
    """Listen until SIGTERM or Ctrl-C."""
    # A PACS forwards whole studies, private classes too: refusing one would fail its job.
    _config.UNRESTRICTED_STORAGE_SERVICE = True
    _config.LOG_HANDLER_LEVEL = "none"
    entity = AE(settings.dicom_ae_title)
    entity.add_supported_context(Verification)
    entity.maximum_associations = MAX_ASSOCIATIONS
    entity.maximum_pdu_size = MAX_PDU_BYTES
    entity.network_timeout = settings.upload_idle_s
    store = Store(settings)
    store.warm_up()
    server = entity.make_server(
        (settings.dicom_host, settings.dicom_port or 11112),
        evt_handlers=[(evt.EVT_REQUESTED, _admit, [store])],
        server_class=_Server,
        settings=settings,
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
    request_queue_size = MAX_ASSOCIATIONS

    def __init__(self, *arguments: Any, settings: Settings, **options: Any) -> None:
        self._settings = settings
        self._tls = _tls_context(settings)
        super().__init__(*arguments, **options)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        if not (known := _callers_at(self._settings, client_address[0])):
            _log_stranger(client_address[0])
        return bool(known)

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
    address = ip_address(host)
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    callers = [caller for caller in settings.dicom_callers if address in caller.network]
    return sorted(callers, key=lambda caller: -caller.network.prefixlen)


def _admit(event: evt.Event, store: Store) -> None:
    association = event.assoc
    assert association.requestor.primitive
    title, address = association.requestor.primitive.calling_ae_title.strip(), association.requestor.address
    caller = next(
        (caller for caller in _callers_at(store.settings, address) if caller.ae_title == title), None
    )
    if caller:
        Receiver(store, caller).serve(association)
    else:
        log.warning("unknown DICOM caller", extra=fields(ae_title=title, address=address))
        association.acse.send_reject(*UNKNOWN_CALLER)
        association.kill()
