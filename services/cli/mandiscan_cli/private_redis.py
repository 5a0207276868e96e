"""The Redis that belongs to a data folder: on a private socket, with every write on disk before its reply."""

import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from mandiscan.backend.store import Store
from mandiscan.runtime import supervision
from mandiscan.runtime.settings import Settings
from mandiscan_cli import redis_program

DURABLE = ["--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction", "--save", ""]
# Time for the parts of a server that was just killed to die.
LOCK_PATIENCE_S = 3


def run(settings: Settings) -> None:
    """Become the server."""
    program = redis_program.of_folder(settings.data_dir / "redis")
    where = ["--dir", str(settings.data_dir / "redis"), "--unixsocket", str(settings.redis_socket)]
    # Its log is not JSON, so it goes to a file of its own.
    quiet = ["--port", "0", "--unixsocketperm", "600", "--loglevel", "warning", "--logfile", "redis.log"]
    os.execv(program, [program, *where, *quiet, *DURABLE])


@contextmanager
def claimed(settings: Settings) -> Iterator[None]:
    """Make the folders, and keep any second server out of them."""
    try:
        for folder in (settings.data_dir, settings.data_dir / "redis", settings.redis_socket.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (settings.data_dir / "redis" / "lock").open("w")
    except OSError as error:
        raise click.ClickException(f"Cannot use {error.filename}: {error.strerror}.") from None
    with lock:
        about = folder.lstat()  # may be in /tmp, where anyone could have made it first
        if about.st_uid != os.getuid() or not stat.S_ISDIR(about.st_mode):
            raise click.ClickException(f"{folder} is not a folder of this user's.")
        folder.chmod(0o700)
        for _ in range(10 * LOCK_PATIENCE_S):
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.1)
        else:
            raise click.ClickException(f"Another Mandiscan is using {settings.data_dir}.")
        redis_program.of_folder(settings.data_dir / "redis")
        yield


def has_records(settings: Settings) -> bool:
    """Whether a service has run with these settings, as far as can be told without starting anything."""
    return bool(settings.redis_url) or any((settings.data_dir / "redis").glob("appendonly*"))


@contextmanager
def existing(settings: Settings) -> Iterator[Store]:
    """`connected`, but never to a new, empty store that no service would use."""
    if not has_records(settings):
        raise click.ClickException(
            f"No service has kept data in {settings.data_dir}. Start `mandiscan serve` first, or name the "
            "service's folder with --data-dir. With Docker, put `docker compose exec api` before the command."
        )
    with connected(settings) as store:
        yield store


@contextmanager
def connected(settings: Settings) -> Iterator[Store]:
    """A store for one command. If the data folder's server is not running, run it for that long."""
    store = Store(settings)
    if store.answers():
        yield store
        return
    if settings.redis_url:
        raise click.ClickException("The Redis at MANDISCAN_REDIS_URL does not answer.")
    with claimed(settings):
        server = supervision.start("redis", lambda: run(settings))
        try:
            while not store.answers():
                if not server.is_alive():
                    raise click.ClickException(
                        f"Redis could not start: see {settings.data_dir}/redis/redis.log."
                    )
                time.sleep(0.02)
            yield store
        finally:
            supervision.stop([server], within_s=10)
