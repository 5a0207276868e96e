"""One process's connections: Redis, storage and the task broker."""

import logging
import time
from functools import cached_property
from typing import Any
from urllib.parse import quote

from redis import OutOfMemoryError, Redis, RedisError
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from mandiscan.backend.storage import Unavailable, open_storage, storage_faults, storage_full
from mandiscan.runtime.settings import MB, Settings

__all__ = ["Store", "Unavailable", "broker_url", "redis_url"]

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 2
REPLY_TIMEOUT_S = 5
# Of Redis's `maxmemory`. The rest is for what was accepted, and for the audit lines of reads and deletions.
MEMORY_SHARE_FOR_NEW_WORK = 0.9


def redis_url(settings: Settings) -> str:
    return settings.redis_url or f"unix://{quote(str(settings.redis_socket))}"


def broker_url(settings: Settings) -> str:
    """The same server, as Celery spells it. TLS is set apart from the address."""
    given = parse_url(redis_url(settings))  # type: ignore[no-untyped-call]
    user, password = (quote(given.get(part, ""), safe="") for part in ("username", "password"))
    login = f"{user}:{password}@" if user or password else ""
    if "path" in given:
        return f"redis+socket://{login}{quote(given['path'])}?virtual_host={given.get('db', 0)}"
    host = given.get("host", "localhost")
    host = f"[{host}]" if ":" in host else host
    return f"redis://{login}{host}:{given.get('port', 6379)}/{given.get('db', 0)}"


def _client(settings: Settings, *, decode_responses: bool) -> Any:
    return Redis.from_url(
        redis_url(settings),
        decode_responses=decode_responses,
        protocol=2,
        socket_connect_timeout=CONNECT_TIMEOUT_S,
        socket_timeout=REPLY_TIMEOUT_S,
        # A transaction whose reply was lost may have been applied: sending it again could count twice.
        retry=Retry(NoBackoff(), 0),
    )


class Store:
    """Make one after forking. Nothing connects until it is used."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.storage = open_storage(
            settings.storage_url or str(settings.data_dir / "files"), settings.s3_proxy_url
        )
        self.redis = _client(settings, decode_responses=True)
        self.redis_bytes = _client(settings, decode_responses=False)  # to read values that are not text

    def now(self) -> float:
        """Redis's clock in seconds, so that machines need not agree on the time."""
        seconds, microseconds = self.redis.time()
        return float(seconds + microseconds / 1e6)

    def check_room(self, for_bytes: int = 0, *, reserve_share: float = 1) -> None:
        """Redis stops when its disk is full. Uploads leave it the whole reserve, and reports a half."""
        with storage_faults():
            free = self.storage.free_bytes()
        if free is not None and free - for_bytes < reserve_share * self.settings.min_free_mb * MB:
            raise storage_full()

    def check_memory(self, share: float = MEMORY_SHARE_FOR_NEW_WORK) -> None:
        memory = self.redis.info("memory")
        if 0 < memory.get("maxmemory", 0) * share < memory["used_memory"]:
            raise storage_full()

    def run_script(self, script: str, key_count: int, *arguments: Any) -> Any:
        """EVAL for a script that writes little, and must run even when Redis's memory is full."""
        try:
            return self.redis.eval(script, key_count, *arguments)
        except OutOfMemoryError:  # raised before the script's first write
            return self.redis.eval(f"#!lua flags=allow-oom\n{script}", key_count, *arguments)

    def answers(self) -> bool:
        try:
            return bool(self.redis.ping())
        except RedisError:
            return False

    def wait_for_redis(self) -> None:
        waited = 0
        while not self.answers():
            waited += 1
            if waited % 100 == 0:
                log.warning("waiting for Redis")
            time.sleep(0.05)

    def warm_up(self) -> None:
        """Load what sending a task needs, so that the first job does not pay for it."""
        with self.celery.producer_or_acquire() as producer:
            producer.connection.transport  # noqa: B018
        self.celery.amqp.router, self.celery.backend  # noqa: B018

    def _tls_options(self) -> dict[str, Any] | None:
        """Those of our own client. Left to itself, Celery would not check the server's certificate."""
        if not redis_url(self.settings).startswith("rediss://"):
            return None
        given = self.redis.connection_pool.connection_kwargs
        return {"ssl_cert_reqs": "required"} | {
            name: given[name] for name in given if name.startswith("ssl_")
        }

    @cached_property
    def celery(self) -> Any:
        from celery import Celery

        app = Celery("mandiscan", broker=broker_url(self.settings), set_as_current=False)
        app.conf.update(
            broker_use_ssl=self._tls_options(),
            task_ignore_result=True,
            task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
            broker_connection_timeout=CONNECT_TIMEOUT_S,
            broker_transport_options={
                "socket_connect_timeout": CONNECT_TIMEOUT_S,
                "socket_timeout": REPLY_TIMEOUT_S,
                "socket_keepalive": True,
                "ack_emulation": False,  # leases do its job, and it would cost each message two more fsyncs
                "max_retries": 1,
                "interval_start": 0,
            },
        )
        return app
