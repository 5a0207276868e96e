"""From a click or a key to the radiograph on the screen, in Chromium, as the stored cases grow.

Then the same for a scan, and how fast its cross-sections can be stepped through.

python -m benchmarks.page RADIOGRAPH [CASES...]
"""

import statistics
import tempfile
from pathlib import Path

import click
import psutil

from benchmarks.outcomes import store_cases
from mandiscan.phantoms.cbct import Lesion, draw_jaw
from tests.support.browser import DESKTOP, chromium
from tests.support.service import running_service
from tests.support.volume_files import nifti_gz

STUDIES = 7  # for each way of opening one
READING_MS = 1000  # that a reviewer spends on a result, at the least

# Resolves with the time from the next click or key to the frame after the radiograph has been decoded.
STOPWATCH = """() => {
  window.elapsed = new Promise((resolve, reject) => {
    let start;
    for (const name of ["pointerdown", "keydown"])
      addEventListener(name, ({ timeStamp }) => (start = timeStamp), { capture: true, once: true });
    const before = document.querySelector(".stage image");
    new MutationObserver(async (_, observer) => {
      const image = document.querySelector(".stage image");
      if (!image || image === before) return;
      observer.disconnect();
      await image.decode();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
    }).observe(document.body, { childList: true, subtree: true });
    setTimeout(() => reject(new Error("No radiograph was shown.")), 30000);
  });
}"""

# Presses an arrow key on the cross-section, each time after the last step has been drawn.
STEPS_A_SECOND = """async (section) => {
  const start = performance.now(), seen = new Set();
  for (let step = 0; step < 80; step++) {
    const key = step < 40 ? "ArrowRight" : "ArrowLeft";
    section.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    seen.add(section.querySelector(".pixels > svg").getAttribute("viewBox"));
  }
  if (seen.size < 40) throw new Error("The section did not move.");
  return 80000 / (performance.now() - start);
}"""


def cpu_ms():
    """Of the browser and the whole service."""
    return 1000 * sum(sum(part.cpu_times()[:2]) for part in psutil.Process().children(recursive=True))


def timed(page, action):
    page.wait_for_timeout(READING_MS)
    page.evaluate(STOPWATCH)
    before = cpu_ms()
    action()
    return page.evaluate("window.elapsed"), cpu_ms() - before


def by_click(page, row):
    page.goto("/#worklist")
    return timed(page, page.locator(".stages ~ .listing tbody tr").nth(row).click)


def show(way, openings):
    wall, cpu = map(statistics.median, zip(*openings, strict=True))
    print(f"  {way}: {wall:.0f} ms (CPU {cpu:.0f} ms)", flush=True)


def time_scans(page, clinic):
    scan = nifti_gz(draw_jaw(voxel_mm=0.4, lesions=[Lesion("sclerotic", -25, 10)]).volume)
    for _ in range(2 * STUDIES + 1):
        clinic.analyse(scan)
    section, openings, rates = page.get_by_role("group", name="Cross-section"), [], []
    for row in range(2 * STUDIES, 0, -2):
        openings.append(by_click(page, row))
        section.wait_for()
        rates.append(section.evaluate(STEPS_A_SECOND))
    print("A scan")
    show("click, first opening, to the axial slice", openings)
    print(f"  cross-sections: {statistics.median(rates):.0f} a second")


@click.command(help=__doc__)
@click.argument("radiograph", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("sizes", nargs=-1, type=int)
def main(radiograph, sizes):
    with (
        tempfile.TemporaryDirectory() as folder,
        running_service(Path(folder), WORKERS=1) as service,
        chromium() as browser,
    ):
        clinic, stored = service.new_clinic(), 0
        page = browser.new_page(base_url=clinic.url, viewport=DESKTOP)
        page.goto(f"/#key={clinic.key()}")
        for size in sizes or (1000, 10_000):
            store_cases(clinic, range(stored, stored := size))
            for _ in range(3 * STUDIES + 1):
                clinic.analyse(radiograph.read_bytes(), age=30)  # too young to be inconclusive
            # Every second row, from the bottom up, since the page asks for the next one's picture early.
            rows = range(2 * STUDIES, 0, -2)
            times = {
                "click, first opening": [by_click(page, row) for row in rows],
                "click, opened before": [by_click(page, row) for row in rows],
            }
            by_click(page, 2 * STUDIES)
            times["next by keyboard"] = [timed(page, lambda: page.keyboard.press("j")) for _ in rows]
            print(f"{size:,} cases")
            for way, openings in times.items():
                show(way, openings)
        time_scans(page, clinic)


if __name__ == "__main__":
    main()
