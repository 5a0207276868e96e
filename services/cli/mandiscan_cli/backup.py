"""`mandiscan backup`"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from redis import RedisError

from mandiscan.backend.storage import storage_faults
from mandiscan.backend.store import Unavailable
from mandiscan.backup.folder import BackupError, BackupFolder
from mandiscan.backup.saving import Totals, save
from mandiscan.runtime.settings import MB
from mandiscan_cli.private_redis import existing
from mandiscan_cli.running import data_dir_option, load_settings

folder_argument = click.argument("dest", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))


@click.command("backup")
@data_dir_option
@folder_argument
def command(data_dir: Path | None, dest: Path) -> None:
    """Copy all records and files into the folder DEST, and check the copy. The service may be running.

    An earlier backup in DEST is replaced once the new one is whole. Run this with the service's settings.
    """
    os.umask(0o077)
    settings = load_settings(data_dir=data_dir)
    if dest.is_relative_to(settings.data_dir):
        raise click.ClickException("A backup inside the data folder would be lost with it.")
    with existing(settings) as store, plain_errors():
        totals, lost = save(store, BackupFolder(dest))
    click.echo(f"Copied and checked {describe(totals)} in {dest}.")
    if lost:
        raise click.ClickException(
            f"The service's storage lacks {len(lost):,} files that its records name, such as {min(lost)}. "
            "The backup holds all else, and any earlier copy of those."
        )


def describe(totals: Totals) -> str:
    return f"{totals.keys:,} Redis keys and {totals.files:,} files ({totals.size / MB:,.1f} MB)"


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        with storage_faults():
            yield
    except Unavailable as error:
        match cause := error.__cause__:
            case None:
                message = error.detail
            case BackupError() | OSError() | sqlite3.Error():
                message = str(cause)
            case RedisError():
                message = f"Redis: {cause}"
            case _:
                message = f"{type(cause).__name__}: {cause}"
        raise click.ClickException(message) from None
