"""What surrounds every request: a cap on unstreamed bodies, safe headers, a log line and a last resort."""

import asyncio
import logging
import time

from redis import RedisError
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mandiscan.clinics import audit
from mandiscan.runtime.logs import fields
from mandiscan.runtime.settings import MB
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api import access
from mandiscan_api.bodies import stalled
from mandiscan_api.connections import HEAD_S
from mandiscan_api.problems import Problem, as_problem
from mandiscan_api.refused_requests import address_of

log = logging.getLogger(__name__)

# FastAPI reads a JSON body whole, and before it checks the key. Parsed, it can take 25 times its size.
MAX_BUFFERED_MB = 1
MAX_KEYLESS_BYTES = 4096
SAFE_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
UNLOGGED = ("/healthz", "/readyz")


class RequestMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        state = scope.setdefault("state", {})
        audit.ADDRESS.set(address_of(Request(scope)))
        started, status = time.perf_counter(), None

        async def with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                for name, value in SAFE_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await self.app(scope, _bounded(scope, receive), with_headers)
        except Exception:
            log.exception("request failed")
            if status is None:
                problem = Problem(500, ErrorCode.INTERNAL_ERROR, "The fault is ours. Tell the administrator.")
                await problem.response()(scope, receive, with_headers)
        # The route's pattern, not the URL: a path or a query may hold a patient's ID or a link's token.
        route = getattr(scope.get("route"), "path", None)
        if route not in UNLOGGED:
            ms = round(1000 * (time.perf_counter() - started), 1)
            about = fields(method=scope["method"], route=route, status=status, ms=ms, key=state.get("key_id"))
            log.info("request", extra=about)
        return None


def _bounded(scope: Scope, receive: Receive) -> Receive:
    """Bounds the size and the time of a body that is read whole. `stream_body` has limits of its own."""
    state, request = scope["state"], Request(scope)
    received, is_whole, began = 0, False, asyncio.get_running_loop().time()

    async def admit(size: int) -> None:
        if size > MAX_BUFFERED_MB * MB:
            raise Problem(413, ErrorCode.BODY_TOO_LARGE, f"This body may be at most {MAX_BUFFERED_MB} MB.")
        if size > MAX_KEYLESS_BYTES and not state.get("key_id"):
            try:
                await access.authenticate(request, request.app.state.store, await access.bearer(request))
            except RedisError as error:  # FastAPI would call it a fault of the body
                raise as_problem(error) from None

    async def bounded() -> Message:
        nonlocal received, is_whole
        if is_whole or state.get("streamed"):
            return await receive()
        await admit(int(request.headers.get("content-length", 0)))
        try:
            async with asyncio.timeout_at(
                began + min(HEAD_S, request.app.state.store.settings.upload_idle_s)
            ):
                message = await receive()
        except TimeoutError:
            raise stalled() from None
        received += len(message.get("body", b""))
        is_whole = not message.get("more_body")
        await admit(received)
        return message

    return bounded
