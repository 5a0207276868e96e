"""Follow a line across a map of scores by dynamic programming."""

import numpy as np

from mandiscan.panoramic.networks import Array


def trace(scores: Array, step_sd: float) -> Array:
    """The row of the line in each column, to a fraction of a row.

    `scores` is (rows, columns), in log odds. A path's weight is the product of its odds and of a Gaussian
    of `step_sd` rows on each step. The forward-backward recursion averages over all paths by that weight:
    unlike the single best path, the average does not jump when two candidates nearly tie.
    """
    rows = np.arange(len(scores))
    odds = np.exp((scores - scores.max(0)).T.astype(np.float64)) + 1e-12
    steps = np.exp(-0.5 * (np.subtract.outer(rows, rows) / step_sd) ** 2) + 1e-60
    both_ways = np.stack([odds, odds[::-1]], axis=1)
    arriving = np.ones_like(both_ways)
    for column in range(1, len(odds)):
        leaving = (arriving[column - 1] * both_ways[column - 1]) @ steps
        arriving[column] = leaving / leaving.sum(1, keepdims=True)
    weights = arriving[:, 0] * odds * arriving[::-1, 1]
    line: Array = weights @ rows / weights.sum(1)
    return line
