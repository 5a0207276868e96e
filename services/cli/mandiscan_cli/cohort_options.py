"""The argument and options that `evaluate` and `train` share."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from mandiscan.schemas.errors import Refusal


class _Number(click.FloatRange):
    """Takes a decimal comma, and no NaN."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        value = value.replace(",", ".") if isinstance(value, str) else value
        number = super().convert(value, param, ctx)
        return self.fail("it must be a number.", param, ctx) if math.isnan(number) else number


_PARAMETER = _Number(1e-6, 1e4)
_SHARED = [
    click.argument("table", metavar="COHORT", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
    click.option(
        "--t-score",
        type=_Number(-6, 0),
        default=-2.5,
        show_default=True,
        help="A T-score at most this is positive.",
    ),
    click.option(
        "--site",
        type=click.Choice(["lowest", "spine", "femoral_neck", "total_hip"]),
        default="lowest",
        show_default=True,
        help="Whose T-score counts, where the table has several.",
    ),
    click.option(
        "--positive-label",
        "positive_labels",
        multiple=True,
        help="A label of your own that is positive; all others are negative. May be repeated.",
    ),
    click.option("--c", type=_PARAMETER, default=1.0, show_default=True, help="The SVM's C."),
    click.option(
        "--gamma", type=_PARAMETER, help="The SVM's gamma. By default 0.125, or 1 / features for CBCT."
    ),
    click.option("--search", is_flag=True, help="Choose C and gamma by a search nested in each fold."),
    click.option(
        "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Deals the patients into other folds."
    ),
    click.option(
        "--workers", type=click.IntRange(1), help="Images measured at once. By default, one for each core."
    ),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of tables."),
]


def cohort_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SHARED):
        command = option(command)
    return command


@contextmanager
def refusals_explained() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly, as `| head` expects
    except (Refusal, OSError) as error:
        raise click.ClickException(str(error)) from None
