"""What the commands that run a part of the service have in common."""

import os
import socket
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from mandiscan.runtime.logs import configure_logging
from mandiscan.runtime.memory import keep_freed_memory, loading
from mandiscan.runtime.settings import Settings

host_option = click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
port_option = click.option("--port", type=int, help="The HTTP port.  [default: 8000]")
workers_option = click.option(
    "--workers", type=int, help="Panoramics analysed at once.  [default: the number of cores, up to 8]"
)
data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where files and results are kept.  [default: ./mandiscan-data]",
)


def load_settings(**given: Any) -> Settings:
    """Settings from the command's options, then the environment."""
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        faults = [
            f"MANDISCAN_{str(fault['loc'][0]).upper()}: {fault['msg']}" if fault["loc"] else fault["msg"]
            for fault in error.errors()
        ]
        raise click.ClickException("\n".join(faults)) from None


def prepare_process() -> None:
    """Call before anything imports NumPy."""
    os.umask(0o077)
    for threads in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(threads, "1")
    keep_freed_memory()
    configure_logging()


def run_part(module: str, *arguments: object) -> None:
    """Each part imports its own libraries: the API never loads the workers'."""
    with loading():
        part = import_module(module)
    part.run(*arguments)


def listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        where = f"{settings.host} port {settings.port}"
        raise click.ClickException(f"Cannot listen on {where}: {error.strerror}. Try --port.") from None
