"""The paper's eight statistics of each line."""

import numpy as np

from mandiscan.cbct.block import Array

MODE_BANDWIDTH = 0.1  # of density. No two samples are equal, so the mode is where they lie thickest
SMALLEST_MEAN = 0.05  # keeps the coefficient of variation finite where there is no bone


def line_statistics(values: Array, inside: Array) -> dict[str, Array]:
    """Of the samples marked `inside`, for each row of (lines, samples). Kurtosis is Pearson's."""
    count = inside.sum(axis=1)
    mean = (values * inside).sum(axis=1) / count
    spread = (values - mean[:, None]).astype(np.float32) * inside
    squares = spread * spread
    variance = squares.sum(axis=1) / count
    deviation = np.sqrt(variance) + 1e-6
    ordered = np.sort(np.where(inside, values, np.inf), axis=1)[:, : count.max()]
    rows = np.arange(len(values))
    known = np.where(np.isfinite(ordered), ordered, 0) / np.float32(MODE_BANDWIDTH)
    closeness = np.maximum(1 - (known[:, :, None] - ordered[:, None] / np.float32(MODE_BANDWIDTH)) ** 2, 0)
    return {
        "mean": mean,
        "variance": variance,
        "skewness": (squares * spread).sum(axis=1) / count / deviation**3,
        "kurtosis": (squares * squares).sum(axis=1) / count / deviation**4,
        "standard_error": deviation / np.sqrt(count),
        "median": (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2,
        "mode": ordered[rows, (closeness.sum(axis=2) * np.isfinite(ordered)).argmax(axis=1)],
        "coefficient_of_variation": deviation / np.maximum(mean, SMALLEST_MEAN),
    }
