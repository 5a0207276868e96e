"""The system's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

import pytest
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
PHONE = {"width": 390, "height": 844}
on_both_screens = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])


@contextmanager
def chromium():
    # The same engine, without the cost of a hidden window for each tab.
    executable = shutil.which("chromium-headless-shell") or program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=OFFLINE)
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


def press(page, name):
    """Click the button of this very name, in the dialog if one is open."""
    page.locator("dialog:last-of-type, main:not(:has(~ dialog))").get_by_role(
        "button", name=name, exact=True
    ).click()


def download(page, name):
    with page.expect_download() as started:
        press(page, name)
    return started.value.path().read_bytes()


def drag(page, mark, right_px, down_px):
    """Drag a mark on the picture, with a finger on a phone."""
    box = mark.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    if page.viewport_size != PHONE:
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + right_px, y + down_px)
        page.mouse.up()
        return
    session = page.context.new_cdp_session(page)
    for step, points in (("Start", [(x, y)]), ("Move", [(x + right_px, y + down_px)]), ("End", [])):
        touches = [{"x": x, "y": y} for x, y in points]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{step}", "touchPoints": touches})


def second_tab(page, clinic):
    tab = page.context.new_page()
    tab.goto(f"{page.url}{'&' if '#' in page.url else '#'}key={clinic.key()}")
    return tab


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
