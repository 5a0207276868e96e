"""`mandiscan submit`: results from a running service."""

from collections.abc import Sequence
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import click

from mandiscan.client import Client, ServiceError
from mandiscan.reading.folders import Input
from mandiscan.runtime.parallel import with_progress
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header
from mandiscan.schemas.options import Options
from mandiscan.schemas.results.findings import Failure
from mandiscan_cli.connection import with_client
from mandiscan_cli.flags import analysis_flags
from mandiscan_cli.outcomes import Outcome, files_of, inputs_in, report

_AT_ONCE = 4  # keeps a few workers busy without filling the clinic's queue
_ABOUT_ONE_INPUT = (404, 413, 422)  # any other status would be the same for every input


@click.command("submit")
@analysis_flags
@with_client
def command(paths: Sequence[Path], options: Options, client: Client, **output: Any) -> None:
    """Send panoramics and CBCT scans to a running service, and wait for the results.

    Each PATH is an image, a ZIP or a folder. In a folder, each panoramic is an input, and the files
    of one scan are one. Exits with 1 if any input gets no result.
    """
    inputs = inputs_in(paths)
    send = partial(_send, client=client, options=options, asked=list(output["folders"]))
    # Unlike an executor's, these threads do not hold up Ctrl-C until their analyses end.
    with ThreadPool(_AT_ONCE) as pool:
        report(paths, inputs, with_progress(pool.imap(send, inputs), len(inputs)), **output)


def _send(item: Input, client: Client, options: Options, asked: list[str]) -> Outcome:
    try:
        analysis = client.wait(client.submit(item.files, **options.model_dump()).id)
        files = {name: client.download(analysis.id, name) for name in files_of(analysis.result, asked)}
    except (Refusal, ServiceError) as error:
        if isinstance(error, ServiceError) and error.status not in _ABOUT_ONE_INPUT:
            raise
        return Outcome(error=Failure(code=error.code, detail=error.detail))
    header = Header(patient=analysis.patient, study=analysis.study)
    return Outcome(analysis.result, analysis.error, header, files, analysis.id)
