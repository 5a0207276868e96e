"""Request bodies of any size, passed on as they arrive, with the blocking work kept off the event loop."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from mandiscan.backend.store import Store
from mandiscan.cases.uploads import CHECK_SPACE_EVERY_BYTES, Upload, admit
from mandiscan.runtime.settings import MB, Settings
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.problems import Problem

# Large enough to hide the hand-over to a thread, small enough that many uploads at once cost little memory.
BATCH_BYTES = MB
# A slow sender's bytes are passed on this often, which also keeps its upload from being swept away.
BATCH_S = 0.5
# For each key. The bodies of further requests wait unread, and so cost no memory.
UPLOADS_AT_ONCE = 64


@asynccontextmanager
async def receiving(store: Store, clinic: str, *, digest: bool = False) -> AsyncIterator[Upload]:
    def begin() -> Upload:
        admit(store, clinic)
        return Upload(store, digest=digest)

    upload = await run_in_threadpool(begin)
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

    inflater = _Inflater(write, limit, too_large) if _is_compressed(request) else None

    def write_all(batch: list[bytes]) -> None:
        for piece in batch:
            (inflater.write if inflater else write)(piece)

    turns = request.app.state.upload_turns.setdefault(
        request.state.key_id, asyncio.Semaphore(UPLOADS_AT_ONCE)
    )
    async with turns:
        await _pass_on(_batches(request, limit, too_large), write_all)
    if inflater:
        inflater.finish()


def stalled() -> Problem:
    return Problem(408, ErrorCode.UPLOAD_STALLED, "The upload stalled. Send it again.")


async def _batches(request: Request, limit: int, too_large: Problem) -> AsyncIterator[list[bytes]]:
    clock = asyncio.get_running_loop().time
    chunks = request.stream()
    batch: list[bytes] = []
    received, passed, passed_at = 0, 0, clock()
    while True:
        try:
            async with asyncio.timeout(request.app.state.store.settings.upload_idle_s):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise stalled() from None
        if chunk is None:
            yield batch
            return
        received += len(chunk)
        if received > limit:
            raise too_large
        if chunk:
            batch.append(chunk)
        if received - passed >= BATCH_BYTES or clock() - passed_at > BATCH_S:
            yield batch
            batch, passed, passed_at = [], received, clock()


async def _pass_on(batches: AsyncIterator[list[bytes]], write_all: Callable[[list[bytes]], None]) -> None:
    """The next batch arrives while one is written. A write that fails ends the wait for it."""
    batch = await anext(batches, None)
    while batch is not None:
        following = asyncio.ensure_future(anext(batches, None))
        try:
            await run_in_threadpool(write_all, batch)
        except BaseException:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)
            raise
        batch = await following


def _is_compressed(request: Request) -> bool:
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if encoding in ("br", "zstd", "compress") or "," in encoding:
        raise Problem(
            415, ErrorCode.UNSUPPORTED_MEDIA_TYPE, "Send the body as it is, or compressed with gzip."
        )
    return encoding in ("gzip", "x-gzip", "deflate")


class _Inflater:
    """A compressed body, in small pieces however far it inflates. The limit on an upload holds for those."""

    def __init__(self, write: Callable[[bytes], object], limit: int, too_large: Problem) -> None:
        self._write, self._room, self._too_large = write, limit, too_large
        self._stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # 32: under a gzip or a zlib header

    def write(self, data: bytes) -> None:
        while True:
            try:
                piece = self._stream.decompress(data, BATCH_BYTES)
            except zlib.error:
                detail = "The body is not compressed as its Content-Encoding says."
                raise Problem(400, ErrorCode.BAD_REQUEST, detail) from None
            if self._stream.unused_data:
                raise Problem(400, ErrorCode.BAD_REQUEST, "The body goes on after its compressed data.")
            if not piece:
                return
            self._room -= len(piece)
            if self._room < 0:
                raise self._too_large
            self._write(piece)
            data = self._stream.unconsumed_tail

    def finish(self) -> None:
        if not self._stream.eof:
            raise Problem(400, ErrorCode.TRUNCATED_BODY, "The compressed body ended early. Send it again.")
