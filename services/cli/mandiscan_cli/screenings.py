"""`mandiscan screenings`: screening an archive on a running service."""

from typing import Any

import click

from mandiscan.client import Client
from mandiscan.schemas.screening import Screening, Screenings
from mandiscan_cli.connection import usage_errors, with_client

_id = click.argument("id")
_watch = click.option("--watch", is_flag=True, help="Show the progress until it stops running.")


@click.group("screenings")
def command() -> None:
    """Screen the panoramics and jaw scans that an archive holds."""


@command.command()
@click.argument("source")
@click.option("--date-from", metavar="YYYY-MM-DD", help="Of the study.")
@click.option("--date-to", metavar="YYYY-MM-DD", help="Inclusive.")
@click.option("--min-age", type=int, help="In years, on the day of the study.")
@click.option("--max-age", type=int)
@click.option("--sex", help="F, M or O.")
@click.option("--count-first", is_flag=True, help="Count the studies, then pause until `resume`.")
@click.option("--per-hour", type=int, help="The most studies to fetch in an hour.")
@click.option("--deliver", is_flag=True, help="Send the results to the clinic's destinations.")
@click.option("--keep-images", is_flag=True, help="Keep every image, not only those of referrals.")
@_watch
@with_client
def start(client: Client, source: str, watch: bool, **selection: Any) -> None:
    """Start screening the source SOURCE. It goes on in the service, also if this command ends."""
    with usage_errors():
        screening = client.screen(source, **selection)
    _follow(client, screening, watch)


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@with_client
def list_screenings(client: Client, as_json: bool) -> None:
    """List the screenings, newest first."""
    screenings = list(client.screenings())
    for line in [Screenings(items=screenings).model_dump_json()] if as_json else map(_line, screenings):
        click.echo(line)


@command.command("watch")
@_id
@with_client
def watch_screening(client: Client, id: str) -> None:
    """Show the progress until it stops running. Exits with 1 if it failed or missed something."""
    _follow(client, client.get_screening(id), watch=True)


@command.command()
@_id
@with_client
def pause(client: Client, id: str) -> None:
    """Fetch no more for now."""
    click.echo(_line(client.pause_screening(id)))


@command.command()
@_id
@_watch
@with_client
def resume(client: Client, id: str, watch: bool) -> None:
    """Go on after a count, a pause or a failure, and try again the studies that were not fetched."""
    _follow(client, client.resume_screening(id), watch)


@command.command()
@_id
@click.argument("per_hour", type=click.IntRange(0))
@with_client
def pace(client: Client, id: str, per_hour: int) -> None:
    """Fetch at most PER_HOUR studies in an hour. 0 sets no limit."""
    click.echo(_line(client.pace_screening(id, per_hour or None)))


@command.command()
@_id
@with_client
def cancel(client: Client, id: str) -> None:
    """Stop for good. The results so far are kept."""
    click.echo(_line(client.cancel_screening(id)))


def _follow(client: Client, first: Screening, watch: bool) -> None:
    shown = None
    for screening in client.watch_screening(first.id) if watch else [first]:
        if (line := _line(screening)) != shown:
            click.echo(shown := line)
    if not watch:
        return
    for failure in screening.failures:
        click.echo(f"Not fetched: {failure.study_uid}. {failure.reason}", err=True)
    for day in screening.incomplete_days:
        click.echo(f"The archive caps its answers, and may have hidden studies of {day}.", err=True)
    if screening.status == "failed" or screening.failures or screening.incomplete_days:
        raise SystemExit(1)


def _line(screening: Screening) -> str:
    found = f"{screening.found:,}{'' if screening.counted else ' so far'}"
    return (
        f"{screening.id}  {screening.request.source}  {screening.status}: "
        f"{screening.done:,} done of {found}; {screening.referred:,} referred, "
        f"{screening.already_analysed:,} analysed before. {screening.error or ''}"
    ).rstrip()
