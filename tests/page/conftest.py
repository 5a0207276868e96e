import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, chromium
from tests.support.service import PATIENCE_S

expect.set_options(timeout=PATIENCE_S * 500)


# Not for the session: while Playwright runs, its event loop is in the way of other tests' own.
@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def complaints():
    """The console's errors and warnings. A test that provokes one takes it out."""
    heard = []
    yield heard
    assert heard == []


@pytest.fixture
def screen():
    """Unless a test is marked `on_both_screens`."""
    return DESKTOP


@pytest.fixture
def visitor(browser, clinic, complaints, screen):
    """A tab that has not signed in."""
    device = {"viewport": screen, "has_touch": screen == PHONE, "is_mobile": screen == PHONE}
    with browser.new_context(base_url=clinic.url, locale="en-GB", **device) as context:
        context.set_default_timeout(PATIENCE_S * 500)
        context.on("console", lambda said: said.type in ("error", "warning") and complaints.append(said.text))
        context.on("weberror", lambda raised: complaints.append(raised.error.stack))
        context.on("request", lambda request: clinic.url in request.url or complaints.append(request.url))
        yield context.new_page()


@pytest.fixture
def page(visitor, clinic):
    """The list of studies, for the clinic's administrator."""
    visitor.goto(f"/#key={clinic.key()}")
    expect(visitor.get_by_role("heading", name="Studies")).to_be_visible()
    return visitor
