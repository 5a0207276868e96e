"""How right the panoramic results are: prints the tables of panoramic.md, and draws the worst cases."""

import csv
from collections import Counter, defaultdict
from functools import cache
from itertools import filterfalse, repeat
from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks import populations
from benchmarks.panoramic_changes import HARMLESS, squeezed
from benchmarks.panoramic_results import MM_PER_PX, load, measure, share
from mandiscan import Refusal, analyse
from mandiscan.panoramic.locate import locate
from mandiscan.phantoms.panoramic import draw_panoramic
from mandiscan.reading.images import Radiograph
from mandiscan.reports.panoramic_overlay import CLOSE_UP_PX, draw_overlay
from training import images

CALIBRATED_SETS = ("abdi", "dc1000", "ufpel")
OTHER_SETS = ("adolescent", "low-resolution")
MISS_MM = 9.0  # the error of a side that was not measured


@cache
def as_it_is(path, method):
    scale = MM_PER_PX if path.parent.name in CALIBRATED_SETS else None
    return measure(load(path), mm_per_px=scale, method=method)


def width_at(result, side, point):
    """The distance between the margins at the border's point nearest to `point`."""
    found = result and getattr(result.sides, side)
    if not found:
        return None
    return found.widths_mm[np.linalg.norm(np.subtract(found.lower_margin, point), axis=1).argmin()]


def errors_in_words(errors, within):
    errors = np.array([MISS_MM if error is None else error for error in errors])
    return (
        f"median {np.median(np.abs(errors)):.2f} mm, "
        f"{np.mean(np.abs(errors) <= within):.0%} within {within} mm, "
        f"bias {errors[errors != MISS_MM].mean():+.2f} mm (n = {len(errors)})"
    )


def less(measured, truth):
    return None if measured is None else measured - truth


def covers(result, truth_mm):
    return bool(result) and result.mcw.interval_mm[0] <= truth_mm <= result.mcw.interval_mm[1]


def load_readings(data):
    """For each image, each read side's point and width in mm."""
    readings = defaultdict(dict)
    with (data / "panoramic/cortex-readings.csv").open() as table:
        for row in csv.DictReader(table):
            reading = (float(row["x"]), float(row["y"])), float(row["width_px"]) * MM_PER_PX
            readings[data / row["file"]][row["side"]] = reading
    return readings


def against_readings(readings, method):
    errors, distances, clustered, trimmed, covered = defaultdict(list), [], [], [], []
    for path, sides in readings.items():
        result = as_it_is(path, method)
        covered.append(covers(result, np.mean([width for _, width in sides.values()])))
        for side, (point, width_mm) in sides.items():
            errors[path.parent.name].append(less(width_at(result, side, point), width_mm))
            found = result and getattr(result.sides, side)
            distances.append(np.linalg.norm(np.subtract(found.site, point)) * MM_PER_PX if found else np.inf)
            clustered.append(found and found.mcw_mm - width_mm)
            tenth = found and len(found.widths_mm) // 10
            trimmed.append(found and np.sort(found.widths_mm)[tenth:-tenth].mean() - width_mm)
    yield "Width at the readings' points", errors_in_words([e for each in errors.values() for e in each], 0.5)
    for name, each in errors.items():
        yield f"- of which `{name}`", errors_in_words(each, 0.5)
    yield "A side's width by HAC, against the reading", errors_in_words(clustered, 0.5)
    yield "The same by 10% trimmed mean", errors_in_words(trimmed, 0.5)
    yield "`site` from the reading's point", f"median {np.median(distances):.1f} mm"
    yield "The interval covers the readings' mean", share(covered)
    results = {path: as_it_is(path, method) for path in readings}
    each = [covers(results[path], width) for path, sides in readings.items() for _, width in sides.values()]
    yield "- and each single reading", share(each)
    half_widths = [np.ptp(result.mcw.interval_mm) / 2 for result in results.values() if result]
    yield "- its half-width", f"median {np.median(half_widths):.2f} mm"


def under_changes(paths, method):
    shifts = defaultdict(list)
    for path in paths:
        if before := as_it_is(path, method):
            pixels = load(path)
            for name, (change, pixel_growth) in HARMLESS.items():
                after = measure(
                    change(pixels), mm_per_px=before.scale.mm_per_px * pixel_growth, method=method
                )
                shifts[name].append(after and after.mcw.mm - before.mcw.mm)
    yield "Shift under a harmless change", errors_in_words([s for each in shifts.values() for s in each], 0.2)
    for name, each in shifts.items():
        yield f"- {name}", errors_in_words(each, 0.2)


