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

from mandiscan.backend.store import Store, Unavailable
from mandiscan.cases import records
from mandiscan.cases.records import Record
from mandiscan.clinics import audit, links
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.access import Role
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.credentials import Stranger, identify, unauthorized
from mandiscan_api.problems import Problem
from mandiscan_api.refused_requests import Hidden

# A principal may spend this many seconds' allowance at once: a PACS sends a series in a burst.
BURST_S = 10
# Longer than a start takes when there is nothing to upgrade.
UPGRADE_PATIENCE_S = 2

bearer = HTTPBearer(
    auto_error=False,
    description="An API key, or the sign-in provider's token. It also works as the password of HTTP Basic.",
)
link_token = APIKeyQuery(
    name="token",
    scheme_name="Link",
    auto_error=False,
    description="An expiring link's token. It opens one analysis.",
)


async def get_store(request: Request) -> Store:
    store: Store = request.app.state.store
    upgraded = request.app.state.upgraded
    if not (upgraded.is_set() or await run_in_threadpool(upgraded.wait, UPGRADE_PATIENCE_S)):
        await run_in_threadpool(store.redis.ping)  # which may be the real cause
        raise Unavailable(ErrorCode.UPGRADING, "The stored data is being upgraded. Try again shortly.")
    return store


StoreDep = Annotated[Store, Depends(get_store)]


def secret_of(request: Request, token: HTTPAuthorizationCredentials | None) -> str | None:
    if token:
        return token.credentials
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(encoded).decode().partition(":")[2]
    return None


def limit_rate(request: Request, caller: Principal) -> None:
    """The generic cell rate algorithm, in each API: a count in Redis would cost every poll an fsync."""
    request.state.caller = caller
    now = time.monotonic()
    interval_s = 1 / request.app.state.store.settings.requests_per_s
    paid_until = max(request.app.state.paid_until.get(caller.id, now), now)
    if paid_until - now > BURST_S:
        wait = {"Retry-After": str(math.ceil(paid_until - now - BURST_S))}
        raise Problem(429, ErrorCode.RATE_LIMITED, "This key is sending too many requests. Slow down.", wait)
    request.app.state.paid_until[caller.id] = paid_until + interval_s


async def authenticate(
    request: Request, store: StoreDep, token: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]
) -> Principal:
    if not (secret := secret_of(request, token)):
        raise _challenging(request, token, unauthorized("no_key"))
    try:
        caller = await run_in_threadpool(identify, store, request.app.state.provider, secret)
    except Stranger as stranger:
        raise _challenging(request, token, stranger) from None
    request.state.key_id = caller.id
    limit_rate(request, caller)
    return caller


def _challenging(
    request: Request, token: HTTPAuthorizationCredentials | None, stranger: Stranger
) -> Stranger:
    # Some PACS send a password only when challenged; a browser would answer with a dialog of its own.
    if stranger.status_code == 401 and not (token or "sec-fetch-mode" in request.headers):
        stranger.headers = {"WWW-Authenticate": 'Basic realm="Mandiscan"'}
    return stranger


Caller = Annotated[Principal, Depends(authenticate)]


def _with_role(*roles: Role) -> Callable[[Principal], Awaitable[Principal]]:
    async def check(caller: Caller) -> Principal:
        if caller.role not in roles:
            raise Problem(403, ErrorCode.FORBIDDEN, f"This needs a key with the role {' or '.join(roles)}.")
        return caller

    return check


Submitter = Annotated[Principal, Depends(_with_role("submit", "staff", "admin"))]
Reader = Annotated[Principal, Depends(_with_role("read", "staff", "admin"))]
Staff = Annotated[Principal, Depends(_with_role("staff", "admin"))]
Admin = Annotated[Principal, Depends(_with_role("admin"))]
AnalysisId = Annotated[str, Path(description="The analysis's id.")]


def not_found() -> Problem:
    return Problem(404, ErrorCode.NOT_FOUND, "There is no such analysis.")


def visible(id: AnalysisId, caller: Caller, store: StoreDep) -> Record:
    record = records.read(store, id)
    if not record:
        raise not_found()
    if not caller.sees(record.clinic, record.sender):
        raise Hidden(not_found(), record.clinic, record.id)
    return record


def note_reading(request: Request, caller: Principal, action: str, subject: str) -> None:
    period = time.monotonic() // audit.REPEAT_S
    noted_in, noted = request.app.state.noted
    if noted_in != period:
        noted = set()
        request.app.state.noted = period, noted
    line = hash((caller.id, action, subject))
    if line not in noted:
        audit.note(request.app.state.store, caller.clinic, caller.id, action, subject)
        noted.add(line)


def is_by_link(request: Request) -> bool:
    return bool(request.query_params.get(link_token.model.name))


async def _caller_or_link_maker(
    id: AnalysisId,
    request: Request,
    store: StoreDep,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)],
    token: Annotated[str | None, Depends(link_token)],
) -> Principal:
    """Whoever holds a link sees that one analysis with the rights of the principal that made the link."""
    if not token:
        return await authenticate(request, store, credentials)
    caller = await run_in_threadpool(links.maker, store, id, token)
    if caller is None:
        detail = "This link has expired, or is not complete. Ask the clinic for a new one."
        raise Stranger(401, ErrorCode.LINK_EXPIRED, detail, "link_expired")
    limit_rate(request, caller)
    return caller


def shown(
    id: AnalysisId,
    caller: Annotated[Principal, Depends(_caller_or_link_maker)],
    store: StoreDep,
    request: Request,
) -> Record:
    record = visible(id, caller, store)
    note_reading(request, caller, "read by link" if is_by_link(request) else "read", id)
    return record


Visible = Annotated[Record, Depends(visible)]
Shown = Annotated[Record, Depends(shown)]  # for routes that hand the analysis or its files over
