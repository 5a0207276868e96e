"""Transactions: every change of state is read, decided in Python, and applied whole or not at all."""

import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self, TypeVar

from pydantic import BaseModel
from redis import OutOfMemoryError, WatchError
from redis.commands import CoreCommands

from mandiscan.backend.full_memory import ScriptedWatcher
from mandiscan.backend.store import Store, Unavailable
from mandiscan.schemas.codes import ErrorCode

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)


class _Writes(CoreCommands):
    """Redis's commands, noted until the commit. Each returns this, so that they can be chained."""

    def __init__(self) -> None:
        self.commands: list[tuple[tuple[Any, ...], dict[str, Any]]] = []

    def execute_command(self, *arguments: Any, **options: Any) -> Self:
        self.commands.append((arguments, options))
        return self


class Transaction:
    """Watch keys, read them with `store.redis`, and queue commands on `write`."""

    def __init__(self, store: Store, watcher: Any) -> None:
        self.store = store
        self.write: Any = _Writes()  # type: ignore[abstract]
        # By key, what has been read in order to be changed: a second read would not show the queued writes.
        self.loaded: dict[str, Any] = {}
        self._watcher = watcher
        self._afterwards: list[Callable[[], object]] = []

    @cached_property
    def now(self) -> float:
        return self.store.now()

    def watch(self, *keys: str) -> None:
        """Start again if anyone writes these keys before the commit."""
        self._watcher.watch(*keys)

    def load(self, key: str, model: type[Model]) -> Model:
        """Watch and read a key's JSON, or else give the model's defaults. It is always the same object."""
        if key not in self.loaded:
            self.watch(key)
            stored = self.store.redis.get(key)
            self.loaded[key] = model.model_validate_json(stored) if stored else model()
        found: Model = self.loaded[key]
        return found

    def start_again_if(self, is_inconsistent: bool) -> None:
        """For reads that disagree, because another transaction came between them."""
        if is_inconsistent:
            raise WatchError

    def after(self, action: Callable[[], object]) -> None:
        """Run this once the transaction is committed. A crash may skip it, so it must only hasten things."""
        self._afterwards.append(action)


def transact(store: Store, body: Callable[[Transaction], T]) -> T:
    """Apply what `body` writes atomically. It is run again after a conflict, so it must do nothing else."""
    scripted, callers_error = None, sys.exception()
    while True:
        with store.redis.pipeline() as watcher:
            tx = Transaction(store, scripted or watcher)
            try:
                outcome = body(tx)
                if scripted:
                    scripted.commit([arguments for arguments, _ in tx.write.commands])
                elif tx.write.commands:
                    watcher.multi()
                    for arguments, options in tx.write.commands:
                        watcher.execute_command(*arguments, **options)
                    watcher.execute()
            except OutOfMemoryError:
                if scripted:
                    raise
                scripted = ScriptedWatcher(store)
                continue
            except WatchError as conflict:
                # redis-py also raises this while it handles a lost connection. The change may then have been
                # applied. A true conflict has no error behind it, except one that our caller is handling.
                if conflict.__context__ is not callers_error:
                    raise Unavailable(
                        ErrorCode.REDIS_UNAVAILABLE, "The server lost its database."
                    ) from conflict
                scripted = scripted and ScriptedWatcher(store)
                continue
        for action in tx._afterwards:
            action()
        return outcome
