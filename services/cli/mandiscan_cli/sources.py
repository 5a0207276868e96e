"""`mandiscan sources`: a clinic's archives on a running service."""

import json
from typing import IO, Any

import click

from mandiscan.client import Client
from mandiscan_cli.connection import with_client


@click.group("sources")
def command() -> None:
    """Add, list and remove the archives that a clinic may screen."""


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@with_client
def list_sources(client: Client, as_json: bool) -> None:
    """List the sources."""
    sources = client.sources()
    if as_json:
        click.echo(json.dumps(sources))
        return
    for name, source in sources.items():
        place = (
            source.get("url")
            or "{ae_title} at {host}:{port}, by C-".format(**source) + source["retrieve"].upper()
        )
        check = source["check"] and f"; checked every {source['check']['every_minutes']:g} minutes"
        click.echo(f"{name}  {place}{check or ''}")


@command.command("set")
@click.argument("name")
@click.option("--dicomweb", metavar="URL", help="The archive's DICOMweb root.")
@click.option("--username")
@click.option("--password", envvar="MANDISCAN_SOURCE_PASSWORD", show_envvar=True, help="Prefer the variable.")
@click.option("--token", envvar="MANDISCAN_SOURCE_TOKEN", show_envvar=True, help="Or a bearer token.")
@click.option("--dimse", type=(str, int, str), metavar="HOST PORT AE_TITLE", help="Or its DICOM address.")
@click.option("--move", is_flag=True, help="Retrieve by C-MOVE, not by C-GET.")
@click.option("--tls", is_flag=True, help="Use DICOM TLS.")
@click.option("--ca", type=click.File(), help="A PEM file with the certificates to trust.")
@click.option("--at-once", type=int, help="Studies to fetch at a time, up to 4.  [default: 2]")
@click.option("--check-every", type=float, metavar="MINUTES", help="Look for recent studies on a schedule.")
@click.option("--deliver", is_flag=True, help="Send the results of those checks to the destinations.")
@with_client
def set_source(
    client: Client,
    name: str,
    dicomweb: str | None,
    dimse: tuple[str, int, str] | None,
    ca: IO[str] | None,
    **flags: Any,
) -> None:
    """Add or replace the source NAME."""
    fields: dict[str, Any]
    if dicomweb and not dimse:
        fields = {"type": "dicomweb", "url": dicomweb}
        fields |= {key: flags[key] for key in ("username", "password", "token")}
    elif dimse and not dicomweb:
        fields = {"type": "dimse", "tls": flags["tls"], "retrieve": "move" if flags["move"] else "get"}
        fields |= dict(zip(("host", "port", "ae_title"), dimse, strict=True))
    else:
        raise click.UsageError("Give either --dicomweb or --dimse.")
    if flags["check_every"] is not None:
        fields["check"] = {"every_minutes": flags["check_every"], "deliver": flags["deliver"]}
    fields |= {"ca_pem": ca and ca.read(), "at_once": flags["at_once"]}
    client.set_source(name, **{key: value for key, value in fields.items() if value is not None})
    click.echo(f"Saved {name}.")


@command.command()
@click.argument("name")
@with_client
def remove(client: Client, name: str) -> None:
    """Remove a source. Images of it that were not kept can then no longer be shown."""
    client.remove_source(name)
    click.echo(f"Removed {name}.")
