"""Trains the shipped CBCT classifier on the lines of real jaws: `python -m training.cbct.svm DATA`.

The network learnt from drawn jaws. The SVM learns how far to trust it on real bone, from the nine public
scans as they are, tilted, degraded, and with lesions inserted.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np

from benchmarks.cbct_lesions import SIZES_MM, Inserted, insert
from benchmarks.cbct_scans import REAL_LESIONS, SCANS, TOO_COARSE, Scan, harsher_copies, load_scan, tilted
from mandiscan.cbct.block import Array, transform
from mandiscan.cbct.candidates import find_candidates
from mandiscan.cbct.features.table import tabulate
from mandiscan.cbct.mandible.locate import locate_jaw
from mandiscan.classifiers.card import Card
from mandiscan.classifiers.catalogue import DEFAULTS, SHIPPED_FOLDER
from mandiscan.classifiers.model import Model
from mandiscan.cohorts.fitting import fit_svm
from mandiscan.reading.images import Volume
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.features import FEATURES_VERSION

# Without the line's place: from so few jaws, the SVM would learn where each has its quirks.
FEATURES = (
    "mean",
    "over_other_side",
    "sclerotic_size_mm",
    "sclerotic_certainty",
    "lytic_size_mm",
    "lytic_certainty",
    "socket_density",
)
C, GAMMA, THRESHOLD = 10.0, 0.03, 0.5  # chosen with each scan left out in turn
COPIES, TILTS = 10, 2  # of each scan
LINES = 6  # drawn from each candidate, so that a small lesion weighs as much as a large one
PLAIN_LINES = 8  # drawn from the rest of each copy
SEED = 1000  # the benchmark's lesions have other seeds


@dataclass(frozen=True)
class Lines:
    scan: str
    features: Array
    positive: Array


def labelled_lines(name: str, volume: Volume, lesions: Sequence[Inserted], rng: np.random.Generator) -> Lines:
    """Lines of the candidates that are lesions; and as healthy, those of the others and of plain bone."""
    body = locate_jaw(volume).body
    candidates = find_candidates(body)
    table = tabulate(body, candidates)
    near = [
        np.linalg.norm(table.points_mm - each.centre_mm, axis=1) < each.size_mm / 2 + 4 for each in lesions
    ]
    healthy = ~np.any([np.zeros(len(table.features), bool), *near], axis=0)
    rows, positive = list(rng.choice(np.nonzero(healthy)[0], PLAIN_LINES)), [False] * PLAIN_LINES
    for candidate in candidates:
        own = candidate.lines[table.listed]
        is_lesion = any(
            each.kind != "real" and each.type == candidate.type and lines[own].mean() > 0.7
            for each, lines in zip(lesions, near, strict=True)
        )
        if is_lesion or healthy[own].all():
            rows += list(rng.choice(np.nonzero(own)[0], LINES))
            positive += [is_lesion] * LINES
    return Lines(name, table.columns(FEATURES)[rows], np.array(positive))


def lines_of(scan: Scan) -> Iterator[Lines]:
    rng = np.random.default_rng(SEED)
    # A scan's own lesion is in neither class.
    own = [REAL_LESIONS[scan.name]] if scan.name in REAL_LESIONS else []
    real = [Inserted("real", type_, 14, np.array(centre_mm), 0) for type_, centre_mm in own]
    for volume in (scan.volume, *harsher_copies(scan)):
        with suppress(Refusal):
            yield labelled_lines(scan.name, volume, real, rng)
    for _ in range(TILTS):
        volume, move = tilted(scan, scan.volume, rng.uniform(-15, 15, 3))
        moved = [replace(each, centre_mm=transform(move, each.centre_mm)) for each in real]
        yield labelled_lines(scan.name, volume, moved, rng)
    for copy in range(COPIES):
        volume, lesions = scan.volume, ()
        for kind in (*rng.choice(["hole", "cavity", "crater"], 2, replace=False), "dense", "dense"):
            size_mm = SIZES_MM[kind][0] * (rng.uniform(1, 1.3) if copy % 4 else rng.uniform(1.3, 2.8))
            if inserted := insert(scan, volume, kind, size_mm, rng, lesions):
                volume, lesions = inserted[0], (*lesions, inserted[1])
        yield labelled_lines(scan.name, volume, [*real, *lesions], rng)


def build_model(copies: Sequence[Lines]) -> Model:
    features, positive = (
        np.vstack([each.features for each in copies]),
        np.hstack([each.positive for each in copies]),
    )
    jaws = len({each.scan for each in copies})
    card = Card(
        trained_on=f"{jaws} real jaws with simulated sclerosis and lysis; no patient with osteonecrosis",
        simulated=True,
        positive_class="A line through simulated sclerosis or lysis",
        patients=jaws,
        positive_patients=len({each.scan for each in copies if each.positive.any()}),
        rows=len(positive),
    )
    return Model(
        name=DEFAULTS["cbct"],
        kind="cbct",
        features_version=FEATURES_VERSION["cbct"],
        feature_names=FEATURES,
        threshold=THRESHOLD,
        scorer=fit_svm(features, positive, c=C, gamma=GAMMA, max_rows=len(positive)),
        card=card,
    )


def training_lines(scans: Sequence[Scan]) -> list[Lines]:
    return [lines for scan in scans if scan.name != TOO_COARSE for lines in lines_of(scan)]


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    """DATA is the folder that holds cbct/."""
    model = build_model(training_lines([load_scan(data, name) for name in SCANS]))
    model.save(SHIPPED_FOLDER / f"{model.name}.json")


if __name__ == "__main__":
    main()
