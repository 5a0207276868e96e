"""Every connection that a clinic's settings make us open: by TCP, HTTP or DICOM."""

import os
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import Any, Self

import httpx
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from mandiscan.network.addresses import may_connect, may_reach
from mandiscan.network.pdus import MAX_PDU_BYTES, bound_pdus
from mandiscan.runtime.settings import DEFAULT_CLINIC, MB, Settings

CONNECT_S = 5
MAX_ANSWER_BYTES = MB


class AttemptFailed(Exception):
    """Why an attempt failed, in words for the clinic's admin. It never quotes the other side's answer."""


class Unreachable(AttemptFailed):
    """No request would have got through."""


class Unconfirmed(Unreachable):
    """The connection failed once it was open, so the other side may have taken what was sent."""


class Attempt:
    """One exchange with another system, as a `with` block.

    Only addresses that the clinic may reach are connected to. After `within_s`, every connection is cut,
    however the other side drips its bytes. A network fault inside the block leaves it as `Unreachable`.
    """

    def __init__(self, settings: Settings, clinic: str, within_s: float, peer: str = "destination") -> None:
        self._peer = peer  # what messages call the other side
        self._settings, self._clinic, self._within_s = settings, clinic, within_s
        self._opened = ExitStack()
        self._lock = threading.Lock()
        self._watched: list[socket.socket] = []
        self._was_cut = False

    def __enter__(self) -> Self:
        self._deadline = time.monotonic() + self._within_s
        self._timer = threading.Timer(self._within_s, self._cut)
        self._timer.daemon = True
        self._timer.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        failure = Unconfirmed if self._watched else Unreachable
        try:
            self._opened.close()
        finally:
            self._timer.cancel()
            with self._lock:
                while self._watched:
                    self._watched.pop().close()
        if isinstance(error, Exception) and time.monotonic() >= self._deadline:
            raise failure(f"The {self._peer} did not finish within {self._within_s:.0f} s.") from None
        if isinstance(error, OSError | httpx.HTTPError):
            raise failure(f"The {self._peer} could not be reached ({type(error).__name__}).") from None

    def connect(self, host: str, port: int, *, tls: bool = False, ca_pem: str | None = None) -> socket.socket:
        """A TCP connection, which the attempt closes."""
        *others, last = self._addresses(host, port)
        for address in others:
            with suppress(OSError):
                connection = socket.create_connection((address, port), self._connect_s())
                break
        else:
            connection = socket.create_connection((last, port), self._connect_s())
        self._watch(self._opened.enter_context(connection))
        connection.settimeout(None)
        if not tls:
            return connection
        return self._opened.enter_context(self._tls(ca_pem).wrap_socket(connection, server_hostname=host))

    def http(self, ca_pem: str | None = None) -> httpx.Client:
        """A client, which the attempt closes.

        It uses no proxy and follows no redirect: patient data goes only where the admin has said.
        """
        transport = _CheckedTransport(_web_tls(ca_pem), self._addresses, self._connect_s, self._watch)
        # A compressed answer could be of any size, and Orthanc takes 60 times as long to send an image so.
        headers = {"Accept-Encoding": "identity"}
        return self._opened.enter_context(httpx.Client(transport=transport, headers=headers, trust_env=False))

    @contextmanager
    def associate(
        self,
        host: str,
        port: int,
        ae_title: str,
        contexts: list[PresentationContext],
        *,
        tls: bool = False,
        ca_pem: str | None = None,
        ext_neg: list[Any] | None = None,
        evt_handlers: Sequence[Any] = (),
    ) -> Iterator[Association]:
        """An established association, which is released after the block."""
        connected = []

        def on_open(event: evt.Event) -> None:
            assert event.assoc.dul.socket
            assert event.assoc.dul.socket.socket
            connected.append(True)
            self._watch(event.assoc.dul.socket.socket)
            bound_pdus(event)

        entity = AE(self._settings.dicom_ae_title)
        entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = self._within_s
        for address in self._addresses(host, port):
            entity.connection_timeout = self._connect_s()
            association = entity.associate(
                address,
                port,
                contexts,
                ae_title,
                MAX_PDU_BYTES,
                ext_neg,
                tls_args=(self._tls(ca_pem), host) if tls else None,
                evt_handlers=[(evt.EVT_CONN_OPEN, on_open), *evt_handlers],
            )
            if connected:
                break
        if association.is_rejected:
            raise Unreachable(f"The {self._peer} rejected the association. Check both AE titles.")
        if association.rejected_contexts and not association.accepted_contexts:
            refused = association.rejected_contexts[0].abstract_syntax
            raise AttemptFailed(f"The {self._peer} does not take {refused and refused.name}.")
        if not association.is_established:
            raise Unreachable(f"The {self._peer} could not be reached.")
        try:
            yield association
        finally:
            association.release()

    def _addresses(self, host: str, port: int) -> list[str]:
        allowed, found = self._settings.allowed_addresses, []
        if may_connect(allowed, self._clinic):
            with suppress(OSError, UnicodeError):
                found = [str(one[4][0]) for one in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        if reachable := [address for address in found if may_reach(allowed, self._clinic, address, port)]:
            return reachable
        if self._clinic == DEFAULT_CLINIC:
            raise Unreachable(f"The {self._peer}'s host name is not known.")
        # One message for both, or a clinic could learn the names on the operator's network.
        raise Unreachable(
            f"The {self._peer}'s address is not known, or this clinic may not reach it. "
            "The server's operator allows it in MANDISCAN_ALLOWED_ADDRESSES."
        )

    def _tls(self, ca_pem: str | None) -> ssl.SSLContext:
        context = ssl.create_default_context(cadata=ca_pem)
        if self._settings.dicom_tls_cert:
            context.load_cert_chain(self._settings.dicom_tls_cert, self._settings.dicom_tls_key)
        return context

    def _connect_s(self) -> float:
        left_s = self._deadline - time.monotonic()
        if left_s <= 0:
            raise TimeoutError
        return min(CONNECT_S, left_s)

    def _watch(self, connection: socket.socket) -> None:
        # A copy of the descriptor, since TLS takes over the original and its owner may close it at any time.
        with self._lock:
            self._watched.append(socket.socket(fileno=os.dup(connection.fileno())))
        if self._was_cut:
            self._cut()

    def _cut(self) -> None:
        with self._lock:
            self._was_cut = True
            for connection in self._watched:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)


