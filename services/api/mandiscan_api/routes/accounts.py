"""The caller, and the clinic's keys."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.security import HTTPAuthorizationCredentials

from mandiscan.clinics import keys, sessions
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.access import ClinicKey, KeyRequest, Keys, NewKey
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.access import Admin, Caller, StoreDep, bearer, secret_of
from mandiscan_api.problems import Problem, documented

router = APIRouter(prefix="/v1", tags=["Access"])

MAX_KEYS = 500


@router.get("/me")
async def get_own_key(caller: Caller) -> Principal:
    """The caller's id, clinic and role."""
    return caller


@router.post("/sign-out", status_code=204)
def sign_out(
    request: Request,
    _: Caller,
    store: StoreDep,
    token: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)],
) -> None:
    """End the caller's session at once. A key or a provider's token is not changed."""
    sessions.end(store, secret_of(request, token) or "")


@router.get("/keys")
def list_keys(caller: Admin, store: StoreDep) -> Keys:
    """The clinic's keys, oldest first. An expired one is listed until it is revoked."""
    return Keys(
        items=[ClinicKey(**dict(key)) for key in keys.every_key(store) if key.clinic == caller.clinic]
    )


@router.post("/keys", status_code=201, responses=documented(409))
def create_key(caller: Admin, store: StoreDep, wanted: KeyRequest) -> NewKey:
    """Make a key for the clinic. Only this answer shows its secret."""
    if wanted.expires_at and wanted.expires_at <= datetime.now(UTC):
        raise Problem(422, ErrorCode.INVALID_REQUEST, "expires_at: This time has passed.")
    if len(list_keys(caller, store).items) >= MAX_KEYS:
        raise Problem(
            409, ErrorCode.TOO_MANY_KEYS, f"A clinic can make at most {MAX_KEYS} keys. Revoke some."
        )
    secret, key = keys.create(store, caller.clinic, wanted.role, wanted.name, wanted.expires_at, caller.id)
    return NewKey(**dict(key), secret=secret)


@router.delete("/keys/{key_id}", status_code=204, responses=documented(404, 409))
def revoke_key(caller: Admin, store: StoreDep, key_id: str) -> None:
    """Withdraw a key, and its links, at once."""
    key = keys.find(store, key_id)
    if not key or key.clinic != caller.clinic:
        raise Problem(404, ErrorCode.NO_SUCH_KEY, "The clinic has no key with this id.")
    if key.id == caller.id:
        raise Problem(
            409, ErrorCode.KEY_IN_USE, "A key cannot revoke itself. Sign in with another one first."
        )
    if not keys.revoke(store, key.id, caller.id):
        raise Problem(409, ErrorCode.KEY_IN_USE, "Only the operator can change MANDISCAN_API_KEY.")
