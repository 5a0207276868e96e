"""S3's rarer answers, from a mock on the loopback address. tests/service/machines.py uses a real S3."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest

from mandiscan.backend.storage import open_storage
from tests.support.servers import http_server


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

    with http_server(Handler) as address:
        yield address, callers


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
