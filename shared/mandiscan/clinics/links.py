"""Expiring links. A token opens one analysis, with the rights of the principal that made it."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.clinics import audit, keys
from mandiscan.clinics.principals import Principal

LONGEST_LIFE_S = 7 * 86_400


class StoredLink(BaseModel):
    version: Literal[1] = 1
    key_id: str | None = None  # looked up at each use, so that revoking a key ends its links
    person: Principal | None = None
    made_at: float = 0


def _redis_key(id: str, token: str) -> str:
    # Hashed together, so that Redis holds neither the token nor a trace of an analysis that is deleted.
    return keyspace.link(hashlib.sha256(f"{id}/{token}".encode()).hexdigest())


def _ended_key(id: str) -> str:
    return keyspace.links_ended(hashlib.sha256(id.encode()).hexdigest())


def create(store: Store, maker: Principal, id: str, lifetime_s: int) -> tuple[str, datetime]:
    """Returns the token, and when it expires."""
    token = secrets.token_urlsafe(24)
    link = StoredLink(key_id=maker.id) if maker.kind == "key" else StoredLink(person=maker)

    def body(tx: Transaction) -> datetime:
        link.made_at = tx.now
        tx.write.set(_redis_key(id, token), link.model_dump_json(), ex=lifetime_s)
        audit.add(tx, maker.clinic, maker.id, "made link", id)
        return datetime.fromtimestamp(tx.now + lifetime_s, UTC)

    return token, transact(store, body)


def end_all(store: Store, by: Principal, ids: Sequence[str]) -> None:
    """End every link that has been made to these analyses."""

    def body(tx: Transaction) -> None:
        for id in ids:
            tx.write.set(_ended_key(id), tx.now, ex=LONGEST_LIFE_S)
            audit.add(tx, by.clinic, by.id, "ended links", id)

    transact(store, body)


def maker(store: Store, id: str, token: str) -> Principal | None:
    """Who made this link to this analysis, or None if the link does not work."""
    stored, ended_at = store.redis.mget(_redis_key(id, token), _ended_key(id))
    link = StoredLink.model_validate_json(stored) if stored else None
    if not link or (ended_at and link.made_at <= float(ended_at)):
        return None
    if not link.key_id:
        return link.person
    key = keys.find(store, link.key_id)
    return None if key and key.has_expired else key
