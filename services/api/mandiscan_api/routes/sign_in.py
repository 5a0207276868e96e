"""Signing in on the page: the authorization code flow with PKCE. These routes need no key."""

import secrets
from typing import TYPE_CHECKING

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from mandiscan.clinics import sessions
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.access import StoreDep
from mandiscan_api.credentials import refusal_of
from mandiscan_api.problems import Problem, documented
from mandiscan_api.sign_in.people import NoRole, TokenRefused, person_of

if TYPE_CHECKING:
    from mandiscan_api.sign_in.provider import Provider

router = APIRouter(prefix="/v1", tags=["Access"])


class SignInOffer(BaseModel):
    provider: str | None = Field(description="What to call the provider. Null where only keys are used.")


class SignInStart(BaseModel):
    url: str = Field(description="Send the browser here. It returns to the page with `code` and `state`.")
    state: str = Field(description="Keep it in the tab, and go on only if the same comes back.")
    verifier: str = Field(description="Keep it in the tab. It proves that this tab asked for the code.")


class SignInAnswer(BaseModel):
    code: str = Field(max_length=4096, pattern="^[ -~]+$")
    verifier: str = Field(pattern=r"^[A-Za-z0-9._~-]{43,128}$")  # RFC 7636 4.1
    iss: str | None = Field(None, max_length=2048, description="If the provider sent one with the code.")


class Session(BaseModel):
    token: str = Field(description="Send it as a key, until the person's `expires_at`.")
    person: Principal


def _provider(request: Request) -> "Provider":
    provider: Provider | None = request.app.state.provider
    if not provider:
        raise Problem(404, ErrorCode.NOT_FOUND, "This server has no sign-in provider. Use a key.")
    return provider


@router.get("/sign-in")
async def get_sign_in_offer(request: Request) -> SignInOffer:
    """Whether people can sign in with OpenID Connect."""
    settings = request.app.state.store.settings
    return SignInOffer(provider=settings.oidc_name if settings.oidc_issuer else None)


@router.post("/sign-in", responses=documented(404, 503))
def start_sign_in(request: Request) -> SignInStart:
    """Begin a sign-in. The server stores nothing of it."""
    state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    url = _provider(request).authorization_url(state, verifier)
    return SignInStart(url=url, state=state, verifier=verifier)


@router.post("/sessions", status_code=201, responses=documented(400, 401, 403, 404, 413, 422, 503))
def start_session(request: Request, store: StoreDep, answer: SignInAnswer) -> Session:
    """Exchange the provider's code for a session."""
    try:
        person = person_of(
            _provider(request).redeem(answer.code, answer.verifier, answer.iss), store.settings
        )
    except (NoRole, TokenRefused) as error:
        raise refusal_of(error) from None
    token, person = sessions.start(store, person)
    return Session(token=token, person=person)
