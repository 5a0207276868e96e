"""The pages of the manual, and their code blocks.

Every ``sh`` and ``python`` block is run, unless a comment on the line above its fence says why not:
``<!-- tested by tests/... -->``, ``<!-- needs Docker -->`` or ``<!-- not run: REASON -->``.
"""

import re
import textwrap
from dataclasses import dataclass

from tests.support.outside import REPOSITORY

DOCS = REPOSITORY / "docs"
PAGES = sorted([REPOSITORY / "README.md", *DOCS.rglob("*.md"), *REPOSITORY.glob("benchmarks/*.md")])
FENCE = re.compile(
    r"^(?: *<!-- *([^\n]*?) *-->\n\n?)? *```(\w*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL
)


@dataclass(frozen=True)
class Block:
    mark: str
    language: str
    code: str

    @property
    def runs(self):
        return self.language in ("sh", "python") and not self.mark


def name_of(page):
    return str(page.relative_to(REPOSITORY))


def blocks(page):
    found = FENCE.findall(page.read_text(encoding="utf-8"))
    return [Block(mark, language, textwrap.dedent(code)) for mark, language, code in found]
