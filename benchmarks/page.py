"""How fast the clinic page shows a scan, and steps through its cross-sections, in Chromium.

python -m benchmarks.page [SCAN]
"""

import statistics
import tempfile
from pathlib import Path

import click

from mandiscan.phantoms.cbct import write_sample
from tests.support.browser import DESKTOP, chromium
from tests.support.service import running_service

ROUNDS = 5
# Until the picture has been decoded and a frame has been drawn with it.
CLICK_TO_PICTURE = """async (id) => {
  const frame = () => new Promise(requestAnimationFrame);
  const start = performance.now();
  document.querySelector(`a[href$="${id}"]`).click();
  const times = [];
  for (const selector of [".stage image", ".section image"]) {
    while (!document.querySelector(selector)) await frame();
    await document.querySelector(selector).decode();
    await frame();
    times.push(performance.now() - start);
  }
  return times;
}"""
# One step in each frame that the browser draws, which is at most 60 a second.
STEPS_A_SECOND = """async () => {
  const slider = document.querySelector("input[aria-label=Section]");
  const start = performance.now();
  for (let column = 0; column <= slider.max; column++) {
    slider.value = column;
    slider.dispatchEvent(new Event("input"));
    await new Promise(requestAnimationFrame);
  }
  return (1000 * slider.max) / (performance.now() - start);
}"""


def opening_ms(page, id):
    page.goto("/#")
    page.wait_for_selector(f"a[href$='{id}']")
    return page.evaluate(CLICK_TO_PICTURE, id)


@click.command()
@click.argument("scan", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(scan):
    """SCAN is one file. By default it is the sample."""
    with (
        tempfile.TemporaryDirectory() as folder,
        running_service(Path(folder)) as service,
        chromium() as browser,
    ):
        if scan is None:
            write_sample(scan := Path(folder, "sample.zip"))
        clinic = service.new_clinic()
        ids = [clinic.analyse(scan.read_bytes())["id"] for _ in range(ROUNDS)]
        page = browser.new_page(base_url=clinic.url, viewport=DESKTOP)
        page.goto(f"/#key={clinic.key()}")
        for title in ("first time", "again"):
            axial, section = map(statistics.median, zip(*(opening_ms(page, id) for id in ids), strict=True))
            click.echo(f"Click on a row, {title}: axial slice {axial:.0f} ms, section {section:.0f} ms")
        click.echo(f"Sections a second: {page.evaluate(STEPS_A_SECOND):.0f}")


if __name__ == "__main__":
    main()
