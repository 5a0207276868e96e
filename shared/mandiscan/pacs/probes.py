"""Asking a worker to test a destination: its network may differ from the API's."""

from uuid import uuid4

from mandiscan.backend import keyspace, schedule
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.clinics import audit
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.connection_tests import ConnectionTest

WITHIN_S = 10
AWAITED_S = 2 * WITHIN_S


def ask(store: Store, by: Principal, name: str) -> str:
    """Returns the key of the test."""
    key = f"{by.clinic}/{name}/{uuid4().hex}"

    def body(tx: Transaction) -> None:
        tx.write.set(keyspace.probe(key), "", ex=AWAITED_S)
        schedule.add(tx, "probe", key, lane=f"{by.clinic}/probes")
        audit.add(tx, by.clinic, by.id, "tested destination", name)

    transact(store, body)
    return key


def asked(key: str) -> tuple[str, str]:
    """The clinic, and the name of its destination."""
    clinic, name, _ = key.split("/")
    return clinic, name


def is_awaited(store: Store, key: str) -> bool:
    return bool(store.redis.get(keyspace.probe(key)) == "")


def answer(store: Store, key: str, found: ConnectionTest) -> None:
    store.redis.set(keyspace.probe(key), found.model_dump_json(), ex=AWAITED_S)


def outcome(store: Store, key: str) -> ConnectionTest | None:
    stored = store.redis.get(keyspace.probe(key))
    return ConnectionTest.model_validate_json(stored) if stored else None
