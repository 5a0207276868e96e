"""Whom a secret stands for: a key, the session of a person, or a provider's access token."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from mandiscan.backend.store import Store
from mandiscan.backend.transactions import transact
from mandiscan.clinics import directory, keys, sessions
from mandiscan.clinics.principals import Principal
from mandiscan.runtime.settings import DEFAULT_CLINIC, Settings
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.problems import Problem
from mandiscan_api.sign_in.people import NoRole, TokenRefused, person_of

if TYPE_CHECKING:
    from mandiscan_api.sign_in.provider import Provider


class Stranger(Problem):
    """A request with no key or token that works, and what the audit trail may say of it."""

    def __init__(self, status: int, code: ErrorCode, detail: str, reason: str) -> None:
        super().__init__(status, code, detail, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
        self.reason, self.clinic, self.actor, self.subject = reason, DEFAULT_CLINIC, "unknown", ""


def unauthorized(reason: str) -> Stranger:
    detail = "Send a valid API key as `Authorization: Bearer KEY`, or as the password of HTTP Basic."
    return Stranger(401, ErrorCode.UNAUTHORIZED, detail, reason)


def refusal_of(error: NoRole | TokenRefused) -> Stranger:
    if isinstance(error, NoRole):
        stranger = Stranger(403, ErrorCode.NO_ROLE, str(error), "no_role")
        stranger.actor, stranger.subject = error.id, error.name
        return stranger
    detail = f"The sign-in or token was not accepted ({error.reason.replace('_', ' ')}). Sign in again."
    stranger = Stranger(401, ErrorCode.UNAUTHORIZED, detail, error.reason)
    stranger.headers = {"WWW-Authenticate": 'Bearer error="invalid_token"'}  # RFC 6750 3.1
    return stranger


def provider_of(settings: Settings) -> "Provider | None":
    if not settings.oidc_issuer:
        return None
    from mandiscan_api.sign_in.provider import Provider  # its libraries would slow every other start

    return Provider(settings)


def identify(store: Store, provider: "Provider | None", secret: str) -> Principal:
    """Raises `Stranger`."""
    if key := keys.authenticate(store, secret):
        return key
    if secret.startswith(sessions.PREFIX):
        if person := sessions.find(store, secret):
            return person
        raise unauthorized("ended_session")
    if provider and secret.count(".") == 2:
        try:
            claims = provider.access_claims(secret)
            person = person_of(claims, store.settings)
        except (NoRole, TokenRefused) as error:
            raise refusal_of(error) from None
        _remember(store, person.model_dump_json())
        return person.model_copy(update={"expires_at": datetime.fromtimestamp(claims["exp"], UTC)})
    if former := keys.former(store, secret):
        stranger = unauthorized("expired_key" if keys.find(store, former.id) else "revoked_key")
        stranger.clinic, stranger.actor = former.clinic, former.id
        raise stranger
    raise unauthorized("unknown_key")


@lru_cache(maxsize=4096)  # once for each process, since a write costs an fsync
def _remember(store: Store, person: str) -> None:
    transact(store, lambda tx: directory.remember(tx, Principal.model_validate_json(person)))
