"""`mandiscan keys`"""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import get_args

import click
from pydantic import ValidationError

from mandiscan.clinics import keys
from mandiscan.runtime.settings import DEFAULT_CLINIC
from mandiscan.schemas.access import Role
from mandiscan_cli.private_redis import existing
from mandiscan_cli.running import data_dir_option, load_settings


@click.group("keys")
def command() -> None:
    """Create, list and revoke API keys. Run this where the service runs, with its settings."""
    os.umask(0o077)


@command.command()
@click.option(
    "--clinic", default=DEFAULT_CLINIC, show_default=True, help="Clinics never see each other's studies."
)
@click.option(
    "--role",
    type=click.Choice(get_args(Role)),
    default="admin",
    show_default=True,
    help=keys.Key.model_fields["role"].description,
)
@click.option("--name", default="", help="Who or what will use the key.")
@click.option("--days", type=click.IntRange(1, 36_500), help="How long the key works.  [default: for ever]")
@data_dir_option
def create(clinic: str, role: Role, name: str, days: int | None, data_dir: Path | None) -> None:
    """Print a new key. It cannot be shown again."""
    expires_at = datetime.now(UTC) + timedelta(days=days) if days else None
    with existing(load_settings(data_dir=data_dir)) as store:
        try:
            secret, key = keys.create(store, clinic, role, name, expires_at)
        except ValidationError:
            raise click.UsageError(
                "A clinic's name has up to 64 letters (A to Z), digits, dots, dashes and underscores; "
                "a key's has up to 100 characters."
            ) from None
        where = "" if store.settings.redis_url else f" in {store.settings.data_dir}"
    click.echo(f"Created {role} key {key.id} for the clinic {clinic}{where}:", err=True)
    click.echo(secret)


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@data_dir_option
def list_keys(as_json: bool, data_dir: Path | None) -> None:
    """List the keys' ids, clinics and roles."""
    with existing(load_settings(data_dir=data_dir)) as store:
        found = keys.every_key(store)
    if as_json:
        click.echo(json.dumps([key.model_dump(mode="json") for key in found]))
        return
    click.echo(f"{'ID':14}{'CLINIC':20} {'ROLE':8}{'CREATED':12}{'EXPIRES':12}NAME")
    for key in found:
        created, expires = (f"{time:%Y-%m-%d}" if time else "" for time in (key.created_at, key.expires_at))
        click.echo(f"{key.id:14}{key.clinic:20} {key.role:8}{created:12}{expires:12}{key.name}")


@command.command()
@click.argument("id")
@data_dir_option
def revoke(id: str, data_dir: Path | None) -> None:
    """Withdraw a key at once. ID is the id that `list` shows, or the key itself."""
    with existing(load_settings(data_dir=data_dir)) as store:
        key = keys.find(store, id) or keys.of_secret(store, id)
        if key is None:
            raise click.ClickException("There is no such key.")
        if not keys.revoke(store, key.id):
            raise click.ClickException("That key is MANDISCAN_API_KEY: unset the variable and restart.")
    click.echo(f"Revoked {key.id}.")
