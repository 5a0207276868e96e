"""The papers' figures, with 95% intervals by patient.

The rows of one patient are not independent. So each interval is Wilson's, on the number of independent rows
that would vary as much as the patients do. Unlike a bootstrap's, it does not shrink to a point when a small
cohort happens to hold no error, and it takes one pass over the rows.
"""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mandiscan.classifiers.card import Figures
from mandiscan.classifiers.scorer import Flags, Floats

_Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


_UNDEFINED = Estimate(math.nan, math.nan, math.nan)


def figures(scores: Floats, predicted: Flags, positive: Flags, patients: NDArray[Any]) -> Figures:
    """All four arrays have one value for each row. `positive` is the truth, and must hold both classes."""
    patients = np.unique(patients, return_inverse=True)[1]
    tp, fp, tn, fn = (
        np.bincount(patients, (predicted == said) & (positive == truth)).astype(np.float64)
        for said, truth in [(True, True), (True, False), (False, False), (False, True)]
    )
    sensitivity, specificity = _proportion(tp, fn), _proportion(tn, fp)
    estimates = {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": _proportion(tp, fp),
        "npv": _proportion(tn, fn),
        "accuracy": _proportion(tp + tn, fp + fn),
        "lr_positive": _ratio(sensitivity, _proportion(fp, tn)),
        # F1 is 2J / (1 + J), where J = TP / (TP + FP + FN) is a proportion like the others.
        "f1": Estimate(*(2 * j / (1 + j) for j in _proportion(tp, fp + fn))),
        "auc": _auc_estimate(scores, positive, patients),
    }
    return Figures(
        tp=int(tp.sum()),
        fp=int(fp.sum()),
        tn=int(tn.sum()),
        fn=int(fn.sum()),
        intervals={name: (_stored(low), _stored(high)) for name, (_, low, high) in estimates.items()},
        **{name: _stored(estimate.value) for name, estimate in estimates.items()},
    )


def auc(scores: Floats, positive: Flags) -> float:
    """The chance that a positive row outscores a negative one. A tie counts as half."""
    return float(_share_below(scores[positive], scores[~positive]).mean())


def _proportion(hits: Floats, misses: Floats) -> Estimate:
    """From each patient's counts."""
    rows = hits + misses
    if not rows.any():
        return _UNDEFINED
    share = hits.sum() / rows.sum()
    variance = ((hits - share * rows) ** 2).sum() / rows.sum() ** 2
    return _wilson(share, variance, _patients_worth(rows), rows.sum())


def _auc_estimate(scores: Floats, positive: Flags, patients: NDArray[np.intp]) -> Estimate:
    """DeLong's placements, summed by patient as Obuchowski does for clustered data."""
    placements = np.empty(len(scores))
    placements[positive] = _share_below(scores[positive], scores[~positive])
    placements[~positive] = 1 - _share_below(scores[~positive], scores[positive])
    area = placements[positive].mean()
    ill, healthy = positive.sum(), (~positive).sum()
    influence = np.bincount(patients, (placements - area) / np.where(positive, ill, healthy))
    fewest = min(_patients_worth(np.bincount(patients[rows])) for rows in (positive, ~positive))
    return _wilson(area, (influence**2).sum(), fewest, ill * healthy)


def _share_below(scores: Floats, others: Floats) -> Floats:
    others = np.sort(others)
    return (others.searchsorted(scores, "left") + others.searchsorted(scores, "right")) / (2 * len(others))


def _patients_worth(rows: NDArray[Any]) -> float:
    """Kish's effective number: fewer than the patients if some have more rows than others."""
    return float(rows.sum() ** 2 / (rows**2).sum())


def _wilson(share: float, variance: float, patients: float, rows: float) -> Estimate:
    """`patients` and `rows` are the least and the most that the sample can be worth."""
    # With no spread to go by, assume the worst: that a patient's rows all say the same.
    n = min(share * (1 - share) / variance, rows) if variance > 1e-18 else patients
    # The variance is itself estimated from few patients: shrink by about (z / Student's t)^2.
    n = max(n * (1 - 3 / patients), patients)
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return Estimate(share, max(centre - half, 0), min(centre + half, 1))


def _ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """Joins two intervals on the log scale, keeping their asymmetry (Zou and Donner's MOVER)."""
    if not bottom.value:
        return Estimate(math.nan, top.low / bottom.high, math.inf)
    if not top.value:
        return Estimate(0, 0, top.high / bottom.low)
    ratio = top.value / bottom.value
    down = math.hypot(math.log(top.value / top.low), math.log(bottom.high / bottom.value))
    up = math.hypot(math.log(top.high / top.value), math.log(bottom.value / bottom.low))
    return Estimate(ratio, ratio / math.exp(down), ratio * math.exp(up))


def _stored(value: float) -> float | None:
    return round(float(value), 4) if math.isfinite(value) else None
