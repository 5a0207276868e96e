"""`mandiscan analyse`: results with no server."""

import traceback
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from mandiscan.reading.files.folders import Input
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header
from mandiscan.schemas.options import Options
from mandiscan.schemas.results.findings import Failure
from mandiscan_cli.flags import analysis_flags
from mandiscan_cli.outcomes import Outcome, inputs_in, report

_OUR_FAULT = Failure(
    code=ErrorCode.INTERNAL_ERROR, detail="The analysis failed through a fault in Mandiscan."
)
_CRASHED = Failure(
    code=ErrorCode.WORKER_LOST, detail="The analysis crashed or ran out of memory on this input."
)


@click.command("analyse")
@analysis_flags
@click.option(
    "--workers", type=click.IntRange(1), help="Inputs to analyse at once. Default: one for each core."
)
def command(paths: Sequence[Path], options: Options, workers: int | None, **output: Any) -> None:
    """Analyse panoramics and CBCT scans here, with no server.

    Each PATH is an image, a ZIP or a folder. In a folder, each panoramic is an input, and the files
    of one scan are one. Exits with 1 if any input gets no result.
    """
    from mandiscan.runtime.parallel import in_parallel

    inputs = inputs_in(paths)
    outcomes = in_parallel(
        partial(_analyse, options=options, with_overlay=output["overlays"] is not None),
        inputs,
        workers=workers,
        progress=True,
        on_crash=lambda item: Outcome(error=_CRASHED),
    )
    report(paths, inputs, outcomes, **output)


def _analyse(item: Input, options: Options, with_overlay: bool) -> Outcome:
    from mandiscan.analysis import examine
    from mandiscan.reports.overlay import draw_overlay

    headers = [Header()]
    try:
        examination = examine(item.files, options, on_header=headers.append)
        overlay = draw_overlay(examination) if with_overlay else None
    except Refusal as refusal:
        return Outcome(error=Failure(code=refusal.code, detail=refusal.detail), header=headers[-1])
    except Exception:  # one input must not cost the others their results
        traceback.print_exc()
        return Outcome(error=_OUR_FAULT, header=headers[-1])
    return Outcome(examination.result, header=examination.header, overlay=overlay)
