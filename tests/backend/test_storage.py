"""S3's rarer answers, from a mock on the loopback address. tests/service/machines.py uses a real S3."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mandiscan.backend.storage import open_storage


@contextmanager
def s3_that_deletes_nothing():
    callers = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            callers.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                b"<DeleteResult><Error><Key>k</Key><Code>AccessDenied</Code></Error></DeleteResult>"
            )

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", callers
        finally:
            server.shutdown()


def test_a_refused_deletion_is_an_error_and_no_proxy_of_the_environment_sees_it(monkeypatch):
    with s3_that_deletes_nothing() as (url, asked), s3_that_deletes_nothing() as (proxy, proxied):
        environment = {"AWS_ENDPOINT_URL": url, "AWS_EC2_METADATA_DISABLED": "true", "http_proxy": proxy}
        for name, value in (environment | {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}).items():
            monkeypatch.setenv(name, value)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        for chosen_proxy, counts in ((None, (1, 0)), (proxy, (1, 1))):
            with pytest.raises(OSError, match="AccessDenied"):
                open_storage("s3://studies", chosen_proxy).remove("uploads/a", ["uploads/a/000000"])
            assert (len(asked), len(proxied)) == counts