def when_squeezed(readings, method):
    errors, referred, covered = [], [], []
    for path, sides in readings.items():
        before = as_it_is(path, "edges")
        for target_mm in (1.5, 2.0, 2.5):
            pixels = load(path)
            for name, side in before.sides.measured().items() if before else ():
                width_mm = sides[name][1] if name in sides else side.mcw_mm
                pixels = squeezed(pixels, side.lower_margin, width_mm / MM_PER_PX, target_mm / width_mm)
            result = measure(pixels, mm_per_px=MM_PER_PX, method=method)
            errors += [less(width_at(result, name, point), target_mm) for name, (point, _) in sides.items()]
            referred.append(result and result.diagnosis.refer)
            covered.append(covers(result, target_mm))
    yield "Real cortices squeezed to 1.5, 2 and 2.5 mm", errors_in_words(errors, 0.5)
    yield "- referred", share(referred)
    yield "- the interval covers the truth", share(covered)


def on_phantoms(method):
    def run(widths_mm, options, **drawing):
        for seed, width_mm in enumerate(widths_mm):
            phantom = draw_panoramic(width_mm, seed=seed, **drawing)
            yield measure(phantom.pixels, method=method, **options), width_mm

    known = {"mm_per_px": 0.08}
    plain = list(run(np.linspace(1.5, 6, 46), known))
    errors = [result and result.mcw.mm - truth for result, truth in plain]
    worst = max(MISS_MM if error is None else abs(error) for error in errors)
    yield "Phantoms, 1.5 to 6 mm", f"{errors_in_words(errors, 0.15)}, worst {worst:.2f} mm"
    yield "- the interval covers the truth", share([covers(*each) for each in plain])
    hyoid = list(run(np.linspace(1.5, 5.5, 30), known, hyoid_over_cortex=True))
    sides = [
        side.mcw_mm - truth for result, truth in hyoid if result for side in result.sides.measured().values()
    ]
    yield (
        "Phantoms with the hyoid across the cortex",
        f"{errors_in_words(sides, 0.4)}; {60 - len(sides)} sides dropped",
    )
    eroded = [each for depth in (1, 2) for each in run(np.linspace(1.5, 4, 15), known, eroded_mm=depth)]
    yield (
        "Phantoms with an eroded margin",
        errors_in_words([r and r.mcw.mm - truth for r, truth in eroded], 0.4),
    )
    missed = [r for r, truth in eroded if r and abs(r.mcw.mm - truth) > 0.4 and not r.diagnosis.refer]
    yield "- off by more, and a negative", str(sum(r.diagnosis.label != "inconclusive" for r in missed))
    small = list(run(np.linspace(1.5, 5, 20), {}, size=0.9, toothless=True))
    yield "Small toothless phantoms with no scale: covered", share([covers(*each) for each in small])


def without_a_scale(paths, readings):
    results = {path: measure(load(path)) for path in paths if path.parent.name in CALIBRATED_SETS}
    for name in CALIBRATED_SETS:
        errors = [
            r.scale.mm_per_px / MM_PER_PX - 1 for path, r in results.items() if r and path.parent.name == name
        ]
        yield (
            f"Scale from anatomy on `{name}`",
            f"mean {np.mean(errors):+.0%}, from {min(errors):+.0%} to {max(errors):+.0%}",
        )
    truths = {path: np.mean([width for _, width in sides.values()]) for path, sides in readings.items()}
    yield (
        "- the interval covers the readings' mean",
        share([covers(results[path], mm) for path, mm in truths.items()]),
    )
    calibrated = {path: as_it_is(path, "edges") for path in results}
    yield (
        "- and the calibrated width",
        share([covers(results[path], r.mcw.mm) for path, r in calibrated.items() if r]),
    )


