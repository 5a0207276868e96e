"""The system's Chromium, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.outside import program

# Without these, Chromium calls its maker's servers at every start.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
]
DESKTOP, TABLET = {"width": 1440, "height": 900}, {"width": 768, "height": 1024}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=OFFLINE)
        try:
            yield browser
        finally:
            browser.close()


def choose(page, *paths, **named):
    """Pick files on the clinic page: paths, or contents by file name."""
    contents = [{"name": name, "mimeType": "", "buffer": data} for name, data in named.items()]
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose files").click()
    chooser.value.set_files(list(paths) or contents)


def drop(page, *paths):
    """Drop files or folders on the page, as the desktop does."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 200, "data": data})


def shown_analysis(page, clinic):
    """What the API says of the analysis whose pictures the page shows."""
    page.wait_for_selector(".stage")
    return clinic.ended(page.url.rpartition("=")[2])


def open_analysis(page, analysis):
    page.goto(f"/#analysis={analysis['id']}")
    page.wait_for_selector(".stage")


def view_box(page):
    """The part of the picture that is on the screen: x, y, width and height."""
    return [float(number) for number in page.locator(".stage > .marks").get_attribute("viewBox").split()]
