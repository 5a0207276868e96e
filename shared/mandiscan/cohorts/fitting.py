"""Fits the papers' classifiers to rows of features, and keeps only their numbers."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from mandiscan.classifiers.scorer import Flags, Floats, Network, Scaling, Scorer, Svm

# Kavitha et al. 2013. Their kernel is exp(-d^2 / (2 * 2^2)), so their gamma of 2 is 0.125 here.
PAPER_C = 1.0
PAPER_GAMMA = 0.125
PAPER_LEARNING_RATE = 0.01
PAPER_ITERATIONS = 1000
HIDDEN_UNITS = 4  # the paper gives no number: one for each input
# An SVM's fitting time grows with the square of its rows, and its scoring time with its support vectors.
MAX_ROWS = 2000


def fit_svm(
    features: Floats,
    positive: Flags,
    *,
    c: float = PAPER_C,
    gamma: float = PAPER_GAMMA,
    max_rows: int = MAX_ROWS,
    seed: int = 0,
) -> Scorer:
    """A Gaussian SVM on (n, d) features, with both classes weighing the same. It sees at most `max_rows`."""
    scaling, x, y = _prepare(features, positive, max_rows, seed)
    fitted = SVC(C=c, gamma=gamma, class_weight="balanced").fit(x, y)
    svm = Svm(
        c=c,
        gamma=gamma,
        vectors=_rounded(fitted.support_vectors_),
        weights=_rounded(fitted.dual_coef_[0]),
        intercept=_rounded(fitted.intercept_[0]),
    )
    return Scorer(scaling=scaling, classifier=svm)


def fit_network(features: Floats, positive: Flags, *, seed: int = 0) -> Scorer:
    """The paper's back-propagation network, with both classes weighing the same."""
    scaling, x, y = _prepare(features, positive, MAX_ROWS, seed)
    fitted = MLPClassifier(
        (HIDDEN_UNITS,),
        activation="logistic",
        learning_rate_init=PAPER_LEARNING_RATE,
        max_iter=PAPER_ITERATIONS,
        batch_size=len(x),
        tol=1e-3,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the limit is the paper's
        fitted.fit(x, y, sample_weight=compute_sample_weight("balanced", y))
    network = Network(
        hidden_weights=_rounded(fitted.coefs_[0].T),
        hidden_biases=_rounded(fitted.intercepts_[0]),
        weights=_rounded(fitted.coefs_[1][:, 0]),
        intercept=_rounded(fitted.intercepts_[1][0]),
    )
    return Scorer(scaling=scaling, classifier=network)


def without_rebound(scorer: Scorer, features: Floats, column: int) -> Scorer:
    """Hold the width, in `column`, between the values that score highest and lowest on average.

    Where a cohort thins out, a Gaussian SVM drifts back to its intercept. Left alone, it refers
    the thickest cortices of all.
    """
    low, high = list(scorer.scaling.low), list(scorer.scaling.high)
    widths = np.linspace(low[column], high[column], 25)
    trials = np.tile(features[:: len(features) // 40 + 1], (len(widths), 1, 1))
    trials[:, :, column] = widths[:, None]
    average = scorer.scores(trials.reshape(-1, len(low))).reshape(len(widths), -1).mean(axis=1)
    if average.argmax() < average.argmin():
        low[column], high[column] = widths[[average.argmax(), average.argmin()]].tolist()
    return scorer.model_copy(update={"scaling": scorer.scaling.model_copy(update={"low": low, "high": high})})


def _prepare(features: Floats, positive: Flags, max_rows: int, seed: int) -> tuple[Scaling, Floats, Flags]:
    """The scaling, and a scaled sample of the rows in which the rarer class is thinned last."""
    rng = np.random.default_rng(seed)
    rare, common = sorted((np.flatnonzero(positive), np.flatnonzero(~positive)), key=len)
    rare = rng.permutation(rare)[: max_rows // 2]
    common = rng.permutation(common)[: max_rows - len(rare)]
    rows = np.sort(np.concatenate([rare, common]))
    # Percentiles of each class, so that neither a stray value nor the rarity of disease sets the range.
    limits = np.vstack([np.percentile(features[part], [1, 99], axis=0) for part in (rare, common)])
    low, high = limits.min(axis=0), limits.max(axis=0)
    held = np.clip(features[rows], low, high).astype(np.float64)
    spread = held.std(axis=0)
    scaling = Scaling(
        low=low.tolist(),
        high=high.tolist(),
        centre=held.mean(axis=0).tolist(),
        spread=np.where(spread > 1e-9, spread, 1).tolist(),
    )
    return scaling, scaling.apply(held), positive[rows]


def _rounded(values: Floats) -> Any:
    return np.round(values, 6).tolist()  # halves the file, and moves no score by as much as 0.001
