"""The flags of a command that talks to a running service."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click
import httpx
from pydantic import ValidationError

from mandiscan.client import DEFAULT_RETRIES, DEFAULT_URL, Client, ServiceError


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `client`, and end it with a plain message on a `ServiceError`."""

    @click.option(
        "--url",
        envvar="MANDISCAN_URL",
        default=DEFAULT_URL,
        show_default=True,
        show_envvar=True,
        help="The service.",
    )
    @click.option(
        "--key",
        envvar="MANDISCAN_API_KEY",
        required=True,
        show_envvar=True,
        help="An API key. Prefer the variable: other users can see a command line.",
    )
    @click.option(
        "--retries",
        type=click.IntRange(0),
        default=DEFAULT_RETRIES,
        show_default=True,
        help="How often to try again while the service is busy or away.",
    )
    @functools.wraps(command)
    def connected(url: str, key: str, retries: int, **values: Any) -> None:
        try:
            with Client(url, key, retries=retries) as client:
                command(client=client, **values)
        except httpx.InvalidURL as error:
            raise click.BadParameter(str(error), param_hint="--url") from None
        except ServiceError as error:
            raise click.ClickException(f"{error.detail} ({error.code})") from None

    return connected


@contextmanager
def usage_errors() -> Iterator[None]:
    """End the command with a usage message if the client refuses a flag's value."""
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        raise click.UsageError(": ".join([*map(str, fault["loc"]), fault["msg"]])) from None
