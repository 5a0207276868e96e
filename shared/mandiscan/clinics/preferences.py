"""Clinics and what each has saved. A clinic exists as soon as a key names it."""

from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact

T = TypeVar("T")


class _Stored(BaseModel, Generic[T]):
    version: Literal[1] = 1
    value: T


class ClinicSetting(Generic[T]):
    def __init__(self, name: str, type: Any, default: T) -> None:
        self._name = name
        self._stored: Any = _Stored[type]
        self._default = self._stored(value=default).model_dump_json()

    def get(self, store: Store, clinic: str) -> T:
        value: T = self._stored.model_validate_json(store.redis.get(self._key(clinic)) or self._default).value
        return value

    def set(self, store: Store, clinic: str, value: T) -> None:
        self.change(store, clinic, lambda _: value)

    def change(self, store: Store, clinic: str, changed: Callable[[T], T]) -> T:
        def body(tx: Transaction) -> T:
            tx.watch(self._key(clinic))
            value = changed(self.get(store, clinic))
            tx.write.set(self._key(clinic), self._stored(value=value).model_dump_json())
            return value

        return transact(store, body)

    def _key(self, clinic: str) -> str:
        return keyspace.clinic_setting(clinic, self._name)
