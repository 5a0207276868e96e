"""Redis's keys, as they all were at one moment, in a form that any Redis or Valkey takes back.

The server tells us of every key that changes while we read. Those are read again, and the last few while
writes are paused. So a backup needs no replication rights, and no access to the server's own files.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from redis import Redis

from mandiscan.backend.migrations import batches
from mandiscan.backend.store import REPLY_TIMEOUT_S, redis_url
from mandiscan.backup.folder import BackupError
from mandiscan.runtime.settings import Settings

BATCH = 500
# The pause ends by itself before any part of the service gives up on a write, even if we are killed.
LONGEST_PAUSE_MS = 1000 * (REPLY_TIMEOUT_S - 1)
MAX_TRIES = 10
# For each type: the command that reads it, its arguments after the key, and the command that writes it.
_COMMANDS: dict[str, tuple[str, tuple[Any, ...], str]] = {
    "string": ("GET", (), "SET"),
    "hash": ("HGETALL", (), "HSET"),
    "set": ("SMEMBERS", (), "SADD"),
    "list": ("LRANGE", (0, -1), "RPUSH"),
    "zset": ("ZRANGE", (0, -1, "WITHSCORES"), "ZADD"),
    # Only its last entry: a stream is only added to, so the rest can be read after the pause.
    "stream": ("XREVRANGE", ("+", "-", "COUNT", 1), "XADD"),
}


def connect(settings: Settings) -> Any:
    """A client that gives Redis's replies as they come, with a character for each byte."""
    redis = Redis.from_url(
        redis_url(settings), decode_responses=True, encoding="latin-1", protocol=2, socket_timeout=60
    )
    for command in ("HGETALL", "SMEMBERS", "ZRANGE", "XRANGE", "XREVRANGE"):
        redis.set_response_callback(command, lambda reply, **_: reply)
    return redis


class Snapshot:
    """Fills a catalogue's `keys`. Each `take` brings them to the present moment; `finish` ends the copy."""

    def __init__(self, redis: Any, changes: "Changes", catalogue: sqlite3.Connection) -> None:
        self._redis, self._changes, self._catalogue = redis, changes, catalogue
        self._copy(redis.scan_iter(count=BATCH))

    def take(self) -> None:
        for _ in range(MAX_TRIES):
            self._copy(self._changes.since_last())
            self._redis.execute_command("CLIENT", "PAUSE", LONGEST_PAUSE_MS, "WRITE")
            try:
                rows = self._read(list(changed := self._changes.since_last()))
                stood_still = not self._changes.any()
            finally:
                self._redis.execute_command("CLIENT", "UNPAUSE")
            self._write(changed, rows)
            if stood_still:
                return
        raise BackupError("The records change faster than they can be copied. Try again at a quieter time.")

    def hashes(self, prefix: str) -> Iterator[list[str]]:
        """The field names of each hash whose key starts so."""
        query = "SELECT items FROM keys WHERE key GLOB ?"
        return (json.loads(items)[::2] for (items,) in self._catalogue.execute(query, [f"{prefix}*"]))

    def finish(self) -> None:
        query = "SELECT key, ttl_ms, items FROM keys WHERE type = 'stream'"
        for key, ttl_ms, items in self._catalogue.execute(query).fetchall():
            start, part = "-", 0
            for last, _ in json.loads(items):
                while entries := self._redis.xrange(key, start, last, BATCH):
                    row = key, part, "stream", ttl_ms, json.dumps(entries)
                    self._catalogue.execute("INSERT OR REPLACE INTO keys VALUES (?, ?, ?, ?, ?)", row)
                    start, part = f"({entries[-1][0]}", part + 1

    def _copy(self, keys: Iterable[str]) -> None:
        for batch in batches(keys, BATCH):
            self._write(batch, self._read(batch))
            self._changes.any()  # Redis drops a listener that falls behind

    def _read(self, keys: list[str]) -> list[tuple[str, str, int, Any]]:
        ask = self._redis.pipeline(transaction=False)
        for key in keys:
            ask.type(key)
        typed = [(key, type) for key, type in zip(keys, ask.execute(), strict=True) if type != "none"]
        for key, type in typed:
            if type not in _COMMANDS:
                raise BackupError("Redis holds another program's data. Give Mandiscan a database of its own.")
            command, arguments, _ = _COMMANDS[type]
            ask.execute_command(command, key, *arguments).pttl(key)
        replies = ask.execute()
        # A key that has gone in between is among the changes, and so is read again.
        found = zip(typed, replies[::2], replies[1::2], strict=True)
        return [(key, type, ttl_ms, value) for (key, type), value, ttl_ms in found if ttl_ms != -2]

    def _write(self, keys: Iterable[str], rows: list[tuple[str, str, int, Any]]) -> None:
        self._catalogue.executemany("DELETE FROM keys WHERE key = ?", ([key] for key in keys))
        self._catalogue.executemany(
            "INSERT OR REPLACE INTO keys VALUES (?, 0, ?, ?, ?)",
            (
                (key, type, ttl_ms, json.dumps([value] if type == "string" else value))
                for key, type, ttl_ms, value in rows
            ),
        )


class Changes:
    """The names of the keys that anyone writes, from Redis's client tracking."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._keys: set[str] = set()
        own_id = self._ask("CLIENT", "ID")
        self._ask("CLIENT", "TRACKING", "ON", "REDIRECT", own_id, "BCAST")
        self._ask("SUBSCRIBE", "__redis__:invalidate")

    def any(self) -> bool:
        # Redis sends the news at the end of a turn of its loop, so after the first answer at the latest.
        for _ in range(2):
            reply = self._ask("PING")
            while reply[0] != "pong":
                if reply[2] is None:
                    raise BackupError("A database of this Redis was emptied during the backup.")
                self._keys.update(reply[2])
                reply = self._connection.read_response()
        return bool(self._keys)

    def since_last(self) -> set[str]:
        self.any()
        keys, self._keys = self._keys, set()
        return keys

    def _ask(self, *command: Any) -> Any:
        self._connection.send_command(*command)
        return self._connection.read_response()


@contextmanager
def snapshot(settings: Settings, catalogue: sqlite3.Connection) -> Iterator[Snapshot]:
    with closing(connect(settings)) as redis:
        yield Snapshot(redis, Changes(redis.connection_pool.get_connection()), catalogue)


def put_back(redis: Any, catalogue: sqlite3.Connection) -> None:
    """Write a catalogue's keys into an empty database."""
    write = redis.pipeline(transaction=False)
    for key, type, ttl_ms, text in catalogue.execute(
        "SELECT key, type, ttl_ms, items FROM keys ORDER BY key, part"
    ):
        items, command = json.loads(text), _COMMANDS[type][2]
        if type == "zset":  # read as member and score, and written as score and member
            items.reverse()
        for arguments in (
            ([id, *entry] for id, entry in items) if type == "stream" else batches(items, 2 * BATCH)
        ):
            write.execute_command(command, key, *arguments)
        if ttl_ms >= 0:
            write.pexpire(key, max(ttl_ms, 1))
        if len(write) >= BATCH:
            write.execute()
    write.execute()
