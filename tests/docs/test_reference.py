"""The reference names every setting and every code once, and no other."""

import re

import click

from mandiscan.runtime.settings import Settings
from mandiscan.schemas.codes import ErrorCode, WarningCode
from mandiscan_cli.main import main
from tests.support.manual import DOCS

SETTINGS = (DOCS / "reference/settings.md").read_text(encoding="utf-8")
ERRORS, WARNINGS = (DOCS / "reference/codes.md").read_text(encoding="utf-8").split("\n## Warnings\n")
PREFIX = "MANDISCAN_"


def listed(text):
    """The names in the first column of each table, below its heading."""
    cells = re.findall(r"^\|([^|]*)\|.*\n(?!\|---)", text, re.MULTILINE)
    return sorted(re.findall(r"`(\w+)`", " ".join(cells)))


def variables_of(command):
    yield from (option.envvar for option in command.params if option.envvar)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from variables_of(command.get_command(context, name))


def test_the_settings_are_those_of_the_service_and_the_command_line():
    names = {name.upper() for name in Settings.model_fields}
    assert listed(SETTINGS) == sorted(names | {name.removeprefix(PREFIX) for name in variables_of(main)})


def test_a_default_that_is_a_number_is_the_real_one():
    for names, defaults in re.findall(r"^\| (`.+?`) \| (\d+(?:, \d+)*) \|", SETTINGS, re.MULTILINE):
        real = [Settings.model_fields[name.lower()].default for name in re.findall(r"\w+", names)]
        assert real == [int(default) for default in defaults.split(", ")], names


def test_the_errors_are_those_of_the_code():
    assert listed(ERRORS) == sorted(ErrorCode)


def test_the_warnings_are_those_of_the_code():
    assert listed(WARNINGS) == sorted(WarningCode)
