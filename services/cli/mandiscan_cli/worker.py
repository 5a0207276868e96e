"""`mandiscan worker`"""

import os
import socket
from typing import Any

import click

from mandiscan_cli.running import data_dir_option, load_settings, prepare_process, run_part, workers_option


@click.command("worker")
@workers_option
@data_dir_option
@click.option(
    "--check", is_flag=True, help="Only say, by the exit code, whether this host has a ready worker."
)
def command(check: bool, **given: Any) -> None:
    """Run the workers alone, on MANDISCAN_REDIS_URL and MANDISCAN_STORAGE_URL."""
    prepare_process()
    settings = load_settings(**given)
    host = socket.gethostname()
    if check:
        from mandiscan.backend.metrics import workers_alive
        from mandiscan.backend.store import Store

        store = Store(settings)
        if not (store.answers() and any(name.startswith(f"{host}:") for name in workers_alive(store))):
            raise click.ClickException("No worker on this host is ready.")
        return
    run_part("mandiscan_worker.pools", settings, f"{host}:{os.getpid()}")
