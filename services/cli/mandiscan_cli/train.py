"""`mandiscan train`: from a cohort to a model file."""

import json
import os
from pathlib import Path
from typing import Any

import click

from mandiscan_cli.cohort_options import cohort_options, refusals_explained


def _check_name(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    from mandiscan.classifiers.catalogue import BUILT_IN
    from mandiscan.classifiers.model import is_name

    if name in BUILT_IN:
        raise click.BadParameter("a built-in model has that name.")
    if name is not None and not is_name(name):
        raise click.BadParameter("use up to 64 lower-case letters, digits, - and _.")
    return name


def _check_words(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and (len(text) > 300 or not text.isprintable()):
        raise click.BadParameter("give one line of up to 300 characters.")
    return text


def _check_output(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Before the images are measured, not after."""
    if path and not os.access(path.parent, os.W_OK):
        raise click.BadParameter("its folder is missing or cannot be written.")
    if path and path.is_file() and path.stat().st_size and path.suffix.lower() != ".json":
        raise click.BadParameter("that file exists and is not a .json file, so it is left alone.")
    return path


@click.command("train")
@cohort_options
@click.option(
    "--classifier",
    type=click.Choice(["svm", "network", "svm_mci", "svm_4", "svm_3", "svm_8"]),
    default="svm",
    show_default=True,
    help="A column of `mandiscan evaluate`.",
)
@click.option("--name", callback=_check_name, help="What results call it. Default: its type and a digest.")
@click.option("--trained-on", callback=_check_words, help="The cohort in words, for every result to show.")
@click.option(
    "--simulated", is_flag=True, help="Say on every result that the cohort was not of real patients."
)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_check_output,
    help="The model file to write. Default: NAME.json.",
)
def command(
    table: Path,
    classifier: str,
    name: str | None,
    trained_on: str | None,
    simulated: bool,
    output: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Train a model on a cohort, and write it with its cross-validated figures.

    COHORT is a table, as for `mandiscan evaluate`.
    """
    from mandiscan.cohorts.evaluation import train
    from mandiscan.cohorts.library import CohortOptions
    from mandiscan.cohorts.summary import describe_training

    with refusals_explained():
        cohort, tuning = CohortOptions(**options).load(table)
        model = train(
            cohort, tuning, classifier=classifier, name=name, trained_on=trained_on, simulated=simulated
        )
        output = output or Path(f"{model.name}.json")
        model.save(output)
    if as_json:
        left_out = {"unmeasured": [each.model_dump() for each in cohort.unmeasured], "notes": cohort.notes}
        click.echo(json.dumps(model.model_dump(mode="json", exclude={"scorer"}) | left_out))
    else:
        click.echo(describe_training(model, cohort) + "\n")
    click.echo(f"Wrote {click.format_filename(output)}.", err=as_json)
