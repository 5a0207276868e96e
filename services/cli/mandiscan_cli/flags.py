"""The arguments and flags that `analyse` and `submit` share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from mandiscan.schemas.options import Options


def analysis_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `paths`, `as_json`, `csv_path`, `folders` and `options`, a flag for each option."""

    @functools.wraps(command)
    def with_options(**values: Any) -> None:
        stated = {name: values.pop(name) for name in Options.model_fields}
        try:
            options = Options(**stated)
        except ValidationError as error:
            fault = error.errors()[0]
            raise click.BadParameter(fault["msg"], param_hint=_flag(str(fault["loc"][0]))) from None
        overlays, masks = values.pop("overlays"), values.pop("masks")
        asked = {"overlay.png": overlays, "mask.nii.gz": masks, "seg.dcm": masks}
        command(options=options, folders={name: at for name, at in asked.items() if at}, **values)

    decorators = [
        click.argument(
            "paths",
            metavar="PATH...",
            nargs=-1,
            required=True,
            type=click.Path(readable=False, path_type=Path),
        ),
        click.option("--json", "as_json", is_flag=True, help="Print each result as one line of JSON."),
        click.option(
            "--csv",
            "csv_path",
            type=click.Path(dir_okay=False, path_type=Path),
            callback=_not_an_image,
            help="Write a table with a row for each input.",
        ),
        click.option(
            "--overlays",
            type=click.Path(file_okay=False, path_type=Path),
            help="Save a picture of each result in this folder.",
        ),
        click.option(
            "--masks",
            type=click.Path(file_okay=False, path_type=Path),
            help="Save each scan's mandible and regions in this folder, as NIfTI and as DICOM SEG.",
        ),
        *(_option(name, field) for name, field in Options.model_fields.items()),
    ]
    decorated: Callable[..., None] = with_options
    for decorator in reversed(decorators):
        decorated = decorator(decorated)
    return decorated


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _option(name: str, field: FieldInfo) -> Callable[..., Any]:
    """Values stay text: the model parses them, as it does a form's."""
    flag = _flag(name)
    if bool in get_args(field.annotation):
        return click.option(f"{flag}/--no-{flag[2:]}", default=None, help=field.description)
    is_choice = get_origin(field.annotation) is Literal
    metavar = "|".join(get_args(field.annotation)) if is_choice else "VALUE"
    return click.option(flag, metavar=metavar, help=field.description)


def _not_an_image(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    # `--csv *.dcm` would otherwise write the table over the first radiograph.
    if path and path.is_file() and path.suffix.lower() != ".csv":
        raise click.BadParameter("that file exists and is not a .csv file, so it is left alone.")
    return path
