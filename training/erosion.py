"""Train the erosion grader: an ordinal logistic regression on the margin model's first features.

The few hundred graded jaws are too few to train a network on, so only the last layer is fitted.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import cv2
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from torch import Tensor, nn
from torch.nn import functional

from mandiscan import Refusal
from mandiscan.panoramic.erosion import GRADED_DEPTHS_MM, graded_baseline
from mandiscan.panoramic.jaw import DIRECTIONS
from mandiscan.panoramic.locate import locate
from mandiscan.panoramic.networks import Array, margins_input, sigmoid
from mandiscan.panoramic.side import under_foramen
from mandiscan.panoramic.strip import ALONG_MM, DEPTHS_MM
from mandiscan.panoramic.survey import Survey
from mandiscan.phantoms.panoramic import draw_panoramic
from training import images
from training.margin_samples import compressed, expose
from training.margins import WIDTHS
from training.unet import WEIGHTS, Encoder, export, resume

SHAPE = (len(GRADED_DEPTHS_MM), len(ALONG_MM))
COPIES = 10  # of each side: itself, and others shifted, zoomed and re-exposed
PENALTY = 0.001  # scikit-learn's C, chosen by five-fold cross-validation on the training images
# Each level's features are averaged in bands of this many rows: depth matters, place along the jaw does not.
BAND_ROWS = 7

# One side's inputs, and the share of its readers who saw at least C2, and C3.
Graded = tuple[Array, Array]


class Grader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder(WIDTHS)
        self.logits = nn.Linear(4 * WIDTHS[1] + 2 * WIDTHS[2] + WIDTHS[3], 2)

    def features(self, strips: Tensor) -> Tensor:
        levels = self.encoder(strips)[1:]
        bands = [
            functional.avg_pool2d(each, (BAND_ROWS, SHAPE[1] // 2**level)).flatten(1)
            for level, each in enumerate(levels, 2)
        ]
        return (torch.cat(bands, 1) + 1e-3).sqrt()

    def forward(self, strips: Tensor) -> Tensor:
        return self.logits(self.features(strips))


def sides(rng: np.random.Generator, pixels: Array, grades: dict[str, list[int]]) -> Iterator[Graded]:
    try:
        located = locate(pixels)
    except Refusal:
        return
    for side in DIRECTIONS:
        survey = Survey.of(located, side, under_foramen(located, side, located.jaw.mm_per_px))
        baseline = graded_baseline(survey, survey.off_the_chin_mm())
        if not baseline or not all(grades[side]):
            continue
        strips = [located.strip(baseline, ALONG_MM, GRADED_DEPTHS_MM)]
        for _ in range(COPIES - 1):
            along_mm = ALONG_MM * rng.uniform(0.85, 1.15) + rng.normal(0, 1.5)
            strip = located.strip(
                baseline, along_mm, DEPTHS_MM * rng.uniform(0.87, 1.15) + rng.normal(0, 0.15)
            )
            strip = expose(rng, (strip - strip.mean()) / (2.3 * strip.std()), real=True)
            if rng.random() < 0.35:  # or the grader reads a small JPEG as less eroded
                strip = compressed(rng, strip)
            strips.append(strip[np.isin(DEPTHS_MM, GRADED_DEPTHS_MM)])
        yield (
            np.stack([margins_input(each) for each in strips]),
            np.greater.outer(grades[side], (1, 2)).mean(0),
        )


def graded_jaws(folder: Path) -> Iterator[list[Graded]]:
    """The training images that have grades; then phantoms, so that an even drawn margin is C1."""
    rng = np.random.default_rng(0)
    for path, grades in images.erosion_grades(folder).items():
        if images.is_trained_on(path):
            yield list(sides(rng, images.read(path), grades))
    for seed in range(10_000, 10_120):
        eroded_mm, grade = ((0, 1), (0, 1), (0, 1), (1, 2), (1.5, 2), (3, 3))[seed % 6]
        phantom = draw_panoramic(
            rng.uniform(1.4, 6 - eroded_mm), seed=seed, mm_per_px=rng.uniform(0.09, 0.16), eroded_mm=eroded_mm
        )
        yield list(sides(rng, phantom.pixels, {side: [grade] for side in DIRECTIONS}))


def ordinal_fit(features: Array, shares: Array, penalty: float = PENALTY) -> tuple[Array, Array]:
    """One weight for each of (sides, copies, n) `features`, and a bias for each of the two steps in grade."""
    rows = features.reshape(-1, features.shape[2])
    mean, spread = rows.mean(0), rows.std(0) + 1e-3
    step = 100  # so large that the penalty does not reach the difference between the biases
    stacked = np.concatenate([np.c_[(rows - mean) / spread, np.full(len(rows), each)] for each in (0, step)])
    shares = np.repeat(shares, features.shape[1], axis=0).T.ravel()
    weights = np.r_[shares, 1 - shares]
    model = LogisticRegression(C=penalty, solver="newton-cholesky").fit(
        np.tile(stacked, (2, 1))[weights > 0],
        np.repeat([1, 0], len(shares))[weights > 0],
        weights[weights > 0],
    )
    weight = model.coef_[0, :-1] / spread
    return weight, model.intercept_ - weight @ mean + np.array([0, step * model.coef_[0, -1]])


def cross_validated(features: Array, shares: Array, jaws: Array, penalty: float = PENALTY) -> Array:
    """The score of each side, by a fit that left its jaw out."""
    scores = np.zeros(len(jaws))
    for kept, left_out in GroupKFold(5).split(features, groups=jaws):
        weight, biases = ordinal_fit(features[kept], shares[kept], penalty)
        scores[left_out] = sigmoid((features[left_out, 0] @ weight)[:, None] + biases).mean(1)
    return scores


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", type=click.Path(path_type=Path), default=WEIGHTS / "erosion.onnx")
def main(folder: Path, output: Path) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    graded = [(jaw, *side) for jaw, found in enumerate(graded_jaws(folder)) for side in found]
    jaws, inputs, shares = zip(*graded, strict=True)
    jaws, shares = np.array(jaws), np.array(shares)
    grader = Grader()
    resume(grader.encoder, WEIGHTS / "margins.onnx", lambda rng: (inputs[rng.integers(len(inputs))][0],))
    with torch.no_grad():
        features = np.stack([grader.eval().features(torch.from_numpy(each)).numpy() for each in inputs])
        weight, biases = ordinal_fit(features, shares)
        grader.logits.load_state_dict(
            {"weight": torch.tensor(np.stack([weight] * 2)), "bias": torch.tensor(biases)}
        )
    export(grader, SHAPE, output)

    scores = cross_validated(features, shares, jaws)
    worse = np.array([(scores[jaws == jaw].max(), shares[jaws == jaw].sum(1).max()) for jaw in set(jaws)])
    print("To set the limits of the grades by: cross-validated scores of the worse side")
    for grade in range(3):
        percentiles = np.percentile(worse[worse[:, 1] == grade, 0], (2, 10, 20, 50, 80, 90, 98))
        print(f"C{grade + 1}, percentiles 2, 10, 20, 50, 80, 90 and 98: {percentiles.round(2)}")


if __name__ == "__main__":
    main()
