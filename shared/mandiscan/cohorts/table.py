"""Reads a CSV table as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import charset_normalizer

from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

MAX_TABLE_BYTES = 100 * 2**20  # about a million lines of CBCT features
_HEADER_WITHIN_ROWS = 50
_NOTHING = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "#n/a", "na", "nan", "null", "none"}
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NUMBER_SIGNS = str.maketrans({",": ".", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-"})
_SPLIT_DECIMAL = re.compile(r"(^|,) *-?[0-9]+,[0-9]+ *(,|$)")

Rows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    columns: Collection[str]  # those that were asked for and found
    ignored: list[str]  # the other headings
    rows: Iterator[tuple[int, dict[str, str]]]  # the number that a spreadsheet shows, and the filled cells


def read_table(path: Path, known: Collection[str], *, key: str) -> Table:
    """The `known` columns of a table. Its header is the first row that names `key` and another of them."""
    text = _text(path)
    by_heading = {_letters(name) + unit: name for name in known for unit in ("", "mm", "mm2", "sd", "years")}
    for delimiter in ",;\t|":
        rows = _rows(text, delimiter)
        for row, headings in _first_rows(rows):
            names = [by_heading.get(_letters(heading)) for heading in headings]
            found = [name for name in names if name]
            if key in found and len(found) > 1:
                _check_distinct(row, found)
                ignored = [text for text, name in zip(headings, names, strict=True) if text and not name]
                return Table(found, ignored, _records(rows, headings, names, delimiter))
    raise Refusal(
        ErrorCode.COHORT_INVALID,
        f"The table has no header row that names `{key}` and the other columns. "
        "It must be CSV text: save a workbook as CSV first.",
    )


def number(cells: dict[str, str], column: str, limit: float = 1e9) -> float:
    """A cell's number, with a decimal point or comma. Raises `ValueError` in words."""
    if column not in cells:
        raise ValueError(f"{column} is empty")
    text = normalize("NFKC", cells[column]).translate(_NUMBER_SIGNS)
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"{column} is {quoted(cells[column])}, which is not a plain number")
    if abs(value := float(text)) > limit:
        raise ValueError(f"{column} is {quoted(cells[column])}, outside -{limit:g} to {limit:g}")
    return value


def quoted(text: str) -> str:
    """A cell as it may be shown in a terminal."""
    return repr(text[:120])


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise Refusal(ErrorCode.COHORT_INVALID, f"The table cannot be read: {error.strerror}.") from None
    if len(data) > MAX_TABLE_BYTES:
        raise Refusal(ErrorCode.COHORT_TOO_LARGE, f"A table may hold at most {MAX_TABLE_BYTES >> 20} MB.")
    return str(charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "")


def _rows(text: str, delimiter: str) -> Rows:
    # The empty last line comes back as a row of its own, unless an open quote has swallowed it.
    lines = io.StringIO(text + "\n\n", newline=None)
    number, row = 0, list[str]()
    try:
        for number, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), start=1):
            yield number, [cell.strip() for cell in row]
    except csv.Error:
        raise _fault(number + 1, "a cell is too long. Perhaps a quote is left open") from None
    if row:
        raise _fault(number, "a quote is left open")


def _first_rows(rows: Rows) -> Rows:
    with suppress(Refusal):  # with the wrong delimiter, quotes need not pair up
        yield from islice(rows, _HEADER_WITHIN_ROWS)


def _records(
    rows: Rows, headings: list[str], names: list[str | None], delimiter: str
) -> Iterator[tuple[int, dict[str, str]]]:
    for number, row in rows:
        if row == headings or not any(row):
            continue
        if extra := row[len(headings) :]:
            split_decimal = delimiter == "," and _SPLIT_DECIMAL.search(",".join(row))
            if any(extra) or split_decimal:
                raise _fault(number, "it has more cells than the header. Put a decimal comma in quotes")
        if any("\n" in cell and cell.count(delimiter) >= len(headings) - 1 for cell in row):
            raise _fault(number, "a quote is left open")  # and a later one has closed it, rows and all
        pairs = zip(names, row, strict=False)
        yield number, {name: cell for name, cell in pairs if name and cell.lower() not in _NOTHING}


def _check_distinct(number: int, names: list[str]) -> None:
    if twice := [name for name in set(names) if names.count(name) > 1]:
        raise _fault(number, f"two columns are named {min(twice)}")


def _fault(number: int, cause: str) -> Refusal:
    return Refusal(ErrorCode.COHORT_INVALID, f"Row {number}: {cause}.")


def _letters(heading: str) -> str:
    return re.sub(r"[^a-z0-9]", "", heading.lower())
