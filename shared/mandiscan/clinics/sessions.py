"""The sessions of people who have signed in. Redis holds only the hash of a token, until it expires."""

import hashlib
import math
import secrets
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.clinics import audit, directory
from mandiscan.clinics.principals import Principal

PREFIX = "mss_"


class StoredSession(BaseModel):
    version: Literal[1] = 1
    person: Principal


def _redis_key(store: Store, token: str) -> str:
    # With the rules that gave the role, so that a change of provider or of roles ends every session.
    settings = store.settings
    rules = settings.oidc_issuer, settings.oidc_roles_claim, settings.oidc_clinic_claim, settings.oidc_roles
    return keyspace.session(hashlib.sha256(f"{rules}/{token}".encode()).hexdigest())


def start(store: Store, person: Principal) -> tuple[str, Principal]:
    """Returns the token, and the person with the time at which the session ends."""
    token, lifetime_s = PREFIX + secrets.token_hex(24), store.settings.session_hours * 3600

    def body(tx: Transaction) -> Principal:
        signed_in = person.model_copy(update={"expires_at": datetime.fromtimestamp(tx.now + lifetime_s, UTC)})
        stored = StoredSession(person=signed_in).model_dump_json()
        tx.write.set(_redis_key(store, token), stored, px=math.ceil(1000 * lifetime_s))
        directory.remember(tx, person)
        audit.add(tx, person.clinic, person.id, "signed in", person.role)
        return signed_in

    return token, transact(store, body)


def find(store: Store, token: str) -> Principal | None:
    stored = store.redis.get(_redis_key(store, token))
    return StoredSession.model_validate_json(stored).person if stored else None


def end(store: Store, token: str) -> None:
    def body(tx: Transaction) -> None:
        if person := find(store, token):
            tx.write.delete(_redis_key(store, token))
            audit.add(tx, person.clinic, person.id, "signed out")

    transact(store, body)
