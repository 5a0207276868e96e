"""Find the radiograph inside a plain frame, and shrink it for the locator."""

import cv2
import numpy as np

from mandiscan.panoramic.networks import Array

THUMBNAIL_PX = (128, 256)
# A line counts as frame if its grey levels span less than this share of the picture's range.
PLAIN = 0.012


def content_box(pixels: Array) -> tuple[int, int, int, int]:
    """Left, top, right and bottom (exclusive) of what is left once plain rows and columns are peeled off."""
    step = max(1, min(pixels.shape) // 48)
    top, bottom = _varied_range(pixels[:, ::step])
    left, right = _varied_range(pixels[top:bottom:step].T)
    return left, top, right, bottom


def _varied_range(lines: Array) -> tuple[int, int]:
    # The middle three quarters of a line's values: lettering in a frame does not make it content.
    levels = np.sort(lines.astype(np.float32), axis=1)
    margin = levels.shape[1] // 8
    spans = levels[:, -1 - margin] - levels[:, margin]
    varied = np.flatnonzero(spans > PLAIN * spans.max())
    if len(varied) < 2:
        return 0, len(lines)
    # A dark band under the chin is plain too, but it fades in. A frame begins with a step.
    return _frame_edge(lines, int(varied[0])), len(lines) - _frame_edge(
        lines[::-1], len(lines) - 1 - int(varied[-1])
    )


def _frame_edge(lines: Array, first_varied: int) -> int:
    """How many lines from the start have the outermost line's grey level."""
    medians = np.median(lines[: first_varied + 1], axis=1)
    differs = np.flatnonzero(np.abs(medians - medians[0]) > PLAIN * (float(lines.max()) - float(lines.min())))
    return int(differs[0]) if len(differs) else first_varied


def thumbnail(pixels: Array) -> Array:
    """(128, 256) float32, stretched to fit."""
    rows, columns = THUMBNAIL_PX
    # Halving has a fast path in OpenCV; one fractional step from full size takes five times as long.
    while pixels.shape[0] >= 4 * rows and pixels.shape[1] >= 4 * columns:
        even = pixels[: pixels.shape[0] // 2 * 2, : pixels.shape[1] // 2 * 2]
        pixels = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
