"""`mandiscan api`"""

from typing import Any

import click

from mandiscan_cli.running import (
    data_dir_option,
    host_option,
    listen,
    load_settings,
    port_option,
    prepare_process,
    run_part,
)


@click.command("api")
@host_option
@port_option
@data_dir_option
def command(**given: Any) -> None:
    """Run the HTTP API alone, on MANDISCAN_REDIS_URL and MANDISCAN_STORAGE_URL."""
    prepare_process()
    settings = load_settings(**given)
    run_part("mandiscan_api.app", settings, listen(settings))
