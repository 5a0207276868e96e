"""Histogram-based automatic clustering (Kavitha et al. 2013), and the moments of the widths."""

from dataclasses import dataclass

import numpy as np

from mandiscan.panoramic.networks import Array

END_WIDTHS = 8  # the paper drops these at each end of the region
MAX_CLUSTERS = 10
# The paper's ratio is undefined for one cluster. Giving it this value means that widths are dropped only
# where one cluster outnumbers the next by more than that, and not when an even cortex is merely cut in two.
ONE_CLUSTER_RATIO = 4


@dataclass(frozen=True)
class Clustering:
    k: int
    kept: Array  # for each width given, whether it is in the largest cluster
    considered: Array  # the widths left once the ends are dropped
    mean: float


def hac(widths: Array) -> Clustering:
    """Keep the largest cluster of the k that most favours it over the next. The lowest k wins a tie."""
    considered = widths[END_WIDTHS:-END_WIDTHS]
    values, counts = np.unique(considered, return_counts=True)
    best_ratio, k, low, high = float(ONE_CLUSTER_RATIO), 1, values[0], values[-1]
    for edges in k_means(values, counts, MAX_CLUSTERS)[1:]:
        sizes = np.add.reduceat(counts, edges[:-1])
        second, largest = np.argsort(sizes)[-2:]
        if (ratio := sizes[largest] / sizes[second]) > best_ratio:
            best_ratio, k, low, high = (
                ratio,
                len(sizes),
                values[edges[largest]],
                values[edges[largest + 1] - 1],
            )
    kept = np.pad((considered >= low) & (considered <= high), END_WIDTHS)
    return Clustering(k, kept, considered, float(widths[kept].mean()))


def k_means(values: Array, counts: Array, max_k: int) -> list[list[int]]:
    """The exact k-means partitions of a histogram with sorted `values`, for k from 1 up.

    Cluster i of a partition is `values[edges[i] : edges[i + 1]]`. In one dimension clusters are runs of the
    sorted values, so dynamic programming finds the best, with no random start.
    """
    centred = values - values.mean()
    n, total, squares = (np.concatenate([[0], np.cumsum(counts * centred**power)]) for power in (0, 1, 2))
    sizes, stops = n[:, None] - n, np.arange(len(n))
    scatter = squares[:, None] - squares - (total[:, None] - total) ** 2 / np.maximum(sizes, 1)
    scatter[sizes <= 0] = np.inf  # scatter[stop, start] is that of one run
    least, starts, partitions = scatter[:, 0], [], [[0, len(values)]]
    for _ in range(1, min(max_k, len(values))):
        options = least + scatter
        starts.append(options.argmin(1))
        least = options[stops, starts[-1]]
        edges = [len(values)]
        for start in reversed(starts):
            edges.append(int(start[edges[-1]]))
        partitions.append([0, *reversed(edges)])
    return partitions


def moments(clustering: Clustering) -> tuple[float, float, float, float]:
    """HAC's mean, with the variance, skewness and excess kurtosis of the widths before clustering.

    A k-means cluster has lost its tails, so it could not have the paper's skewness and kurtosis.
    """
    deviations = clustering.considered - clustering.considered.mean()
    variance, third, fourth = (float(np.mean(deviations**power)) for power in (2, 3, 4))
    if variance < 1e-12:
        return clustering.mean, 0, 0, 0
    return clustering.mean, variance, third / variance**1.5, fourth / variance**2 - 3
