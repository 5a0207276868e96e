"""The OpenID provider that the operator has named: its metadata, its keys, and the tokens that it signs."""

import hashlib
import logging
import math
import ssl
import threading
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote_plus

import httpx
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from joserfc import jws, jwt
from joserfc.errors import ExpiredTokenError, InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from pydantic import BaseModel

from mandiscan.backend.store import Unavailable
from mandiscan.runtime.logs import fields
from mandiscan.runtime.settings import SecureUrl, Settings
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.sign_in.people import TokenRefused, is_complete

log = logging.getLogger(__name__)

# Never `none`, and never an HMAC, for which the provider's public key would do as the secret.
ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["Ed25519"]
CLOCK_SKEW_S = 10
TIMEOUT_S, WAIT_FOR_KEYS_S = 5, 1
# A key that the provider has withdrawn stops working after the first. The second bounds how often
# tokens with made-up key ids can make us ask.
KEYS_KEPT_S, ASK_AGAIN_S = 600, 5
# While the provider is down, its last keys serve for this long.
KEYS_TRUSTED_S = 3600
# From the password to our check: time to read the provider's consent screen.
CONSENT_S = 300


class _Metadata(BaseModel):
    issuer: str
    authorization_endpoint: SecureUrl
    token_endpoint: SecureUrl
    jwks_uri: SecureUrl
    userinfo_endpoint: SecureUrl | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]
    authorization_response_iss_parameter_supported: bool = False


class _Tokens(BaseModel):
    id_token: str
    access_token: str


@dataclass(frozen=True)
class _Published:
    metadata: _Metadata
    keys: KeySet
    at: float