def read_answer(response: httpx.Response, most_bytes: int = MAX_ANSWER_BYTES) -> bytes:
    """The body of a streamed response."""
    answer = bytearray()
    for piece in response.iter_raw():
        answer += piece
        if len(answer) > most_bytes:
            raise AttemptFailed("The answer is too long.")
    return bytes(answer)


@lru_cache(maxsize=32)  # loading the usual authorities takes longer than a delivery
def _web_tls(ca_pem: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cadata=ca_pem) if ca_pem else httpx.create_ssl_context()


class _CheckedTransport(httpx.HTTPTransport):
    """Connects to the very address that was checked. The Host header and the certificate keep the name."""

    def __init__(
        self,
        tls: ssl.SSLContext,
        addresses: Callable[[str, int], list[str]],
        connect_s: Callable[[], float],
        watch: Callable[[socket.socket], None],
    ) -> None:
        super().__init__(verify=tls)
        self._addresses, self._connect_s, self._watch = addresses, connect_s, watch

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        *others, last = self._addresses(
            url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
        )
        for address in others:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return self._send(request, address)
        return self._send(request, last)

    def _send(self, request: httpx.Request, address: str) -> httpx.Response:
        def trace(step: str, about: dict[str, Any]) -> None:
            if step == "connection.connect_tcp.complete":
                self._watch(about["return_value"].get_extra_info("socket"))

        extensions = {
            "sni_hostname": request.url.raw_host.decode(),
            "timeout": {"connect": self._connect_s()},
            "trace": trace,
        }
        url = request.url.copy_with(host=address)
        return super().handle_request(
            httpx.Request(
                request.method, url, headers=request.headers, stream=request.stream, extensions=extensions
            )
        )
