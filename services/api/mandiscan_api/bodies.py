"""Request bodies of any size, passed on as they arrive, with the blocking work kept off the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from mandiscan.backend.store import Store
from mandiscan.cases.uploads import CHECK_SPACE_EVERY_BYTES, Upload
from mandiscan.runtime.settings import MB, Settings
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.problems import Problem

# Large enough to hide the hand-over to a thread, small enough that many uploads at once cost little memory.
BATCH_BYTES = MB
# A slow sender's bytes are passed on this often, which also keeps its upload from being swept away.
BATCH_S = 0.5


@asynccontextmanager
async def receiving(store: Store, *, digest: bool = False) -> AsyncIterator[Upload]:
    upload = await run_in_threadpool(Upload, store, digest=digest)
    try:
        yield upload
    finally:
        with anyio.CancelScope(shield=True):
            await run_in_threadpool(upload.close)


async def stream_body(request: Request, write: Callable[[bytes], object]) -> None:
    """Call `write` in a thread with each piece of the body, in order."""
    settings: Settings = request.app.state.store.settings
    limit = settings.max_upload_mb * MB
    too_large = Problem(
        413, ErrorCode.UPLOAD_TOO_LARGE, f"An upload may be at most {settings.max_upload_mb} MB."
    )
    stated = int(request.headers.get("content-length", 0))
    if stated > limit:
        raise too_large
    if stated > CHECK_SPACE_EVERY_BYTES:
        await run_in_threadpool(request.app.state.store.check_room, stated)
    request.state.streamed = True

    def write_all(batch: list[bytes]) -> None:
        for piece in batch:
            write(piece)

    clock = asyncio.get_running_loop().time
    chunks = request.stream()
    batch: list[bytes] = []
    received, written, written_at = 0, 0, clock()
    while True:
        try:
            async with asyncio.timeout(settings.upload_idle_s):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise Problem(408, ErrorCode.UPLOAD_STALLED, "The upload stalled. Send it again.") from None
        if chunk is None:
            return await run_in_threadpool(write_all, batch)
        received += len(chunk)
        if received > limit:
            raise too_large
        if chunk:
            batch.append(chunk)
        if received - written >= BATCH_BYTES or clock() - written_at > BATCH_S:
            await run_in_threadpool(write_all, batch)
            batch, written, written_at = [], received, clock()


def _malformed() -> Problem:
    return Problem(
        400, ErrorCode.MALFORMED_MULTIPART, "The body is not multipart data with the stated boundary."
    )


class Multipart:
    """Any multipart body, as calls for each part's headers (named in lower case), its bytes and its end."""

    def __init__(
        self,
        content_type: str,
        on_begin: Callable[[dict[str, str]], object],
        on_data: Callable[[bytes], object],
        on_end: Callable[[], object],
    ) -> None:
        self._complete = False
        headers: dict[str, str] = {}
        name, value = bytearray(), bytearray()

        def end_header() -> None:
            headers[name.decode("latin-1").strip().lower()] = value.decode("latin-1").strip()
            name.clear()
            value.clear()

        def end_headers() -> None:
            on_begin(dict(headers))
            headers.clear()

        def pass_data(data: bytes, start: int, end: int) -> None:
            on_data(data[start:end])

        def end_part() -> None:
            on_end()

        def end_body() -> None:
            self._complete = True

        boundary = parse_options_header(content_type)[1].get(b"boundary")
        if not boundary:
            raise Problem(
                400, ErrorCode.MALFORMED_MULTIPART, "The Content-Type header names no multipart boundary."
            )
        try:
            self._parser = MultipartParser(
                boundary,
                {
                    "on_header_field": lambda data, start, end: name.extend(data[start:end]),
                    "on_header_value": lambda data, start, end: value.extend(data[start:end]),
                    "on_header_end": end_header,
                    "on_headers_finished": end_headers,
                    "on_part_data": pass_data,
                    "on_part_end": end_part,
                    "on_end": end_body,
                },
            )
        except FormParserError:
            raise _malformed() from None

    def write(self, data: bytes) -> None:
        try:
            self._parser.write(data)
        except FormParserError:
            raise _malformed() from None

    def finish(self) -> None:
        """The parser itself says nothing of a body that stops short."""
        if not self._complete:
            raise Problem(
                400, ErrorCode.TRUNCATED_BODY, "The body ended before its last boundary. Send it again."
            )