class Provider:
    def __init__(self, settings: Settings) -> None:
        assert settings.oidc_issuer
        assert settings.oidc_client_id
        self._settings, self._issuer, self._client_id = (
            settings,
            settings.oidc_issuer,
            settings.oidc_client_id,
        )
        self._redirect_uri = f"{(settings.public_url or '').rstrip('/')}/"
        self._http = httpx.Client(
            verify=ssl.create_default_context(cafile=settings.oidc_ca) if settings.oidc_ca else True,
            proxy=settings.oidc_proxy_url,
            timeout=TIMEOUT_S,
            trust_env=False,
        )
        # Providers add header members of their own. RFC 7515 lets those be ignored unless `crit` names them.
        self._registry = jws.JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
        self._lock = threading.Lock()
        self._last: _Published | None = None
        self._asked_at = -math.inf

    def authorization_url(self, state: str, verifier: str) -> str:
        return prepare_grant_uri(
            self._published().metadata.authorization_endpoint,
            self._client_id,
            "code",
            self._redirect_uri,
            list(dict.fromkeys(["openid", *self._settings.oidc_scopes.split()])),
            state,
            nonce=_nonce(verifier),
            code_challenge=create_s256_code_challenge(verifier),
            code_challenge_method="S256",
            max_age=str(self._settings.oidc_max_age_s),
            prompt=None if self._settings.oidc_max_age_s else "login",
        )

    def redeem(self, code: str, verifier: str, named_issuer: str | None) -> dict[str, Any]:
        """The claims of the person who was given this code (OpenID Connect Core 3.1.3)."""
        metadata = self._published().metadata
        must_name = metadata.authorization_response_iss_parameter_supported
        if (named_issuer or must_name) and named_issuer != self._issuer:  # RFC 9207 2.4
            raise TokenRefused("invalid_token")
        tokens = self._exchange(metadata, code, verifier)
        token = self._verified(tokens.id_token, self._client_id)
        expected = {
            "client_id": self._client_id,
            "nonce": _nonce(verifier),
            "access_token": tokens.access_token,
        }
        try:
            CodeIDToken(token.claims, token.header, params=expected).validate(leeway=CLOCK_SKEW_S)
        except JoseError:
            raise TokenRefused("invalid_token") from None
        # Or the next user of a computer could take `max_age` out of the address, and be the last one.
        if (token.claims.get("auth_time") or 0) < time.time() - self._settings.oidc_max_age_s - CONSENT_S:
            raise TokenRefused("old_authentication")
        if is_complete(token.claims, self._settings) or not metadata.userinfo_endpoint:
            return token.claims
        more = self._get(metadata.userinfo_endpoint, {"Authorization": f"Bearer {tokens.access_token}"})
        if more.get("sub") != token.claims["sub"]:  # Core 5.3.2
            raise TokenRefused("invalid_token")
        return more | token.claims

    def access_claims(self, access_token: str) -> dict[str, Any]:
        """The claims of a bearer token (RFC 9068 4).

        Many providers do not give access tokens their type. Those are told from ID tokens by their audience.
        """
        token = self._verified(access_token, self._settings.oidc_audience or self._client_id)
        audiences = token.claims["aud"] if isinstance(token.claims["aud"], list) else [token.claims["aud"]]
        kind = token.header.get("typ", "JWT").lower().removeprefix("application/")
        if not (kind == "at+jwt" or (kind == "jwt" and self._client_id not in audiences)):
            raise TokenRefused("invalid_token")
        return token.claims

    def _exchange(self, metadata: _Metadata, code: str, verifier: str) -> _Tokens:
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": self._redirect_uri,
            "code_verifier": verifier,
            "client_id": self._client_id,
        }
        login = None
        if secret := self._settings.oidc_client_secret:
            if "client_secret_basic" in metadata.token_endpoint_auth_methods_supported:
                login = quote_plus(self._client_id), quote_plus(secret.get_secret_value())  # RFC 6749 2.3.1
            else:
                form["client_secret"] = secret.get_secret_value()
        try:
            reply = self._http.post(metadata.token_endpoint, data=form, auth=login or httpx.Auth())
            if reply.status_code == httpx.codes.BAD_REQUEST and "invalid_client" not in reply.text:
                raise TokenRefused("invalid_code")
            return _Tokens.model_validate_json(reply.raise_for_status().content)
        except (httpx.HTTPError, ValueError) as error:
            raise _unavailable("token endpoint", error) from None

    def _verified(self, text: str, audience: str) -> jwt.Token:
        required = jwt.JWTClaimsRegistry(
            leeway=CLOCK_SKEW_S,
            iss={"essential": True, "value": self._issuer},
            aud={"essential": True, "value": audience},
            sub={"essential": True},
            exp={"essential": True},
        )
        try:
            try:
                token = jwt.decode(text, self._published().keys, registry=self._registry)
            except InvalidKeyIdError:  # the provider may have a new key
                token = jwt.decode(text, self._published(ASK_AGAIN_S).keys, registry=self._registry)
            required.validate(token.claims)
        except ExpiredTokenError:
            raise TokenRefused("expired_token") from None
        except (JoseError, ValueError, TypeError):
            raise TokenRefused("invalid_token") from None
        return token

    def _published(self, max_age_s: float = KEYS_KEPT_S) -> _Published:
        """One thread asks. The others wait only briefly, or a dead provider would hold every thread."""
        is_due = not self._last or time.monotonic() - self._last.at > max_age_s
        if is_due and self._lock.acquire(timeout=WAIT_FOR_KEYS_S):
            try:
                if time.monotonic() - self._asked_at > ASK_AGAIN_S:
                    self._ask()
            finally:
                self._lock.release()
        if not self._last or time.monotonic() - self._last.at > KEYS_TRUSTED_S:
            raise _unavailable()
        return self._last

    def _ask(self) -> None:
        try:
            found = self._get(f"{self._issuer.rstrip('/')}/.well-known/openid-configuration")
            metadata = _Metadata.model_validate(found)
            if metadata.issuer != self._issuer:  # Discovery 4.3
                log.warning("the provider names another issuer", extra=fields(issuer=metadata.issuer))
                return
            keys: Any = self._get(metadata.jwks_uri)
            self._last = _Published(metadata, KeySet.import_key_set(keys), time.monotonic())
        except (JoseError, ValueError, KeyError, Unavailable):
            log.warning("the provider's metadata or keys cannot be used")
        finally:
            self._asked_at = time.monotonic()

    def _get(self, url: str, headers: dict[str, str] | None = None) -> dict[str, Any]:
        try:
            return dict(self._http.get(url, headers=headers).raise_for_status().json())
        except (httpx.HTTPError, ValueError, TypeError) as error:
            raise _unavailable(url, error) from None


def _nonce(verifier: str) -> str:
    """Binds the ID token to the browser that holds the verifier, so nothing is stored before a sign-in."""
    return hashlib.sha256(f"nonce {verifier}".encode()).hexdigest()


def _unavailable(where: str = "", error: Exception | None = None) -> Unavailable:
    if error:
        cause = (
            error.response.status_code if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
        )
        log.warning("the sign-in provider failed", extra=fields(at=where, cause=cause))
    detail = "The sign-in provider cannot be used now. Try again; if it lasts, tell your administrator."
    return Unavailable(ErrorCode.PROVIDER_UNAVAILABLE, detail)
