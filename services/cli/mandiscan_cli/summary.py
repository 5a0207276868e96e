"""A result or a refusal as a few lines for a terminal."""

import shutil
import textwrap
from collections.abc import Iterator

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
    diagnosis = result.diagnosis
    yield "Verdict", diagnosis.label + (" (refer)" if diagnosis.refer else "")
    yield "", diagnosis.summary
    if result.mcw:
        low, high = result.mcw.interval_mm
        yield "MCW", f"{result.mcw.mm:.2f} mm (95% interval {low:.2f} to {high:.2f})"
    if result.kind == "panoramic":
        sides = result.sides.measured().items()
        yield "Sides", ", ".join(f"{name} {side.mcw_mm:.2f} mm" for name, side in sides)
    else:
        yield "Examined", f"{result.slices_analysed} slices"
        for region in result.regions:
            yield (
                "Region",
                f"{region.type}, {region.side}, {region.length_mm:.0f} mm, score {region.score:.2f}",
            )
    yield "Scale", f"{result.scale.mm_per_px:.4g} mm a pixel ({result.scale.source}). {result.scale.detail}"
    yield "Model", diagnosis.model.name
    yield "Trained on", diagnosis.model.trained_on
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
