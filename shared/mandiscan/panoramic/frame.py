"""Find the radiograph inside a plain frame, and shrink it for the locator."""

import cv2
import numpy as np

from mandiscan.panoramic.networks import Array

THUMBNAIL_PX = (128, 256)
SAMPLES = 48  # of each row or column
# A line is plain if its grey levels span less than this share of the widest span of any line.
PLAIN = 0.012
# The black under a chin is plain too. This share of the picture is kept where it fades in without a step.
FADE, STEP = 0.02, 0.04


def content_box(pixels: Array) -> tuple[int, int, int, int]:
    """Left, top, right and bottom (exclusive) of the radiograph, without a frame or the lettering on it."""
    top, bottom = _content_lines(pixels)
    left, right = _content_lines(pixels[top:bottom].T)
    if right - left < pixels.shape[1]:  # the frame's sides made every row look varied
        top, bottom = _content_lines(pixels[:, left:right])
    return left, top, right, bottom


def longest_run(flags: Array) -> tuple[int, int]:
    """The start and stop of the longest stretch of true values."""
    runs = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    start, stop = max(runs, key=np.ptp, default=(0, 0))
    return int(start), int(stop)


def end_of_detail(pixels: Array) -> int:
    """The first of the plain rows at the foot of a radiograph, which its box may have kept."""
    return _content_lines(pixels, fade=0)[1]


def _content_lines(lines: Array, fade: float = FADE) -> tuple[int, int]:
    levels = np.sort(lines[:, :: max(1, lines.shape[1] // SAMPLES)].astype(np.float32, "C"), axis=1)
    stray = levels.shape[1] // 16
    spans, medians = levels[:, -1 - stray] - levels[:, stray], levels[:, levels.shape[1] // 2]
    start, stop = longest_run(spans > PLAIN * spans.max())
    if start == stop:
        return 0, len(lines)

    def fading(outward: Array) -> int:
        alike = np.abs(outward[1 : 1 + int(fade * (stop - start))] - outward[0]) < STEP * spans.max()
        return int(np.cumprod(alike).sum())

    return start - fading(medians[start::-1]), stop + fading(medians[stop - 1 :])


def halved(pixels: Array) -> Array:
    """float32, halved until it is under four times the thumbnail's size."""
    rows, columns = THUMBNAIL_PX
    # Halving has a fast path in OpenCV; one fractional step from full size takes five times as long.
    while pixels.shape[0] >= 4 * rows and pixels.shape[1] >= 4 * columns:
        even = pixels[: pixels.shape[0] // 2 * 2, : pixels.shape[1] // 2 * 2]
        pixels = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return pixels.astype(np.float32, copy=False)


def thumbnail(pixels: Array) -> Array:
    """(128, 256) float32, stretched to fit."""
    return cv2.resize(halved(pixels), THUMBNAIL_PX[::-1], interpolation=cv2.INTER_AREA)
