"""`mandiscan units`: a clinic's X-ray units on a running service."""

import click

from mandiscan.client import Client
from mandiscan.schemas.saved_units import CalibratedUnit, SeenUnit
from mandiscan_cli.connection import usage_errors, with_client


@click.group("units")
def command() -> None:
    """List a clinic's X-ray units, save a scale for each, and settle the results that wait for it."""


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@with_client
def list_units(client: Client, as_json: bool) -> None:
    """List the units that have a saved scale, then those that have made panoramics and have none."""
    units = client.units()
    if as_json:
        click.echo(units.model_dump_json())
        return
    for saved in units.items:
        _show(saved)
    for seen in units.unsaved:
        _show(seen)


@command.command()
@click.argument("unit_id", required=False)
@click.option("--manufacturer", help="For a unit that is not listed yet: as its DICOM files name it.")
@click.option("--model", help="The same, for its model.")
@click.option("--size-px", nargs=2, type=int, help="Or the width and height of its pictures.")
@click.option("--pixel-spacing-mm", help="The detector's pixel size, from the data sheet.")
@click.option("--magnification", help="The magnification, from the data sheet.")
@click.option("--mm-per-px", help="Or the pixel size at the patient.")
@with_client
def save(client: Client, unit_id: str | None, **stated: object) -> None:
    """Save the scale of the unit UNIT_ID, as `list` shows it."""
    fields = {name: value for name, value in stated.items() if value}
    if unit_id:
        units = client.units()
        known: list[CalibratedUnit | SeenUnit] = [*units.items, *units.unsaved]
        if not (unit := next((unit for unit in known if unit.id == unit_id), None)):
            raise click.BadParameter("give an id that `mandiscan units list` shows.", param_hint="UNIT_ID")
        fields |= unit.model_dump(include={"manufacturer", "model", "serial_number", "size_px", "key_id"})
    elif not fields.keys() & {"manufacturer", "model", "size_px"}:
        raise click.UsageError("Name the unit: by its id, --manufacturer and --model, or --size-px.")
    with usage_errors():
        _show(client.save_unit(**fields))


@command.command()
@click.argument("unit_id")
@click.option("--all", "all_estimated", is_flag=True, help="Also verdicts that rest on an estimated scale.")
@with_client
def settle(client: Client, unit_id: str, all_estimated: bool) -> None:
    """Analyse a unit's waiting results again, with its saved scale."""
    settlement = client.settle_unit(unit_id, all_estimated=all_estimated)
    click.echo(
        f"Queued: {len(settlement.queued)}. Images erased, so to be uploaded again: {settlement.expired}."
    )


@command.command()
@click.argument("unit_id")
@with_client
def remove(client: Client, unit_id: str) -> None:
    """Remove a saved scale. Results that used it stay as they are."""
    client.remove_unit(unit_id)
    click.echo(f"Removed {unit_id}.")


def _show(unit: CalibratedUnit | SeenUnit) -> None:
    stated = unit.calibration.model_dump(exclude_none=True) if isinstance(unit, CalibratedUnit) else {}
    scale = ", ".join(f"{name} {value:g}" for name, value in stated.items()) or "no saved scale"
    click.echo(f"{unit.id}  {unit.name}: {scale}; {unit.waiting} of {unit.cases} waiting")
    if unit.warning:
        click.echo(f"  Warning: {unit.warning}")
