"""The names behind the ids in the audit trail: people who have signed in, and keys that were revoked."""

from typing import Literal

from pydantic import BaseModel

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction
from mandiscan.clinics.principals import Principal


class _Entry(BaseModel):
    version: Literal[1] = 1
    principal: Principal


def remember(tx: Transaction, principal: Principal) -> None:
    field = _persons_field(principal.clinic, principal.id) if principal.kind == "person" else principal.id
    tx.write.hset(keyspace.DIRECTORY, field, _Entry(principal=principal).model_dump_json())


def revoked_key(store: Store, id: str) -> Principal | None:
    return _find(store, id)


def person(store: Store, clinic: str, id: str) -> Principal | None:
    """With the role that they last had."""
    return _find(store, _persons_field(clinic, id))


def everyone(store: Store) -> list[Principal]:
    return [_Entry.model_validate_json(stored).principal for stored in store.redis.hvals(keyspace.DIRECTORY)]


def _persons_field(clinic: str, id: str) -> str:
    """A person may move to another clinic, and the trail of the first still needs the name."""
    return f"{clinic}/{id}"


def _find(store: Store, field: str) -> Principal | None:
    stored = store.redis.hget(keyspace.DIRECTORY, field)
    return _Entry.model_validate_json(stored).principal if stored else None
