"""Requests that wait for a worker. One subscription to Redis wakes them all."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from redis import RedisError
from redis.asyncio import Redis

from mandiscan.backend import keyspace
from mandiscan.backend.store import CONNECT_TIMEOUT_S, redis_url
from mandiscan.cases import records
from mandiscan.cases.records import Record
from mandiscan.runtime.settings import Settings
from mandiscan_api.access import not_found

MAX_WAIT_S = 300
RECONNECT_S = 0.25
# Redis drops a notice that it cannot deliver, so a waiter looks for itself now and then.
LOOK_AGAIN_S = 5


class Events:
    def __init__(self) -> None:
        self._listeners: dict[str, set[asyncio.Queue[str | None]]] = {}

    @contextmanager
    def listening(self, topic: str) -> Iterator[asyncio.Queue[str | None]]:
        """A queue of the topic's payloads. None means that one may have been missed."""
        heard: asyncio.Queue[str | None] = asyncio.Queue()
        self._listeners.setdefault(topic, set()).add(heard)
        try:
            yield heard
        finally:
            self._listeners[topic].remove(heard)
            if not self._listeners[topic]:
                del self._listeners[topic]

    async def relay(self, settings: Settings) -> None:
        while True:
            with suppress(RedisError, OSError):
                await self._relay_until_cut_off(settings)
            await asyncio.sleep(RECONNECT_S)

    async def _relay_until_cut_off(self, settings: Settings) -> None:
        client = Redis.from_url(
            redis_url(settings), decode_responses=True, protocol=2, socket_connect_timeout=CONNECT_TIMEOUT_S
        )
        async with client, client.pubsub() as channel:
            await channel.subscribe(keyspace.EVENTS_CHANNEL)
            while True:
                message = await channel.get_message(timeout=LOOK_AGAIN_S)
                if message is None:
                    await channel.ping()  # finds out a connection that died in silence
                elif message["type"] == "subscribe":
                    for heard in set().union(*self._listeners.values()):
                        heard.put_nowait(None)
                elif message["type"] == "message":
                    topic, _, payload = message["data"].partition(" ")
                    for heard in self._listeners.get(topic, ()):
                        heard.put_nowait(payload)


async def next_event(heard: asyncio.Queue[str | None], within_s: float) -> str | None:
    with suppress(TimeoutError):
        async with asyncio.timeout(within_s):
            return await heard.get()
    return None


async def until_ended(request: Request, record: Record, wait_s: float) -> Record:
    """The record once it has ended, or as it stands after `wait_s`."""
    if record.ended or not wait_s:
        return record
    clock = asyncio.get_running_loop().time
    deadline = clock() + min(wait_s, MAX_WAIT_S)
    with request.app.state.events.listening(record.id) as heard:
        while True:
            # The job outlives a Redis restart, and so does the wait: a submit must not answer 503 for it.
            with suppress(RedisError):
                latest = await run_in_threadpool(records.read, request.app.state.store, record.id)
                if latest is None:
                    raise not_found()
                record = latest
            if record.ended or clock() >= deadline or await request.is_disconnected():
                return record
            await next_event(heard, min(deadline - clock(), LOOK_AGAIN_S))
