"""Limits on HTTP connections. They hold before any key is seen, and uvicorn has none of its own."""

import asyncio
import resource
from collections import defaultdict
from contextlib import suppress
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.problems import MEDIA_TYPE, Problem

# The request line and all headers; also the trailers of a chunked body.
MAX_HEAD_BYTES = 64 * 1024
# For a whole head, and for the rest of a body that was answered unread.
HEAD_S = 15
# Longer than a proxy's or client's own, so that it is never we who close a connection that they are reusing.
KEEP_ALIVE_S = 75
MAX_PIPELINED = 32
MAX_CONNECTIONS = 4096
# Its socket, a file that it uploads, and a share of Redis's and S3's sockets.
DESCRIPTORS_PER_CONNECTION = 3


def most_connections() -> int:
    """As many as this process has descriptors for, after asking for more."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_CONNECTIONS * DESCRIPTORS_PER_CONNECTION
    with suppress(ValueError, OSError):
        granted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(granted, soft), hard))
        soft = granted
    return min(soft, wanted) // DESCRIPTORS_PER_CONNECTION


class BoundedConnection(HttpToolsProtocol):
    """Whenever it is the client's turn, to send a head or to read an answer, a timer runs."""

    def __init__(self, *, head_s: float, most: int, **given: Any) -> None:
        super().__init__(**given)
        self._head_s, self._most = head_s, most
        self._timer: asyncio.TimerHandle | None = None
        self._since = 0.0
        self._unanswered = 0
        self._head_bytes = 0
        self._in_body = self._is_blocked = False
        self._owes_bytes = True

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._set_timer()
        if len(self.connections) > self._most:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._timer:
            self._timer.cancel()

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            room = len(data) if self._in_body else MAX_HEAD_BYTES - self._head_bytes
            piece, data = data[:room], data[room:]
            self._head_bytes += len(piece)  # until the parser finds that the head has ended
            super().data_received(piece)
            if self._head_bytes >= MAX_HEAD_BYTES and not self.transport.is_closing():
                self._refuse_head()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._owes_bytes = True
        self._set_timer()

    def on_headers_complete(self) -> None:
        if self._unanswered >= MAX_PIPELINED:
            raise ValueError("too many pipelined requests")  # which the parser turns into a 400
        super().on_headers_complete()
        self._unanswered += 1
        self._head_bytes, self._in_body = 0, True
        self._set_timer()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._head_bytes, self._in_body, self._owes_bytes = 0, False, False
        self._set_timer()

    def on_response_complete(self) -> None:
        self._unanswered -= 1
        super().on_response_complete()
        self._set_timer()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._is_blocked = True
        self._set_timer()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._is_blocked = False
        self._set_timer()

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._since = self.loop.time()
        if self._is_blocked or not self._unanswered:
            wait_s = self._head_s if self._owes_bytes else KEEP_ALIVE_S
            self._timer = self.loop.call_later(wait_s, self._time_out, self.transport.get_write_buffer_size())

    def _time_out(self, unsent_before: int) -> None:
        if self.transport.get_write_buffer_size() < unsent_before:  # a download on a slow link
            self._set_timer()
        else:
            self.transport.abort()

    def _make_room(self) -> None:
        """Close the oldest connections of whoever has the most. All that serve no key count as one."""
        by_caller: dict[str | None, list[BoundedConnection]] = defaultdict(list)
        for other in self.connections:
            if isinstance(other, BoundedConnection):
                by_caller[other.scope["state"].get("key_id") if other._unanswered else None].append(other)
        crowd = max(by_caller.values(), key=len)
        crowd.sort(key=lambda other: other._since)
        for other in crowd[: 1 + len(crowd) // 16]:  # several, so that this search is seldom made
            self.connections.discard(other)
            other.transport.abort()

    def _refuse_head(self) -> None:
        if not self._unanswered:
            detail = f"The URL and headers may be at most {MAX_HEAD_BYTES // 1024} kB together."
            body = bytes(Problem(431, ErrorCode.TOO_LARGE, detail).response().body)
            head = f"content-type: {MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
            self.transport.write(b"HTTP/1.1 431 Request Header Fields Too Large\r\n" + head.encode() + body)
        self.transport.close()
