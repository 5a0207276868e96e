"""Trains the shipped CBCT model on phantom jaws alone: `python -m training.cbct_svm`."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from mandiscan.cbct.features.table import tabulate
from mandiscan.cbct.grid import Array
from mandiscan.cbct.mandible.lines import SAMPLE_MM
from mandiscan.cbct.pipeline import flatten_body
from mandiscan.classifiers.card import Card
from mandiscan.classifiers.catalogue import DEFAULTS, SHIPPED_FOLDER
from mandiscan.classifiers.model import Model
from mandiscan.classifiers.scorer import Scorer
from mandiscan.cohorts.fitting import fit_svm
from mandiscan.phantoms.cbct import GAIN, Lesion, Phantom, draw_jaw
from mandiscan.phantoms.cbct_anatomy import FAINT
from mandiscan.runtime.parallel import in_parallel
from mandiscan.schemas.features import CONTEXT_FEATURES, FEATURES_VERSION

SEEDS = range(1000, 1200)  # tests and benchmarks use seeds under 1,000
FEATURES = ("mean", "median", *CONTEXT_FEATURES)
C, GAMMA, THRESHOLD = 2.0, 0.03, 0.71
ROWS = 1200  # of each class in the first fit; each later one adds the healthy lines that fooled the last


@dataclass(frozen=True)
class Lines:
    features: Array
    lesion: Array  # 0 for a healthy line


def random_lesions(rng: np.random.Generator) -> list[Lesion]:
    """None, diffuse sclerosis on one or both sides, or up to four foci."""
    uniform, draw = rng.uniform, rng.random()
    if draw < 0.2:
        return []
    if draw < 0.35:
        middle, length, density = uniform(25, 40), uniform(25, 60), uniform(0.58, 1)
        sides = [(-1, 1), (-1, 1), (-1,), (1,)][rng.integers(4)]
        return [Lesion("sclerotic", side * middle, uniform(16, 30), 11, 0, length, density) for side in sides]
    lesions = []
    for place in rng.permutation([-1, 1])[0] * (np.array([-44, -16, 14, 44]) + uniform(-9, 9, 4)):
        height, kind = uniform(8, 19), rng.random()
        if kind < 0.3:  # a bone island
            lesions.append(
                Lesion(
                    "sclerotic", place, uniform(4, 7), height, uniform(-2.5, 2.5), None, uniform(0.75, 1.1)
                )
            )
        elif kind < 0.5:
            size = uniform(6, 14)
            lesions.append(
                Lesion("sclerotic", place, size, height, uniform(-1, 1), uniform(6, 14), uniform(0.65, 1.05))
            )
        else:
            across = rng.choice([uniform(-1, 1), uniform(-1, 1), uniform(-5, 5)])
            size, breach = 6 + 14 * rng.random() ** 2, rng.random() < 0.55
            lesions.append(Lesion("lytic", place, size, height, across, None, uniform(-0.04, 0.05), breach))
    return lesions


def random_phantom(seed: int) -> Phantom:
    rng = np.random.default_rng([seed, 1])
    voxel_mm, cortex_mm = rng.choice([0.45, 0.6, 0.8, 1.0]), rng.uniform(2, 6.5)
    return draw_jaw(
        seed, voxel_mm=voxel_mm, lesions=random_lesions(rng), cortex_mm=cortex_mm, teeth=rng.random() < 0.85
    )


def degraded(phantom: Phantom, seed: int) -> Phantom:
    """As scanners and exports leave a scan: sharpened, clipped, or cut off above or below."""
    rng = np.random.default_rng([seed, 2])
    volume = phantom.volume
    voxels, voxel_mm = volume.voxels.astype(np.float32), volume.spacing_mm[0]
    voxels += rng.choice([0, 0, 0.5, 1]) * (
        voxels - ndimage.gaussian_filter(voxels, 0.8 / voxel_mm, radius=2)
    )
    voxels = voxels.clip(max=GAIN * rng.choice([3, 3, 3, 0.85]))
    low, high = (round(mm / voxel_mm) for mm in [(0, 99), (0, 99), (0, 99), (0, 31), (16, 99)][seed % 5])
    return replace(phantom, volume=replace(volume, voxels=voxels[low:high]), truth=phantom.truth[low:high])


def labelled_lines(phantom: Phantom) -> Lines:
    """Lines that cross 3 mm of a lesion, and lines well clear of any. Those between are left out."""
    body = flatten_body(phantom.volume)
    table = tabulate(body)
    voxels = body.grid.to_voxels(np.array(body.slabs)[:, None, None], body.lines)
    truth = ndimage.map_coordinates(phantom.truth, np.moveaxis(voxels, -1, 0), order=0)
    visible = np.where(truth == FAINT, 0, truth)
    lesion = np.where((visible > 0).sum(axis=-1) * SAMPLE_MM >= 3, visible.max(axis=-1), 0)
    inner = ndimage.binary_erosion(lesion > 0, border_value=1)
    inner |= (np.bincount(lesion.ravel()) < 30)[lesion] & (lesion > 0)
    kept = (inner | ~ndimage.binary_dilation(truth.any(axis=-1), iterations=2))[table.judged]
    return Lines(table.columns(FEATURES)[kept], lesion[table.judged][kept])


def lines_of(seed: int) -> Lines:
    return labelled_lines(degraded(random_phantom(seed), seed))


def fit(jaws: list[Lines]) -> Scorer:
    """Small lesions weigh as much as large ones, and the rare healthy look-alikes are sought out."""
    rng = np.random.default_rng(0)
    healthy = np.vstack([jaw.features[jaw.lesion == 0] for jaw in jaws])
    lesions = [
        jaw.features[jaw.lesion == number] for jaw in jaws for number in np.unique(jaw.lesion) if number
    ]
    weights = np.concatenate([np.full(len(lines), len(lines) ** -0.75) for lines in lesions])
    diseased = rng.choice(np.vstack(lesions), 2 * ROWS, replace=False, p=weights / weights.sum())
    chosen = rng.choice(healthy, ROWS, replace=False)
    for _ in range(4):
        rows = np.vstack([diseased, chosen])
        scorer = fit_svm(rows, np.arange(len(rows)) < len(diseased), c=C, gamma=GAMMA, max_rows=len(rows))
        fooled = healthy[scorer.scores(healthy) > 0.4]
        chosen = np.vstack([chosen, rng.permutation(fooled)[: ROWS // 3]])
    return scorer


def build_model(jaws: list[Lines]) -> Model:
    card = Card(
        trained_on=f"{len(jaws)} phantom jaws with simulated sclerosis and lysis; no patient's scan",
        simulated=True,
        positive_class="A line through simulated sclerosis or lysis",
        patients=len(jaws),
        positive_patients=sum(bool(jaw.lesion.any()) for jaw in jaws),
        rows=sum(len(jaw.lesion) for jaw in jaws),
    )
    return Model(
        name=DEFAULTS["cbct"],
        kind="cbct",
        features_version=FEATURES_VERSION["cbct"],
        feature_names=FEATURES,
        threshold=THRESHOLD,
        scorer=fit(jaws),
        card=card,
    )


if __name__ == "__main__":
    build_model(list(in_parallel(lines_of, SEEDS, progress=True))).save(
        SHIPPED_FOLDER / f"{DEFAULTS['cbct']}.json"
    )
