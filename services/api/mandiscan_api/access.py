"""Who is calling, what they may do, and which analyses they may see."""

import base64
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Path, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import APIKeyQuery, HTTPAuthorizationCredentials, HTTPBearer

from mandiscan.backend.store import Store
from mandiscan.cases import records
from mandiscan.cases.records import Record
from mandiscan.clinics import audit, keys, links
from mandiscan.clinics.keys import Key, Role
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.problems import Problem

# A key may spend this many seconds' allowance at once: a PACS sends a series in a burst.
BURST_S = 10
# A client that polls makes one audit line in this time, not one for each request.
AUDIT_REPEAT_S = 60

bearer = HTTPBearer(auto_error=False, description="An API key. It also works as the password of HTTP Basic.")
link_token = APIKeyQuery(
    name="token",
    scheme_name="Link",
    auto_error=False,
    description="An expiring link's token. It opens one analysis.",
)


async def get_store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


StoreDep = Annotated[Store, Depends(get_store)]


def _basic_password(request: Request) -> str | None:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(encoded).decode().partition(":")[2]
    return None


def limit_rate(request: Request, key: Key) -> None:
    """The generic cell rate algorithm, in each API: a count in Redis would cost every poll an fsync."""
    now = time.monotonic()
    interval_s = 1 / request.app.state.store.settings.requests_per_s
    paid_until = max(request.app.state.paid_until.get(key.id, now), now)
    if paid_until - now > BURST_S:
        wait = {"Retry-After": str(math.ceil(paid_until - now - BURST_S))}
        raise Problem(429, ErrorCode.RATE_LIMITED, "This key is sending too many requests. Slow down.", wait)
    request.app.state.paid_until[key.id] = paid_until + interval_s


async def authenticate(
    request: Request, store: StoreDep, token: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]
) -> Key:
    secret = token.credentials if token else _basic_password(request)
    key = await run_in_threadpool(keys.authenticate, store, secret) if secret else None
    if key is None:
        # Some PACS send a password only when challenged; a browser would answer with a dialog of its own.
        challenge = "Bearer" if token or "sec-fetch-mode" in request.headers else 'Basic realm="Mandiscan"'
        detail = "Send a valid API key as `Authorization: Bearer KEY`, or as the password of HTTP Basic."
        raise Problem(401, ErrorCode.UNAUTHORIZED, detail, {"WWW-Authenticate": challenge})
    request.state.key_id = key.id
    limit_rate(request, key)
    return key


Caller = Annotated[Key, Depends(authenticate)]


def _with_role(*roles: Role) -> Callable[[Key], Awaitable[Key]]:
    async def check(key: Caller) -> Key:
        if key.role not in roles:
            raise Problem(403, ErrorCode.FORBIDDEN, f"This needs a key with the role {' or '.join(roles)}.")
        return key

    return check


Submitter = Annotated[Key, Depends(_with_role("submit", "staff", "admin"))]
Reader = Annotated[Key, Depends(_with_role("read", "staff", "admin"))]
Staff = Annotated[Key, Depends(_with_role("staff", "admin"))]
Admin = Annotated[Key, Depends(_with_role("admin"))]
AnalysisId = Annotated[str, Path(description="The analysis's id.")]


def not_found() -> Problem:
    return Problem(404, ErrorCode.NOT_FOUND, "There is no such analysis.")


def only_sender(key: Key) -> str | None:
    """The sender to whose uploads this key's sight is limited, if it is."""
    return key.id if key.role == "submit" else None


def visible(id: AnalysisId, key: Caller, store: StoreDep) -> Record:
    record = records.read(store, id)
    if not record or record.clinic != key.clinic or only_sender(key) not in (None, record.sender):
        raise not_found()
    return record


def note_reading(request: Request, key: Key, action: str, subject: str) -> None:
    period = time.monotonic() // AUDIT_REPEAT_S
    noted_in, noted = request.app.state.noted
    if noted_in != period:
        noted = set()
        request.app.state.noted = period, noted
    line = hash((key.id, action, subject))
    if line not in noted:
        audit.note(request.app.state.store, key.clinic, key.id, action, subject)
        noted.add(line)


async def _caller_or_link_maker(
    id: AnalysisId,
    request: Request,
    store: StoreDep,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)],
    token: Annotated[str | None, Depends(link_token)],
) -> Key:
    """Whoever holds a link sees that one analysis with the rights of the key that made the link."""
    if not token:
        return await authenticate(request, store, credentials)
    key = await run_in_threadpool(links.maker, store, id, token)
    if key is None:
        detail = "This link has expired, or is not complete. Ask the clinic for a new one."
        raise Problem(401, ErrorCode.LINK_EXPIRED, detail, {"WWW-Authenticate": "Bearer"})
    limit_rate(request, key)
    return key


def shown(
    id: AnalysisId, key: Annotated[Key, Depends(_caller_or_link_maker)], store: StoreDep, request: Request
) -> Record:
    record = visible(id, key, store)
    note_reading(request, key, "read by link" if request.query_params.get("token") else "read", id)
    return record


Visible = Annotated[Record, Depends(visible)]
Shown = Annotated[Record, Depends(shown)]  # for routes that hand the analysis or its files over
