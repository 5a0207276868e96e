"""Users' text in a CSV file."""

import re
from collections.abc import Mapping


def inert(text: str) -> str:
    """Text that no spreadsheet runs as a formula, even one that splits the line at semicolons or tabs."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@\uff1d\uff0b\uff0d\uff20])", r"\1'", text)


def inert_row(cells: Mapping[str, object]) -> dict[str, object]:
    return {name: inert(cell) if isinstance(cell, str) else cell for name, cell in cells.items()}
