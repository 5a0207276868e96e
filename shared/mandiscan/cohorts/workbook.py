"""The cells of an Excel workbook, as the text that a CSV file of it would hold."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from typing import Any

from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

_UNREADABLE = "The workbook cannot be read. Save it as .xlsx with no password, or as CSV."
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # the second: .xls, or an encrypted .xlsx


def is_workbook(data: bytes) -> bool:
    return data.startswith(_SIGNATURES)


def read_sheets(data: bytes, max_bytes: int) -> dict[str, list[tuple[int, list[str]]]]:
    """Each visible sheet's filled rows, with their numbers. A formula gives its last result."""
    import openpyxl  # a fifth of a second, which CSV need not pay

    too_large = Refusal(ErrorCode.COHORT_TOO_LARGE, f"A workbook may unpack to at most {max_bytes >> 20} MB.")
    cells = 0

    def filled_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
        nonlocal cells
        sheet.reset_dimensions()  # some programs state them wrongly, which would cut the table short
        for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
            if (cells := cells + len(row) + 1) > max_bytes:  # empty cells cost time, though no bytes
                raise too_large
            if row.count(None) < len(row):
                yield number, [_text(cell) for cell in row]

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise too_large
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        with closing(book):
            return {s.title: list(filled_rows(s)) for s in book.worksheets if s.sheet_state == "visible"}
    except Refusal:
        raise
    except Exception:  # openpyxl raises whatever its XML and ZIP readers do
        raise Refusal(ErrorCode.COHORT_INVALID, _UNREADABLE) from None


def _text(cell: object) -> str:
    if isinstance(cell, datetime):
        return cell.date().isoformat()
    if isinstance(cell, float):
        return f"{cell:.15g}"  # as Excel shows it: a formula's -2.4999999999999996 is -2.5
    return "" if cell is None else str(cell).strip()
