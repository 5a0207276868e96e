"""`mandiscan models`: a clinic's models on a running service."""

from pathlib import Path

import click

from mandiscan.classifiers.model import is_name, load_model
from mandiscan.client import Client
from mandiscan_cli.cohort_options import refusals_explained
from mandiscan_cli.connection import with_client

_ROUTE = "/v1/models"


@click.group("models")
def command() -> None:
    """Upload, list and activate a clinic's models. Changes need an admin key, and no restart."""


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with each model's card.")
@with_client
def list_models(client: Client, as_json: bool) -> None:
    """List the models. A star marks the default for each kind of image."""
    response = client.request("GET", _ROUTE)
    if as_json:
        click.echo(response.text)
        return
    items = response.json()["items"]
    width = max(len(item["name"]) for item in items)
    for item in items:
        about = item["unusable"] or (item["card"] or {}).get("trained_on", "Published limits of width")
        click.echo(f"{'*' if item['active'] else ' '} {item['name']:{width}}  {item['kind']:9}  {about}")


@command.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--activate", "as_default", is_flag=True, help="Also make it the default.")
@with_client
def upload(client: Client, file: Path, as_default: bool) -> None:
    """Add a file from `mandiscan train`."""
    with refusals_explained():
        model = load_model(file)  # so that a cohort given by mistake never leaves this machine
    client.request("POST", _ROUTE, content=model.model_dump_json())
    click.echo(f"Uploaded {model.name}.")
    if as_default:
        _activate(client, model.name)


@command.command()
@click.argument("name")
@with_client
def activate(client: Client, name: str) -> None:
    """Make a model the default for its kind of image. `cutoffs` goes back to the published limits."""
    _activate(client, name)


@command.command()
@click.argument("name")
@with_client
def delete(client: Client, name: str) -> None:
    """Delete one of the clinic's own models."""
    client.request("DELETE", _route_of(name))
    click.echo(f"Deleted {name}.")


def _activate(client: Client, name: str) -> None:
    kind = client.request("POST", f"{_route_of(name)}/activate").json()["kind"]
    click.echo(f"{name} is now the default for {kind} uploads.")


def _route_of(name: str) -> str:
    if not is_name(name):
        raise click.BadParameter("give a name that `mandiscan models list` shows.", param_hint="NAME")
    return f"{_ROUTE}/{name}"
