"""A table of DXA results, as a clinic or a DXA machine writes it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from itertools import islice
from typing import Literal

from mandiscan.cohorts.classes import lowest_t_score
from mandiscan.cohorts.headings import T_COLUMNS
from mandiscan.cohorts.table import faulty_rows, quoted, read_table
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.follow_up import check_dxa_date

MAX_TABLE_BYTES = 20 * 2**20
MAX_ROWS = 10_000
DateOrder = Literal["dmy", "mdy"]

_DATE_COLUMNS = ("dxa_date", "birth_date")
_KNOWN = ("patient_id", "issuer", "case_id", *_DATE_COLUMNS, *T_COLUMNS)
_TIME = re.compile(r"[ T]\d{1,2}:\d\d.*")
_PLAIN_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_ORDERED_DATES: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
}


@dataclass(frozen=True)
class DxaRow:
    row: int
    patient_id: str | None
    issuer: str | None
    case_id: str | None
    t_score: float | None
    dxa_date: date | None
    birth_date: date | None


def read_dxa_table(data: bytes, date_order: DateOrder | None) -> tuple[dict[str, str], list[DxaRow]]:
    """The columns that were read, with their headings, and the rows. Raises `Refusal` for any faulty cell."""
    # No guessing: a row's number under "ID" would give its T-score to another patient.
    table = read_table(data, _KNOWN, key="patient_id", guess=False, max_bytes=MAX_TABLE_BYTES)
    if not (sites := [name for name in T_COLUMNS if name in table.columns]):
        raise Refusal(ErrorCode.COHORT_INVALID, "The table needs a column named t_score.")
    rows = list(islice(table.rows, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise Refusal(ErrorCode.COHORT_TOO_LARGE, f"A table may have {MAX_ROWS:,} rows. Send it in parts.")
    dates = {cells[name] for _, cells in rows for name in _DATE_COLUMNS if name in cells}
    readings = {text: {order: _date(text, order) for order in _ORDERED_DATES} for text in dates}
    # One date such as 25/03/2026 settles the order for the whole table.
    misfits = {order: sum(not each[order] for each in readings.values()) for order in _ORDERED_DATES}
    orders = [date_order] if date_order else [o for o in misfits if misfits[o] == min(misfits.values())]

    def day_in(cells: dict[str, str], column: str) -> date | None:
        if column not in cells:
            return None
        days = {readings[cells[column]][order] for order in orders}
        if days == {None}:
            raise ValueError(f"{column} is {quoted(cells[column])}. Write a date as 2026-03-25")
        if len(days) > 1:
            raise ValueError(f"{column} is {quoted(cells[column])}. Give date_order: dmy, or mdy")
        return days.pop()

    found, faults = [], []
    for row, cells in rows:
        try:
            t_score = lowest_t_score(cells, sites) if cells.keys() & sites else None
            day = day_in(cells, "dxa_date") if t_score is not None else None  # or else it may be a booking
            names = cells.get("patient_id"), cells.get("issuer"), cells.get("case_id")
            found.append(
                DxaRow(row, *names, t_score, day and check_dxa_date(day), day_in(cells, "birth_date"))
            )
        except ValueError as error:
            faults.append(f"Row {row}: {error}.")
    if faults:
        raise faulty_rows(faults)
    return table.columns, found


def _date(text: str, order: DateOrder) -> date | None:
    text = _TIME.sub("", text)
    with suppress(ValueError):
        return date.fromisoformat(text)
    words = " ".join(re.findall(r"\w+", text))
    # Nobody writes the month first with full stops.
    for pattern in (*_ORDERED_DATES["dmy" if "." in text else order], *_PLAIN_DATES):
        with suppress(ValueError):
            return datetime.strptime(words, pattern).date()
    return None
