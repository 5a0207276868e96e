"""A result or a refusal as a few lines for a terminal."""

import shutil
import textwrap
from collections.abc import Iterator
from itertools import groupby, zip_longest

import click

from mandiscan.schemas.header import Header
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.findings import Failure

_LABEL_COLUMNS = 14
_MAX_COLUMNS = 100


def summary(header: Header, result: Result | None, error: Failure | None, analysis_id: str | None) -> str:
    patient = header.patient
    known = (
        patient.name and patient.name.replace("^", " "),
        patient.id,
        patient.sex,
        None if patient.age is None else f"{patient.age:g} years",
    )
    rows = [("Patient", ", ".join(filter(None, known))), ("Analysis", analysis_id or "")]
    if result:
        rows += _findings(result)
    if error:
        rows.append(("No result", f"{error.detail} ({error.code})"))
    return "\n".join(_row(label, text) for label, text in rows if text)


def printable(text: str) -> str:
    """A file name or a header may hold a terminal's escape codes."""
    return "".join(
        character if character.isprintable() else "\N{REPLACEMENT CHARACTER}" for character in text
    )


def _findings(result: Result) -> Iterator[tuple[str, str]]:
    words = result.wordings
    yield "Verdict", f"{words.verdict} ({result.diagnosis.label})"
    yield "", result.diagnosis.summary
    yield "What to do", words.next_step
    yield "Risk", words.clinical_risk or ""
    for region, group in groupby(result.measurements, lambda each: each.region):
        shown = [f"{each.name}: {each.text}" for each in group if not each.technical]
        if region:
            yield f"Region {region}", "; ".join(shown)
        else:
            yield from zip_longest(["Measured"], shown, fillvalue="")
    yield "Scale", words.scale or ""
    yield "Model", words.model or ""
    yield from (("Warning", warning.detail) for warning in result.warnings)


def _row(label: str, text: str) -> str:
    width = max(40, min(shutil.get_terminal_size().columns, _MAX_COLUMNS))
    lines = textwrap.fill(
        printable(text),
        width,
        initial_indent=f"  {label}".ljust(_LABEL_COLUMNS),
        subsequent_indent=" " * _LABEL_COLUMNS,
    )
    return click.style(lines, bold=True) if label in ("Verdict", "No result") else lines
