"""The manual's links lead somewhere, and every page can be found."""

import re

import pytest

from tests.support.manual import FENCE, PAGES, name_of
from tests.support.outside import REPOSITORY


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def links(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, REPOSITORY / "CHANGELOG.md"], ids=name_of)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        (target, anchor)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_links_to_every_page():
    readme = REPOSITORY / "README.md"
    assert set(PAGES) - {target for target, _ in links(readme)} == {readme}
