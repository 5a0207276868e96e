"""API keys. Redis holds only their hashes; 192 random bits need no slow hash."""

import hashlib
import hmac
import secrets
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.clinics import audit, directory
from mandiscan.clinics.principals import Principal
from mandiscan.runtime.settings import DEFAULT_CLINIC
from mandiscan.schemas.access import Role

ID_LENGTH = 12


class Key(Principal):
    kind: Literal["key"] = "key"

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= datetime.now(UTC)


class StoredKey(BaseModel):
    version: Literal[1] = 1
    sha256: str
    key: Key


def _sha256(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _from_environment(store: Store) -> list[StoredKey]:
    """MANDISCAN_API_KEY is never stored, so changing the variable withdraws the old value."""
    if not store.settings.api_key:
        return []
    key = Key(id="environment", clinic=DEFAULT_CLINIC, role="admin", name="MANDISCAN_API_KEY")
    return [StoredKey(sha256=_sha256(store.settings.api_key.get_secret_value()), key=key)]


def _stored(store: Store, id: str) -> list[StoredKey]:
    found = store.redis.hget(keyspace.API_KEYS, id)
    return [StoredKey.model_validate_json(found)] if found else []


def create(
    store: Store,
    clinic: str,
    role: Role,
    name: str = "",
    expires_at: datetime | None = None,
    by: str = "operator",
) -> tuple[str, Key]:
    """Returns the secret, which cannot be recovered later."""
    secret = f"msk_{secrets.token_hex(24)}"
    digest = _sha256(secret)
    key = Key(
        id=digest[:ID_LENGTH],
        clinic=clinic,
        role=role,
        name=name,
        created_at=datetime.now(UTC),
        expires_at=expires_at,
    )

    def body(tx: Transaction) -> None:
        tx.write.hset(keyspace.API_KEYS, key.id, StoredKey(sha256=digest, key=key).model_dump_json())
        audit.add(tx, clinic, by, "created key", key.id)

    transact(store, body)
    return secret, key


def of_secret(store: Store, secret: str) -> Key | None:
    """Also one that has expired."""
    digest = _sha256(secret)
    candidates = _from_environment(store) + _stored(store, digest[:ID_LENGTH])
    return next((known.key for known in candidates if hmac.compare_digest(known.sha256, digest)), None)


def authenticate(store: Store, secret: str) -> Key | None:
    key = of_secret(store, secret)
    return None if key and key.has_expired else key


def former(store: Store, secret: str) -> Principal | None:
    """The expired or revoked key that a refused secret was. It gives no rights."""
    return of_secret(store, secret) or directory.revoked_key(store, _sha256(secret)[:ID_LENGTH])


def find(store: Store, id: str) -> Key | None:
    return next((k.key for k in _from_environment(store) + _stored(store, id) if k.key.id == id), None)


def every_key(store: Store) -> list[Key]:
    stored = [StoredKey.model_validate_json(found) for found in store.redis.hvals(keyspace.API_KEYS)]
    stored.sort(key=lambda known: (known.key.clinic, known.key.created_at))
    return [known.key for known in _from_environment(store) + stored]


def every_principal(store: Store) -> list[Principal]:
    """Of every clinic, past and present, but for DICOM callers."""
    return [*directory.everyone(store), *every_key(store)]


def revoke(store: Store, id: str, by: str = "operator") -> bool:
    def body(tx: Transaction) -> bool:
        tx.watch(keyspace.API_KEYS)
        for known in _stored(store, id):
            tx.write.hdel(keyspace.API_KEYS, id)
            directory.remember(tx, known.key)
            audit.add(tx, known.key.clinic, by, "revoked key", id)
            return True
        return False

    return transact(store, body)
