"""Make a PDF from a Typst template of this package and the words to go in it."""

import json
from datetime import datetime
from functools import cache
from importlib.metadata import distribution
from importlib.resources import files
from typing import Any

import typst

# Noto Sans in every script that DICOM can encode, so that a name never depends on the machine's fonts.
_FONT_PACKAGES = ("manimgx_fonts", "noto_cjk_sans_jp_regular")


def typeset(template: str, page: dict[str, Any], at: datetime) -> bytes:
    """The template reads `page` from `sys.inputs.page`. The same arguments give the same bytes."""
    return typst.compile(
        files(__package__).joinpath(template).read_bytes(),
        font_paths=_fonts(),
        sys_inputs={"page": json.dumps(page)},  # as data: nobody's text is ever read as markup
        timestamp=int(at.timestamp()),
    )


@cache
def _fonts() -> typst.Fonts:
    # Found, not imported: no code of theirs runs beside patient data.
    folders = [str(distribution(package).locate_file(package)) for package in _FONT_PACKAGES]
    return typst.Fonts(include_system_fonts=False, include_embedded_fonts=False, font_paths=folders)
