"""Expiring links. A token opens one analysis, for as long as the key that made it is valid."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.clinics import audit, keys
from mandiscan.clinics.keys import Key


class StoredLink(BaseModel):
    version: Literal[1] = 1
    key_id: str


def _redis_key(id: str, token: str) -> str:
    # Hashed together, so that Redis holds neither the token nor a trace of an analysis that is deleted.
    return f"link:{hashlib.sha256(f'{id}/{token}'.encode()).hexdigest()}"


def create(store: Store, key: Key, id: str, lifetime_s: int) -> tuple[str, datetime]:
    """Returns the token, and when it expires."""
    token = secrets.token_urlsafe(24)

    def body(tx: Transaction) -> datetime:
        tx.write.set(_redis_key(id, token), StoredLink(key_id=key.id).model_dump_json(), ex=lifetime_s)
        audit.add(tx, key.clinic, key.id, "made link", id)
        return datetime.fromtimestamp(tx.now + lifetime_s, UTC)

    return token, transact(store, body)


def maker(store: Store, id: str, token: str) -> Key | None:
    """The key that made this link to this analysis, or None if the link does not work."""
    stored = store.redis.get(_redis_key(id, token))
    return keys.find(store, StoredLink.model_validate_json(stored).key_id) if stored else None
