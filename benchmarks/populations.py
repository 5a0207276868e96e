"""Who gets which verdict, on the images of each set that no network learnt from."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.panoramic_results import MM_PER_PX, load, measure, share
from mandiscan.schemas.results.panoramic import PanoramicResult
from training import images

# All are assumed. That of `asuncion` is unknown, and is the one that makes its training adults average.
SCALES_MM_PER_PX = {"tufts": 0.144, "asuncion": 0.104, "abdi": MM_PER_PX, "dc1000": MM_PER_PX}
NEGATIVES = ("intermediate", "no_thinning")


@dataclass(frozen=True)
class Case:
    """The results are for a patient of unknown age, and None if the image was refused."""

    path: Path
    known: PanoramicResult | None
    estimated: PanoramicResult | None
    child: bool
    teeth: int | None
    grade: int | None  # of the worse side, if both readers gave the same


def cases(data, name):
    folder = data / "panoramic"
    with (folder / "tufts-teeth.csv").open() as table:
        counts = {folder / row["file"]: row for row in csv.DictReader(table)}
    grades = images.erosion_grades(folder)
    for path in sorted((folder / name).iterdir()):
        if not images.is_trained_on(path):
            pixels, count = load(path), counts.get(path)
            worse = set(map(max, zip(*grades.get(path, {}).values(), strict=True)))
            yield Case(
                path,
                measure(pixels, mm_per_px=SCALES_MM_PER_PX[name]),
                measure(pixels),
                child=count["primary_teeth"] != "0" if count else images.dentition(path) == "mixed",
                teeth=int(count["permanent_teeth"]) if count else None,
                grade=worse.pop() if len(worse) == 1 else None,
            )


def label(result):
    return result and result.diagnosis.label


def who_is_screened(cases):
    adults, children = ([case for case in cases if case.child == child] for child in (False, True))
    counted = [case for case in adults if case.teeth is not None]
    yield "Adults refused", share([not case.known for case in adults])
    yield "- with under 10 teeth", share([not case.known for case in counted if case.teeth < 10])
    yield "Adults taken for a child", share([case.known and case.known.mixed_dentition for case in adults])
    yield (
        "Adults with 20 or more teeth refused, or taken for a child",
        share([label(case.known) in (None, "not_applicable") for case in counted if case.teeth >= 20]),
    )
    yield "Children `not_applicable`", share([label(case.known) == "not_applicable" for case in children])
    yield (
        "Children referred, with a scale",
        share([case.known and case.known.diagnosis.refer for case in children]),
    )


def with_and_without_a_scale(cases):
    pairs = [(c.known, c.estimated) for c in cases if c.known and c.estimated and not c.child]
    yield "Adults referred, with a scale", share([known.diagnosis.refer for known, _ in pairs])
    yield "Adults `inconclusive`, with a scale", share([label(known) == "inconclusive" for known, _ in pairs])
    yield "- with none", share([label(estimated) == "inconclusive" for _, estimated in pairs])
    yield (
        "Referrals that survive the lack of a scale",
        share([estimated.diagnosis.refer for known, estimated in pairs if known.diagnosis.refer]),
    )
    yield (
        "Verdicts with no scale that contradict the one with it",
        share([any(a.diagnosis.refer and label(b) in NEGATIVES for a, b in (p, p[::-1])) for p in pairs]),
    )
    errors = [estimated.scale.mm_per_px / known.scale.mm_per_px - 1 for known, estimated in pairs]
    yield "Error of the scale from anatomy", f"mean {np.mean(errors):+.1%}, SD {np.std(errors):.1%}"
    yield (
        "- its interval covers the assumed scale",
        share([np.digitize(a.scale.mm_per_px, b.scale.interval_mm_per_px) == 1 for a, b in pairs]),
    )
    yield (
        "- the width's interval covers the calibrated width",
        share([np.digitize(known.mcw.mm, estimated.mcw.interval_mm) == 1 for known, estimated in pairs]),
    )


def erosion(cases):
    read = [case for case in cases if case.grade]
    graded = [case for case in read if case.known and case.known.mci]
    eroded = [case.grade > 1 for case in graded]
    yield "Jaws that the readers agree on, and that get a grade", share([case in graded for case in read])
    yield "AUC, C1 against C2 and C3", f"{roc_auc_score(eroded, [c.known.mci.score for c in graded]):.2f}"
    yield "- of width alone", f"{roc_auc_score(eroded, [-c.known.mcw.mm for c in graded]):.2f}"
    yield "The same grade as the readers", share([c.known.mci.grade == f"C{c.grade}" for c in graded])
    severe = [case for case in read if case.grade == 3]
    yield "C3 referred, with a scale", share([label(case.known) == "low_bmd_suspected" for case in severe])
    yield "- with none", share([label(case.estimated) == "low_bmd_suspected" for case in severe])
    for grade in (1, 2, 3):
        yield f"C{grade} called C3", share([c.known.mci.grade == "C3" for c in graded if c.grade == grade])
    yield (
        "Adults with `eroded` set on a side",
        share(
            [
                any(s.eroded for s in c.known.sides.measured().values())
                for c in cases
                if c.known and not c.child
            ]
        ),
    )


def print_tables(sets):
    """`sets` has the cases of each set, by its name."""
    for table in (who_is_screened, with_and_without_a_scale, erosion):
        print(f"\n| Check | {' | '.join(f'`{name}`' for name in sets)} |\n{'|---' * (len(sets) + 1)}|")
        for row in zip(*map(table, sets.values()), strict=True):
            print(f"| {row[0][0]} | {' | '.join(figure for _, figure in row)} |", flush=True)
