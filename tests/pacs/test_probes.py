"""The test of a destination tells one that answers from one that does not."""

import socket
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from pynetdicom import VerificationPresentationContexts

from mandiscan.client import Client
from tests.support.pacs import archive
from tests.support.servers import http_server
from tests.support.service import free_port


@contextmanager
def guarded_server():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(self.path, 204 if self.headers["Authorization"] == "Bearer right" else 401)

        def do_POST(self):
            self.answer(self.rfile.read(int(self.headers["Content-Length"])), 204)

        def answer(self, about, status):
            asked.append(about)
            self.send_response(status)
            self.end_headers()

    with http_server(Handler) as address:
        yield address, asked


def test_every_type_of_destination(clinic):
    port = free_port()
    with Client(clinic.url, clinic.key()) as client:

        def works(**destination):
            client.request("PUT", "/v1/destinations/there", json=destination)
            return client.test_destination("there").ok

        pacs = {"type": "cstore", "host": "127.0.0.1", "port": port, "ae_title": "ARCHIVE"}
        assert not works(**pacs)
        assert not works(type="hl7", host="127.0.0.1", port=port)
        with archive(port, VerificationPresentationContexts):
            assert works(**pacs)
        with socket.create_server(("127.0.0.1", 0)) as engine:
            assert works(type="hl7", host="127.0.0.1", port=engine.getsockname()[1])
        with guarded_server() as (url, asked):
            for kind in ("stow", "fhir"):
                assert works(type=kind, url=f"{url}/base/", token="right")
                assert not works(type=kind, url=f"{url}/base/", token="wrong")
            assert works(type="webhook", url=f"{url}/hook", secret="s" * 16)
    assert asked[::2] == ["/base/studies?StudyInstanceUID=2.25.0", "/base/metadata", b'{"test":true}']
