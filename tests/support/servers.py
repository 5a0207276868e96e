"""Run a test's own stand-in for another system."""

import threading
from contextlib import contextmanager
from http.server import HTTPServer


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def http_server(handler):
    """Yields its address."""
    with serving(HTTPServer(("127.0.0.1", 0), handler)) as server:
        yield f"http://127.0.0.1:{server.server_port}"
