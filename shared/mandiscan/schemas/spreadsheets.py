"""Users' text in a CSV file."""

import re


def inert(text: str) -> str:
    """Text that no spreadsheet runs as a formula, even one that splits the line at semicolons or tabs."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@\uff1d\uff0b\uff0d\uff20])", r"\1'", text)
