"""The paper's own segmentation of the cortex, for those who want to reproduce it."""

import cv2
import numpy as np

from mandiscan.panoramic.networks import Array
from mandiscan.panoramic.trace import trace

STEP_MM = 0.08
DEPTHS_MM = np.arange(-6, 14, STEP_MM)
ALONG_MM = np.arange(-14, 14, STEP_MM)
# The paper gives neither of these. They are the best of a grid search on the training images.
OBJECT_SHARE = 0.72
HIGH_PASS_MM = 10.5


def paper_margins(region: Array) -> tuple[Array, Array]:
    """The depths of the lower and upper margin, on a region sampled at `DEPTHS_MM` by `ALONG_MM`."""
    equalised = equalise(region)
    cortex = threshold(equalised) & high_pass(equalised)
    radii = eight_neighbourhood_distance(cortex)
    axis = trace(radii, step_sd=0.5)
    lower, upper = disc_envelope(axis, radii[axis.round().astype(int), np.arange(len(axis))])
    return DEPTHS_MM[0] + lower * STEP_MM, DEPTHS_MM[0] + upper * STEP_MM


def equalise(region: Array) -> Array:
    """Grey levels as ranks from 0 to 1, after a light blur that keeps noise from punching holes."""
    smooth = cv2.GaussianBlur(region, (0, 0), 1.5)
    ranks: Array = np.searchsorted(np.sort(smooth, axis=None), smooth) / smooth.size
    return ranks.astype(np.float32)


def threshold(equalised: Array) -> Array:
    return equalised > 1 - OBJECT_SHARE


def high_pass(equalised: Array) -> Array:
    window = (round(HIGH_PASS_MM / STEP_MM),) * 2
    bright: Array = equalised > cv2.blur(equalised, window)
    return bright


def eight_neighbourhood_distance(cortex: Array) -> Array:
    walled = np.pad(cortex.astype(np.uint8), ((1, 1), (0, 0)))
    return cv2.distanceTransform(walled, cv2.DIST_C, 3)[1:-1]


def disc_envelope(axis: Array, radii: Array) -> tuple[Array, Array]:
    """The lowest and highest row that any disc, centred on the axis, covers in each column."""
    columns = np.arange(len(axis))
    squared = radii[:, None] ** 2 - (columns - columns[:, None]) ** 2
    reach = np.where(squared >= 0, np.sqrt(np.abs(squared)), -np.inf)
    return (axis[:, None] - reach).min(0), (axis[:, None] + reach).max(0)
