"""What surrounds every request: a cap on unstreamed bodies, safe headers, a log line and a last resort."""

import logging
import time

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mandiscan.runtime.logs import fields
from mandiscan.runtime.settings import MB
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.problems import Problem

log = logging.getLogger(__name__)

# FastAPI reads a JSON body whole, and before it checks the key.
MAX_BUFFERED_MB = 16
SAFE_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
UNLOGGED = ("/healthz", "/readyz")


class Envelope:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        state = scope.setdefault("state", {})
        started, received, status = time.perf_counter(), 0, None

        async def capped() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BUFFERED_MB * MB and not state.get("streamed"):
                raise Problem(
                    413, ErrorCode.BODY_TOO_LARGE, f"This body may be at most {MAX_BUFFERED_MB} MB."
                )
            return message

        async def with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                for name, value in SAFE_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await self.app(scope, capped, with_headers)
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
