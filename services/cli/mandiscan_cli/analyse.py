"""`mandiscan analyse`: results with no server."""

import traceback
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import click

from mandiscan.reading.folders import Input
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header
from mandiscan.schemas.options import Options
from mandiscan.schemas.results.findings import Failure
from mandiscan_cli.flags import analysis_flags
from mandiscan_cli.outcomes import Outcome, files_of, inputs_in, report

if TYPE_CHECKING:
    from mandiscan.analysis import Examination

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
        partial(_analyse, options=options, asked=list(output["folders"])),
        inputs,
        workers=workers,
        progress=True,
        on_crash=lambda item: Outcome(error=_CRASHED),
    )
    report(paths, inputs, outcomes, **output)


def _analyse(item: Input, options: Options, asked: list[str]) -> Outcome:
    from mandiscan.analysis import examine

    headers = [Header()]
    try:
        examination = examine(item.files, options, on_header=headers.append)
        files = {name: _render(name, examination) for name in files_of(examination.result, asked)}
    except Refusal as refusal:
        return Outcome(error=Failure(code=refusal.code, detail=refusal.detail), header=headers[-1])
    except Exception:  # one input must not cost the others their results
        traceback.print_exc()
        return Outcome(error=_OUR_FAULT, header=headers[-1])
    return Outcome(examination.result, header=examination.header, files=files)


def _render(name: str, examination: "Examination") -> bytes:
    # Each file imports its own libraries.
    result, evidence = examination.result, examination.evidence
    if name == "overlay.png":
        from mandiscan.reports.overlay import draw_overlay

        return draw_overlay(examination)
    assert result.kind == "cbct"
    assert evidence
    if name == "mask.nii.gz":
        from mandiscan.reports.cbct_mask import write_mask

        return write_mask(evidence, result)
    from mandiscan.reports.dicom.seg import render_seg
    from mandiscan.reports.subject import Subject

    return render_seg(Subject(uuid4().hex, datetime.now(UTC), examination.header, result), evidence)
