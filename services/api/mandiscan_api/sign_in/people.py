"""From a provider's claims to a person with one clinic and one role."""

import hashlib
from collections.abc import Mapping
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from mandiscan.clinics.principals import Principal
from mandiscan.runtime.settings import DEFAULT_CLINIC, ClinicName, Settings
from mandiscan.schemas.access import Role

_NAME_CLAIMS = ("name", "preferred_username", "email", "client_id", "sub")
_CLINIC_NAMES = TypeAdapter(list[ClinicName])


class TokenRefused(Exception):
    """`reason` is for the audit trail."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class NoRole(Exception):
    """The provider vouches for someone who may do nothing here."""

    def __init__(self, claims: Mapping[str, Any], detail: str) -> None:
        super().__init__(detail)
        self.id, self.name = _identity(claims)


def _identity(claims: Mapping[str, Any]) -> tuple[str, str]:
    # Only `iss` and `sub` together are stable (Core 5.7). The id is longer than any key's or AE title.
    digest = hashlib.sha256(repr((claims["iss"], claims["sub"])).encode()).hexdigest()
    name = next((str(claims[claim]) for claim in _NAME_CLAIMS if claims.get(claim)), "")
    return f"person-{digest[:24]}", " ".join(name.split())[:100]


def _values(claims: Mapping[str, Any], name: str) -> list[str]:
    """A claim's own name may have dots, as a URL has. Otherwise they lead into it: `realm_access.roles`."""
    found: Any = claims
    for step in [name] if name in claims else name.split("."):
        found = found.get(step) if isinstance(found, Mapping) else None
    if name == "scope" and isinstance(found, str):
        return found.split()
    return [one for one in (found if isinstance(found, list) else [found]) if isinstance(one, str)]


def is_complete(claims: Mapping[str, Any], settings: Settings) -> bool:
    """False where the provider keeps some of what is needed for its UserInfo endpoint."""
    needed = ("name", settings.oidc_roles_claim, settings.oidc_clinic_claim)
    return all(_values(claims, name) for name in needed if name)


def person_of(claims: Mapping[str, Any], settings: Settings) -> Principal:
    """With the highest of the roles that the claims map to."""
    held = _values(claims, settings.oidc_roles_claim)
    own = _own_clinics(claims, settings)
    grants = [
        (clinic, rule.role)
        for rule in settings.oidc_roles
        if rule.value in held
        for clinic in ([rule.clinic] if rule.clinic else own)
    ]
    if not grants:
        raise NoRole(claims, "Your account has no role in Mandiscan. Ask your administrator for one.")
    if len({clinic for clinic, _ in grants}) > 1:
        raise NoRole(claims, "Your account has roles in several clinics. Ask your administrator to keep one.")
    clinic, role = max(grants, key=lambda grant: get_args(Role).index(grant[1]))
    id, name = _identity(claims)
    return Principal(kind="person", id=id, clinic=clinic, role=role, name=name)


def _own_clinics(claims: Mapping[str, Any], settings: Settings) -> list[str]:
    if not settings.oidc_clinic_claim:
        return [DEFAULT_CLINIC]
    try:
        return _CLINIC_NAMES.validate_python(_values(claims, settings.oidc_clinic_claim))
    except ValidationError:
        raise NoRole(claims, "Your account's clinic has no valid name. Tell your administrator.") from None
