"""The list of commands. Each lives in a module of its name and is imported only when it is run."""

from importlib import import_module

import click

from mandiscan.runtime.logs import silence_parsers

COMMANDS = {
    "analyse": "Analyse radiographs and scans here, with no server.",
    "sample": "Write a synthetic panoramic or CBCT scan to try things on.",
    "serve": "Run the whole service on this machine.",
    "submit": "Send files to a running service and wait for the results.",
    "keys": "Create, list and revoke API keys.",
    "backup": "Copy a service's records and files, also while it runs.",
    "restore": "Put a backup into an empty data folder.",
    "units": "List a clinic's X-ray units, and save their scales.",
    "sources": "Add, list and remove the archives that a clinic may screen.",
    "screenings": "Start, watch, pause and cancel the screening of an archive.",
    "evaluate": "Cross-validate the classifiers on a cohort.",
    "train": "Train a model on a cohort.",
    "models": "Upload, list and activate a clinic's models.",
    "api": "Run the HTTP API alone.",
    "worker": "Run the workers alone.",
    "dicom": "Run the DICOM listener alone.",
}


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"mandiscan_cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=LazyCommands)
@click.version_option(package_name="mandiscan")
def main() -> None:
    """Screen dental panoramics for osteoporosis, and CBCT scans for bone changes."""
    silence_parsers()
