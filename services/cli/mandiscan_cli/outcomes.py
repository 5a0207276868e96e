"""Print and save what became of each input, as it arrives."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import click

from mandiscan.reading.folders import Input, separate
from mandiscan.schemas.header import Header
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.findings import NOTICE, Failure
from mandiscan_cli import table
from mandiscan_cli.summary import printable, summary


@dataclass(frozen=True)
class Outcome:
    result: Result | None = None
    error: Failure | None = None
    header: Header = field(default_factory=Header)
    files: dict[str, bytes] = field(default_factory=dict)  # by the names that the API gives them
    analysis_id: str | None = None  # at the service


def inputs_in(paths: Sequence[Path]) -> list[Input]:
    inputs, skipped = separate(paths)
    if skipped:
        click.echo(f"Passed over {skipped} file(s) that are not radiographs or scans.", err=True)
    return inputs


def files_of(result: Result | None, asked: Iterable[str]) -> list[str]:
    """Those of the files asked for that this result has."""
    return [name for name in asked if result and (result.kind == "cbct" or name == "overlay.png")]


def report(
    paths: Sequence[Path],
    inputs: Sequence[Input],
    outcomes: Iterable[Outcome],
    *,
    as_json: bool,
    csv_path: Path | None,
    folders: Mapping[str, Path],
) -> None:
    """`folders` says where each of an outcome's files is saved. Exits with 1 if any input got no result."""
    # Lines that answer the arguments one for one need no name, and are the result object alone.
    is_named = [item.path for item in inputs] != list(paths)
    stems: set[str] = set()
    refused = 0
    try:
        with ExitStack() as stack:
            for folder in folders.values():
                folder.mkdir(parents=True, exist_ok=True)
            if csv_path:  # Excel needs the byte order mark to read UTF-8
                file = stack.enter_context(csv_path.open("w", buffering=1, encoding="utf-8-sig", newline=""))
                rows = csv.DictWriter(file, table.COLUMNS)
                rows.writeheader()
            for outcome, item in zip(outcomes, inputs, strict=True):
                name = click.format_filename(item.path)
                click.echo(_json(outcome, name if is_named else None) if as_json else _text(outcome, name))
                if csv_path:
                    rows.writerow(table.row(name, outcome.header, outcome.result, outcome.error))
                stem = _unused_stem(item.path, stems) if outcome.files else ""
                for suffix, data in outcome.files.items():
                    (folders[suffix] / f"{stem}.{suffix}").write_bytes(data)
                refused += outcome.result is None
    except BrokenPipeError:
        raise  # click ends quietly, as `| head` expects
    except OSError as error:
        raise click.ClickException(str(error)) from None
    if not as_json and len(inputs) > 1:
        click.echo(f"{len(inputs) - refused} of {len(inputs)} inputs got a result.")
    if not as_json and refused < len(inputs):
        click.secho(NOTICE, dim=True)
    if refused:
        raise SystemExit(1)


def _json(outcome: Outcome, name: str | None) -> str:
    line = {"input": name} if name else {}
    if outcome.result:
        return json.dumps(line | outcome.result.model_dump(mode="json"))
    return json.dumps(line | {"error": outcome.error and outcome.error.model_dump()})


def _text(outcome: Outcome, name: str) -> str:
    title = click.style(printable(name), bold=True)
    return f"{title}\n{summary(outcome.header, outcome.result, outcome.error, outcome.analysis_id)}\n"


def _unused_stem(path: Path, taken: set[str]) -> str:
    """Folders often hold files of the same name."""
    name = stem = path.absolute().name[:200]
    copy = 1
    while name.casefold() in taken:
        copy += 1
        name = f"{stem}.{copy}"
    taken.add(name.casefold())
    return name
