"""Against listeners of the test's own, on the loopback address."""

import socket
import ssl
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from pynetdicom import build_context
from pynetdicom.sop_class import Verification

from mandiscan.network.attempts import Attempt, AttemptFailed, Unreachable, read_answer
from mandiscan.runtime.settings import MB, Settings
from tests.support.pacs import certificate

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@contextmanager
def peer(opening, drip=b"", tls=None):
    """Answers one caller with `opening`, then with `drip` for ever. Yields its port and what it heard."""
    heard = []

    def answer():
        with suppress(OSError):
            plain = server.accept()[0]
            with tls.wrap_socket(plain, server_side=True) if tls else plain as caller:
                heard.append(caller.recv(MB))
                caller.sendall(opening)
                while drip:
                    caller.sendall(drip)
                    time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        yield server.getsockname()[1], heard


def by_http(attempt, port, origin="http://127.0.0.1", ca_pem=None):
    with attempt.http(ca_pem).stream("GET", f"{origin}:{port}") as response:
        return read_answer(response)


def by_tcp(attempt, port):
    connection = attempt.connect("127.0.0.1", port)
    connection.sendall(b"hello")
    while connection.recv(MB):
        pass
    raise AttemptFailed("no answer")


def by_dicom(attempt, port):
    with attempt.associate("127.0.0.1", port, "ANY", [build_context(Verification)]):
        pass


@pytest.mark.parametrize(
    ("call", "opening"),
    [
        (by_http, b"HTTP/1.1 200 OK\r\nSlow: "),
        (by_http, b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n"),
        (by_tcp, b""),
        (by_dicom, b"\x02\x00\x00\x00\xff\xff"),
    ],
)
def test_an_answer_that_drips_is_cut_at_the_deadline(call, opening):
    with (
        peer(opening, b"x") as (port, _),
        pytest.raises(Unreachable, match="did not finish"),
        Attempt(Settings(), "default", 0.3) as attempt,
    ):
        call(attempt, port)


@pytest.mark.parametrize(
    ("call", "opening", "why"),
    [
        (by_http, b"HTTP/1.1 200 OK\r\n\r\n", "too long"),
        (by_dicom, b"\x02\x00\xff\xff\xff\xff", "could not be reached"),
    ],
)
def test_an_endless_answer_is_refused(call, opening, why):
    with (
        peer(opening, bytes(MB)) as (port, _),
        pytest.raises(AttemptFailed, match=why),
        Attempt(Settings(), "default", 20) as attempt,
    ):
        call(attempt, port)


@pytest.mark.parametrize("call", [by_http, by_tcp, by_dicom])
@pytest.mark.parametrize("rule", ["", "public", "127.0.0.1=south", "127.0.0.1:1"])
def test_another_clinic_does_not_connect_where_it_is_not_allowed(call, rule):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with (
            pytest.raises(Unreachable, match="may not reach"),
            Attempt(Settings(allowed_addresses=rule), "north", 20) as attempt,
        ):
            call(attempt, server.getsockname()[1])
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_name_is_looked_up_once_and_stays_in_the_request(monkeypatch):
    look_up, names = socket.getaddrinfo, []

    def noting(host, *arguments, **options):
        names.append(host)
        return look_up("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", noting)
    with peer(OK) as (port, heard), Attempt(Settings(allowed_addresses="127.0.0.1"), "north", 20) as attempt:
        assert by_http(attempt, port, "http://pacs.test") == b"ok"
    assert names == ["pacs.test", "127.0.0.1"]
    assert f"Host: pacs.test:{port}".encode() in heard[0]


def test_a_certificate_must_be_for_the_name_that_was_given(tmp_path):
    cert, key = certificate(tmp_path)  # for 127.0.0.1
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(cert, key)
    settings = Settings(allowed_addresses="127.0.0.1")
    with peer(OK, tls=tls) as (port, _), Attempt(settings, "north", 20) as attempt:
        assert by_http(attempt, port, "https://127.0.0.1", cert.read_text()) == b"ok"
    with (
        peer(OK, tls=tls) as (port, _),
        pytest.raises(Unreachable),
        Attempt(settings, "north", 20) as attempt,
    ):
        by_http(attempt, port, "https://localhost", cert.read_text())


def test_a_proxy_in_the_environment_gets_nothing(monkeypatch):
    with peer(OK) as (proxy_port, proxy_heard), peer(OK) as (port, heard):
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy_port}")
        with Attempt(Settings(), "default", 20) as attempt:
            by_http(attempt, port)
    assert (len(heard), proxy_heard) == (1, [])