def refusals(data, paths):
    def gets_a_verdict(path):
        try:
            return analyse(path)
        except Refusal:
            return None

    results = [as_it_is(path, "edges") for path in paths]
    yield "Good panoramics refused", share([not result for result in results])
    yield (
        "- measured on both sides",
        share([result and len(result.sides.measured()) == 2 for result in results]),
    )
    labels = Counter(r.diagnosis.label for r in results if r and not r.scale.estimated)
    yield (
        "- verdicts where the scale is known",
        ", ".join(f"{count} `{label}`" for label, count in labels.most_common()),
    )
    others = [path for name in ("not-panoramic", "unmeasurable") for path in (data / name).iterdir()]
    yield "Verdicts on `not-panoramic` and `unmeasurable`", share([gets_a_verdict(path) for path in others])
    rng = np.random.default_rng(0)
    empty = [np.full((1400, 2900), grey, np.uint8) for grey in (0, 128, 255)]
    empty += [
        cv2.resize(rng.integers(0, 256, (n, 2 * n), np.uint8), (2900, 1400))
        for n in np.geomspace(4, 1400, 20, dtype=int)
    ]
    yield "Verdicts on noise and blanks", share([measure(pixels) for pixels in empty])
    cut = []
    for path, result in zip(paths, results, strict=True):
        if result:
            pixels = load(path)
            highest = min(y for side in result.sides.measured().values() for _, y in side.lower_margin)
            above = pixels[: int(highest - rng.uniform(0, 8) / result.scale.mm_per_px)]
            cut += [measure(above), measure(np.pad(above, ((0, len(pixels) - len(above)), (0, 0))))]
    yield "Verdicts on panoramics cut above the border, bare or padded", share(cut)


def locator_overlap(data):
    scores = []
    for path in filterfalse(images.is_trained_on, (data / "panoramic/abdi").iterdir()):
        pixels = load(path)
        truth = images.read_mask(path, pixels.shape) > 0
        outline = locate(pixels).jaw.outline.round().astype(np.int32)
        found = cv2.fillPoly(np.zeros(truth.shape, np.uint8), [outline], 1)
        scores.append(2 * (found & truth).sum() / (found.sum() + truth.sum()))
    yield (
        "Locator, Dice on held-out images",
        f"mean {np.mean(scores):.3f}, lowest {min(scores):.3f} (n = {len(scores)})",
    )


def draw_worst(readings, sheet):
    cases = []
    for path, sides in readings.items():
        if result := as_it_is(path, "edges"):
            for side, (point, width_mm) in sides.items():
                error = less(width_at(result, side, point), width_mm)
                cases.append((MISS_MM if error is None else abs(error), path, side, width_mm))
    tiles = []
    rows, columns = CLOSE_UP_PX
    for _, path, side, width_mm in sorted(cases, reverse=True)[:8]:
        overlay = draw_overlay(Radiograph(load(path)), as_it_is(path, "edges"))
        close_ups = cv2.imdecode(np.frombuffer(overlay, np.uint8), cv2.IMREAD_COLOR)[-rows - 44 : -44]
        tile = (close_ups[:, :columns] if side == "right" else close_ups[:, -columns:]).copy()
        words = f"{path.parent.name}/{path.name}: read as {width_mm:.2f} mm"
        tiles.append(cv2.putText(tile, words, (14, rows - 12), 0, 0.7, (255, 255, 255), 1, cv2.LINE_AA))
    cv2.imwrite(
        str(sheet), np.vstack([np.hstack(tiles[index : index + 2]) for index in range(0, len(tiles), 2)])
    )


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--sheet", type=click.Path(path_type=Path), default="worst-cases.png", show_default=True)
@click.option("--paper/--no-paper", default=True, help="Whether to measure by the paper's segmentation too.")
def main(data, sheet, paper):
    cv2.setNumThreads(1)
    paths = [
        path
        for name in CALIBRATED_SETS + OTHER_SETS
        for path in sorted((data / "panoramic" / name).iterdir())
    ]
    readings = load_readings(data)

    def checks(method):
        yield from against_readings(readings, method)
        yield from under_changes(paths, method)
        yield from when_squeezed(readings, method)
        yield from on_phantoms(method)

    print("| Check | `edges` (default) | `paper` |\n|---|---|---|")
    for (check, edges), (_, by_paper) in zip(checks("edges"), checks("paper") if paper else repeat(("", ""))):  # noqa: B905
        print(f"| {check} | {edges} | {by_paper} |", flush=True)
    for rows in (without_a_scale(paths, readings), refusals(data, paths), locator_overlap(data)):
        for check, figure in rows:
            print(f"| {check} | {figure} | |", flush=True)
    populations.print_tables(
        {name: list(populations.cases(data, name)) for name in populations.SCALES_MM_PER_PX}
    )
    draw_worst(readings, sheet)


if __name__ == "__main__":
    main()
