"""`mandiscan serve`"""

import socket
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from importlib import import_module
from typing import Any
from uuid import uuid4

import click

from mandiscan.runtime.memory import loading
from mandiscan.runtime.settings import Settings
from mandiscan_cli.running import (
    data_dir_option,
    host_option,
    listen,
    load_settings,
    port_option,
    prepare_process,
    run_part,
    workers_option,
)

# Longer than the workers give their own jobs.
GRACE_S = 7
# Every part needs these, so they are imported once, before the forks.
SHARED_MODULES = ("mandiscan.upgrade", "mandiscan.pacs.hooks", "celery.app.base", "kombu.transport.redis")


@click.command("serve")
@host_option
@port_option
@data_dir_option
@workers_option
@click.option("--dicom-port", type=int, help="Also take C-STORE on this port.")
def command(**given: Any) -> None:
    """Run the whole service on this machine: Redis, the workers and the API. Ctrl-C stops it."""
    prepare_process()
    from mandiscan.runtime.supervision import CouldNotStart, supervise
    from mandiscan_cli import private_redis

    settings = load_settings(**given)
    worker_name = f"{socket.gethostname()}:{uuid4().hex[:8]}"
    with (
        listen(settings) as listener,
        nullcontext() if settings.redis_url else private_redis.claimed(settings),
    ):
        with loading():
            for module in SHARED_MODULES:
                import_module(module)
        parts: dict[str, Callable[[], object]] = {
            "api": partial(run_part, "mandiscan_api.app", settings, listener),
            "worker": partial(run_part, "mandiscan_worker.pools", settings, worker_name),
        }
        if not settings.redis_url:
            parts["redis"] = partial(private_redis.run, settings)
        if settings.dicom_port:
            parts["dicom"] = partial(run_part, "mandiscan_dicom.listener", settings)
        try:
            supervise(
                parts, grace_s=GRACE_S, stop_last="redis", came_up=partial(_greet, settings, worker_name)
            )
        except CouldNotStart as error:
            raise click.ClickException(str(error)) from None


def _greet(settings: Settings, worker_name: str) -> bool:
    """Once the workers are ready, print the address, and a first key if there is none."""
    from redis import RedisError

    from mandiscan.backend import metrics
    from mandiscan.backend.store import Store
    from mandiscan.clinics import keys
    from mandiscan.runtime.settings import DEFAULT_CLINIC

    store = Store(settings.model_copy(update={"storage_url": None}))  # an S3 client would not survive a fork
    with suppress(RedisError), store.redis:
        if worker_name not in metrics.workers_alive(store):
            return False
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
        url = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
        lines = [f"Mandiscan is ready at {url} (API reference: {url}/docs)"]
        if not keys.every_key(store):
            secret, _ = keys.create(store, DEFAULT_CLINIC, "admin", "first key")
            lines += [f"API key, shown only this once: {secret}", f"Sign in: {url}/#key={secret}"]
        else:
            lines += ["Use a key that you have, or make another with `mandiscan keys create`."]
        click.echo("\n".join(lines))
        return True
    return False
