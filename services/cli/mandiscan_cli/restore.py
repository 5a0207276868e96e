"""`mandiscan restore`"""

import os
from contextlib import ExitStack
from pathlib import Path

import click

from mandiscan.backup.folder import BackupFolder
from mandiscan.backup.restoring import restore, verify
from mandiscan_cli.backup import describe, folder_argument, plain_errors
from mandiscan_cli.private_redis import connected
from mandiscan_cli.running import data_dir_option, load_settings

# What a restore that was broken off leaves, and what a new volume has.
_OURS = {"redis", "files", "lost+found"}


@click.command("restore")
@data_dir_option
@folder_argument
def command(data_dir: Path | None, dest: Path) -> None:
    """Check the backup in the folder DEST, and put it into an empty data folder. Then start the service.

    With MANDISCAN_REDIS_URL or MANDISCAN_STORAGE_URL, it goes there, and those must be empty.
    """
    os.umask(0o077)
    settings, folder = load_settings(data_dir=data_dir), BackupFolder(dest)
    if not settings.redis_url and {path.name for path in settings.data_dir.glob("*")} - _OURS:
        raise click.ClickException(f"{settings.data_dir} is not empty.")
    with ExitStack() as stack:
        with plain_errors():
            catalogue = stack.enter_context(folder.reading())
            verify(folder, catalogue)
            made = folder.manifest().created_at
        with connected(settings) as store, plain_errors():
            totals = restore(store, folder, catalogue)
    click.echo(f"Restored and checked {describe(totals)}, as of {made:%Y-%m-%d %H:%M} UTC.")
