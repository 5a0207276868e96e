"""Reads a table, CSV or Excel, as people and spreadsheets save it. It needs no imaging library."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import charset_normalizer

from mandiscan.cohorts.headings import columns_named
from mandiscan.cohorts.workbook import is_workbook, read_sheets
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.follow_up import NUMBER_SIGNS

MAX_TABLE_BYTES = 100 * 2**20  # about a million lines of CBCT features
ROWS_SHOWN = 10  # in a message
_HEADER_WITHIN_ROWS = 50
_NOTHING = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "#n/a", "na", "nan", "null", "none"}
_NOTHING |= {"?", "--", "n.a.", "nd", "n.d.", "missing", "unknown", "pending", "not done"}
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_SUMMARY_ROW = re.compile(r"(?i)((grand )?totals?|sum|mean|average|median|min|max|count):?")
_SPLIT_DECIMAL = re.compile(r"(^|,) *-?[0-9]+,[0-9]+ *(,|$)")

Rows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    columns: dict[str, str]  # those that were asked for and found, each with its heading
    ignored: list[str]  # the other headings
    rows: Iterator[tuple[int, dict[str, str]]]  # the number that a spreadsheet shows, and the filled cells


def read_table(
    source: Path | bytes,
    known: Collection[str],
    *,
    key: str,
    guess: bool = True,
    max_bytes: int = MAX_TABLE_BYTES,
) -> Table:
    """The `known` columns of a table. Its header is the first row that names `key` and another of them.

    With `guess`, a vague heading such as "ID" stands in for a column that is missing.
    """
    data = _content(source, max_bytes) if isinstance(source, Path) else source
    if len(data) > max_bytes:
        raise Refusal(ErrorCode.COHORT_TOO_LARGE, f"A table may hold at most {max_bytes >> 20} MB.")

    def headed(rows: Rows, delimiter: str | None) -> Table | None:
        for row, headings in _first_rows(rows):
            names = columns_named(headings, known, guess=guess)
            found = {name: text for text, name in zip(headings, names, strict=True) if name}
            if key in found and len(found) > 1:
                _check_distinct(row, headings, names)
                ignored = [text for text, name in zip(headings, names, strict=True) if text and not name]
                return Table(found, ignored, _records(rows, headings, names, key, delimiter))
        return None

    if is_workbook(data):
        sheets = read_sheets(data, max_bytes)
        tables = {title: table for title, rows in sheets.items() if (table := headed(iter(rows), None))}
        if len(tables) > 1:
            detail = f"Several sheets hold a table: {', '.join(map(quoted, tables))}. Keep one, or join them."
            raise Refusal(ErrorCode.COHORT_INVALID, detail)
        table = next(iter(tables.values()), None)
    else:
        text = _text(data)
        table = next(filter(None, (headed(_rows(text, each), each) for each in ",;\t|")), None)
    if table is None:
        raise Refusal(
            ErrorCode.COHORT_INVALID,
            f"The table has no header row that names `{key}` and the other columns. "
            "It must be CSV text or an .xlsx workbook.",
        )
    return table


def number(cells: dict[str, str], column: str, limit: float = 1e9) -> float:
    """A cell's number, with a decimal point or comma. Raises `ValueError` in words."""
    if column not in cells:
        raise ValueError(f"{column} is empty")
    text = normalize("NFKC", cells[column]).translate(NUMBER_SIGNS)
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"{column} is {quoted(cells[column])}, which is not a plain number")
    if abs(value := float(text)) > limit:
        raise ValueError(f"{column} is {quoted(cells[column])}, outside -{limit:g} to {limit:g}")
    return value


def is_no_id(text: str) -> bool:
    """Whether a table's reader would take this for an empty cell or a row of totals."""
    return text.lower() in _NOTHING or bool(_SUMMARY_ROW.fullmatch(text))


def loose_id(text: str) -> str:
    """An identifier without what typing and spreadsheets change: case, spaces and leading zeros."""
    return "".join(normalize("NFKC", text).casefold().split()).lstrip("'0")


def quoted(text: str) -> str:
    """A cell as it may be shown in a terminal."""
    return repr(text[:120])


def some_rows(rows: Sequence[int]) -> str:
    more = len(rows) - ROWS_SHOWN
    numbers = ", ".join(map(str, rows[:ROWS_SHOWN])) + (f" and {more} more" if more > 0 else "")
    return f"row {numbers}" if len(rows) == 1 else f"rows {numbers}"


def faulty_rows(faults: Sequence[str]) -> Refusal:
    more = len(faults) - ROWS_SHOWN
    return Refusal(
        ErrorCode.COHORT_INVALID, "\n".join([*faults[:ROWS_SHOWN], *[f"And {more} more."] * (more > 0)])
    )


def _content(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(max_bytes + 1)
    except OSError as error:
        raise Refusal(ErrorCode.COHORT_INVALID, f"The table cannot be read: {error.strerror}.") from None


def _text(data: bytes) -> str:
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
    rows: Rows, headings: list[str], names: list[str | None], key: str, delimiter: str | None
) -> Iterator[tuple[int, dict[str, str]]]:
    for number, row in rows:
        if row == headings or not any(row):
            continue
        if delimiter and (extra := row[len(headings) :]):
            split_decimal = delimiter == "," and _SPLIT_DECIMAL.search(",".join(row))
            if any(extra) or split_decimal:
                raise _fault(number, "it has more cells than the header. Put a decimal comma in quotes")
        if delimiter and any("\n" in cell and cell.count(delimiter) >= len(headings) - 1 for cell in row):
            raise _fault(number, "a quote is left open")  # and a later one has closed it, rows and all
        pairs = zip(names, row, strict=False)
        cells = {name: cell for name, cell in pairs if name and cell.lower() not in _NOTHING}
        if not _SUMMARY_ROW.fullmatch(cells.get(key, "")):
            yield number, cells


def _check_distinct(number: int, headings: list[str], names: list[str | None]) -> None:
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        first, second, *_ = (text for text, name in zip(headings, names, strict=True) if name == twice[0])
        raise _fault(number, f"two columns are named {twice[0]}: {quoted(first)} and {quoted(second)}")


def _fault(number: int, cause: str) -> Refusal:
    return Refusal(ErrorCode.COHORT_INVALID, f"Row {number}: {cause}.")
