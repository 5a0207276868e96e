"""Cross-validation by patient. Scaling, parameters and threshold are all fitted inside each fold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mandiscan.classifiers.scorer import Flags, Floats, Scorer
from mandiscan.cohorts.fitting import PAPER_C, PAPER_GAMMA, fit_network, fit_svm, without_rebound
from mandiscan.cohorts.metrics import auc

FOLDS = 5
SENSITIVITY = 0.9  # the panoramic paper's operating point
LINE_SPECIFICITY = 0.999  # a jaw has thousands of lines, and a few that adjoin make a region
# Round the paper's values, and those first, so that they win a tie.
SEARCH_C = (PAPER_C, 0.1, 10.0, 100.0)
SEARCH_GAMMA = (PAPER_GAMMA, 0.03, 0.5)
_SEARCH_ROWS = 500  # for each fit of a search, which makes 60 in each fold


class Rows(NamedTuple):
    features: Floats  # (rows, features)
    positive: Flags
    patients: NDArray[np.intp]

    def where(self, chosen: Flags) -> "Rows":
        return Rows(self.features[chosen], self.positive[chosen], self.patients[chosen])


def sensitive_threshold(scores: Floats, positive: Flags) -> float:
    """The score that nine in ten new positives can be expected to reach."""
    # Weibull's plotting position is the one that is unbiased for the next case.
    reached = np.quantile(scores[positive], 1 - SENSITIVITY, method="weibull")
    # Halfway down to the next negative costs no specificity, and matters when the classes lie far apart.
    below = scores[~positive & (scores < reached)]
    return float((reached + below.max()) / 2 if len(below) else reached)


def specific_threshold(scores: Floats, positive: Flags) -> float:
    """The classifier's own boundary, raised until nearly every healthy line is under it."""
    return max(0.5, float(np.quantile(scores[~positive], LINE_SPECIFICITY)))


@dataclass(frozen=True)
class Recipe:
    """How to get a classifier from rows."""

    network: bool = False  # or else an SVM
    c: float = PAPER_C
    gamma: float = PAPER_GAMMA
    search: bool = False  # choose C and gamma by a cross-validation within the training rows
    threshold: Callable[[Floats, Flags], float] = sensitive_threshold
    width_column: int | None = None  # see `without_rebound`
    seed: int = 0


def cross_validate(rows: Rows, recipe: Recipe) -> tuple[Floats, Flags]:
    """Each row's score and verdict, from a classifier that has seen nothing of its patient."""
    scores, predicted = np.empty(len(rows.positive)), np.empty(len(rows.positive), dtype=bool)
    for held_out in folds(rows, recipe.seed):
        scorer, threshold = fit(rows.where(~held_out), recipe)
        scores[held_out] = scorer.scores(rows.features[held_out])
        predicted[held_out] = scores[held_out] >= threshold
    return scores, predicted


def fit(rows: Rows, recipe: Recipe) -> tuple[Scorer, float]:
    """A classifier and its threshold."""
    if recipe.search and not recipe.network:
        recipe = _search(rows, recipe)

    def fit_scorer(x: Floats, y: Flags) -> Scorer:
        if recipe.network:
            return fit_network(x, y, seed=recipe.seed)
        svm = fit_svm(x, y, c=recipe.c, gamma=recipe.gamma, seed=recipe.seed)
        return svm if recipe.width_column is None else without_rebound(svm, x, recipe.width_column)

    # A classifier scores its own training rows too well: a threshold set on them would miss new patients.
    scores = held_out_scores(rows, fit_scorer, recipe.seed)
    return fit_scorer(rows.features, rows.positive), recipe.threshold(scores, rows.positive)


def folds(rows: Rows, seed: int) -> Iterator[Flags]:
    """The rows that each fold holds out. Patients are shuffled, sorted by class and dealt like cards."""
    patients = np.unique(rows.patients, return_inverse=True)[1]
    positive_share = np.bincount(patients, rows.positive) / np.bincount(patients)
    shuffled = np.random.default_rng(seed).permutation(len(positive_share))
    fold_of = np.empty_like(shuffled)
    fold_of[np.lexsort((shuffled, positive_share))] = np.arange(len(shuffled)) % FOLDS
    return (fold_of[patients] == fold for fold in range(FOLDS))


def _search(rows: Rows, recipe: Recipe) -> Recipe:
    def held_out_auc(c: float, gamma: float) -> float:
        def fit_scorer(x: Floats, y: Flags) -> Scorer:
            return fit_svm(x, y, c=c, gamma=gamma, max_rows=_SEARCH_ROWS, seed=recipe.seed)

        return auc(held_out_scores(rows, fit_scorer, recipe.seed), rows.positive)

    c, gamma = max(product(SEARCH_C, SEARCH_GAMMA), key=lambda pair: held_out_auc(*pair))
    return replace(recipe, c=c, gamma=gamma)


def held_out_scores(rows: Rows, fit_scorer: Callable[[Floats, Flags], Scorer], seed: int) -> Floats:
    scores = np.empty(len(rows.positive))
    for held_out in folds(rows, seed):
        scorer = fit_scorer(rows.features[~held_out], rows.positive[~held_out])
        scores[held_out] = scorer.scores(rows.features[held_out])
    return scores
