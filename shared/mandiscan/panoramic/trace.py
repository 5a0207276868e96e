"""Follow a line across a map of scores by dynamic programming."""

from functools import cache

import numpy as np

from mandiscan.panoramic.networks import Array

RESCALE_EVERY = 6  # columns; a weight can shrink by 1e-12 in each


def trace(scores: Array, step_sd: float) -> Array:
    """The row of the line in each column, to a fraction of a row.

    `scores` is (rows, columns), in log odds. A path's weight is the product of its odds and of a Gaussian
    of `step_sd` rows on each step. The forward-backward recursion averages over all paths by that weight:
    unlike the single best path, the average does not jump when two candidates nearly tie.
    """
    odds = np.exp((scores - scores.max(0)).T.astype(np.float64, "C")) + 1e-12
    both_ways = np.stack([odds, odds[::-1]], axis=1)
    arriving = np.ones(both_ways.shape)
    steps = _step_weights(len(scores), step_sd)
    for column, (before, its_odds, here) in enumerate(
        zip(arriving, both_ways, arriving[1:], strict=False), 1
    ):
        (before * its_odds).dot(steps, out=here)
        if column % RESCALE_EVERY == 0:
            here[:] = here / here.sum(1, keepdims=True)
    weights = arriving[:, 0] * odds * arriving[::-1, 1]
    line: Array = weights @ np.arange(len(scores)) / weights.sum(1)
    return line


@cache
def _step_weights(rows: int, step_sd: float) -> Array:
    weights: Array = np.exp(-0.5 * (np.subtract.outer(np.arange(rows), np.arange(rows)) / step_sd) ** 2)
    return weights + 1e-60  # subnormal numbers are slow
