"""Pictures of a panoramic: as it is, and with what was measured drawn on it."""

import cv2
import numpy as np

from mandiscan.panoramic.networks import Array
from mandiscan.reading.images import Radiograph
from mandiscan.schemas.results.panoramic import PanoramicResult, Side

WIDTH_PX = 1600
CLOSE_UP_PX = (380, 798)
CLOSE_UP_MM = 48
# Blue, green, red; from the Okabe-Ito set, which colour-blind readers can tell apart.
LOWER, UPPER, KEPT, DROPPED, GRADED, WHITE = (
    (233, 180, 86),
    (66, 228, 240),
    (115, 200, 0),
    (0, 94, 230),
    (167, 121, 204),
    (255, 255, 255),
)
_BY_HAND = {"margins": "Traced by hand", "caliper": "Measured by hand"}
SHIFT = 4  # OpenCV draws at sixteenths of a pixel


def draw_preview(radiograph: Radiograph) -> bytes:
    """A JPEG with the upload's own pixel grid, so that a result's points apply to it."""
    return cv2.imencode(".jpg", _windowed(radiograph.pixels), [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


def draw_overlay(radiograph: Radiograph, result: PanoramicResult) -> bytes:
    """A PNG of the whole radiograph with both margins, above a close-up of each side with HAC's widths."""
    pixels, shape = radiograph.pixels, np.array([radiograph.pixel_aspect, 1])
    zoom = shape * WIDTH_PX / (pixels.shape[1] * shape[0])
    small = cv2.resize(pixels, (WIDTH_PX, round(len(pixels) * zoom[1])), interpolation=cv2.INTER_AREA)
    whole = cv2.cvtColor(_windowed(small), cv2.COLOR_GRAY2BGR)
    close_ups = []
    for name, side in (("Right", result.sides.right), ("Left", result.sides.left)):
        if side:
            _draw_side(whole, side, zoom, (zoom - 1) / 2, every=8)
            close_up = _close_up(pixels, side, shape * result.scale.mm_per_px * CLOSE_UP_PX[1] / CLOSE_UP_MM)
        else:
            close_up = np.zeros((*CLOSE_UP_PX, 3), np.uint8)
        estimated = " (scale estimated)" if result.scale.estimated else ""
        found = f"{side.mcw_mm:.2f} mm{estimated}, {_grade(side, result)}" if side else "not measured"
        _write(close_up, f"{name}: {found}", (14, 34), 0.9)
        if by_hand := side and _BY_HAND.get(side.measured_by, "Site placed by hand" * side.placed_by_hand):
            _write(close_up, by_hand, (14, 70), 0.75)
        close_ups.append(close_up)
    gap = np.zeros((CLOSE_UP_PX[0], WIDTH_PX - 2 * CLOSE_UP_PX[1], 3), np.uint8)
    picture = np.vstack(
        [whole, np.zeros((4, WIDTH_PX, 3), np.uint8), np.hstack([close_ups[0], gap, close_ups[1]]), _legend()]
    )
    return cv2.imencode(".png", picture)[1].tobytes()


def _grade(side: Side, result: PanoramicResult) -> str:
    if result.mci and result.mci.by_hand:
        return f"jaw {result.mci.grade} by eye"
    return f"erosion {side.mci.grade}" if side.mci else "erosion not graded"


def _windowed(pixels: Array) -> Array:
    dark, bright = np.percentile(pixels[::4, ::4], (0.2, 99.8))
    gain = 255 / max(bright - dark, 1e-6)
    return cv2.addWeighted(pixels, gain, pixels, 0, -dark * gain, dtype=cv2.CV_8U)


def _close_up(pixels: Array, side: Side, zoom: Array) -> Array:
    rows, columns = CLOSE_UP_PX
    shown = np.array([*side.lower_margin, *side.upper_margin, *side.graded_outline])
    middle, extent = (shown.min(0) + shown.max(0)) / 2, np.ptp(shown, axis=0)
    zoom = zoom * min(1, 0.9 * rows / max(extent[1] * zoom[1], 1))
    offset = (columns / 2, 0.53 * rows) - zoom * middle
    part = cv2.warpAffine(
        pixels,
        np.c_[np.diag(zoom), offset],
        (columns, rows),
        flags=cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REPLICATE,
    )
    close_up = cv2.cvtColor(_windowed(part), cv2.COLOR_GRAY2BGR)
    close_up[round(offset[1] + zoom[1] * len(pixels)) :] = 0  # after windowing, which black would spoil
    _draw_side(close_up, side, zoom, offset, every=4)
    return close_up


def _draw_side(picture: Array, side: Side, zoom: Array, offset: Array, every: int) -> None:
    lower, upper, graded = (
        np.round((np.reshape(points, (-1, 2)) * zoom + offset) * 2**SHIFT).astype(np.int32)
        for points in (side.lower_margin, side.upper_margin, side.graded_outline)
    )
    if side.mci:
        cv2.polylines(picture, [graded], True, GRADED, 1, cv2.LINE_AA, SHIFT)
    for start, end, kept in list(zip(lower, upper, side.kept, strict=True))[::every]:
        # A dropped width is dashed, so that it differs by more than its colour.
        parts = np.linspace(start, end, 2 if kept else 6).astype(np.int32).reshape(-1, 2, 2)
        cv2.polylines(picture, list(parts), False, KEPT if kept else DROPPED, 1, cv2.LINE_AA, SHIFT)
    for margin, colour in ((lower, LOWER), (upper, UPPER)):
        cv2.polylines(picture, [margin], False, colour, 1, cv2.LINE_AA, SHIFT)


def _legend() -> Array:
    legend = np.zeros((44, WIDTH_PX, 3), np.uint8)
    entries = {
        "lower border": LOWER,
        "inner margin": UPPER,
        "widths kept": KEPT,
        "widths dropped": DROPPED,
        "graded for erosion": GRADED,
    }
    for index, (words, colour) in enumerate(entries.items()):
        x = 14 + 240 * index
        for start, end in ((0, 8), (16, 24), (32, 40)) if colour == DROPPED else ((0, 40),):
            cv2.line(legend, (x + start, 22), (x + end, 22), colour, 3)
        _write(legend, words, (x + 52, 29), 0.65)
    return legend


def _write(picture: Array, words: str, at: tuple[int, int], size: float) -> None:
    (width, height), below = cv2.getTextSize(words, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    picture[max(at[1] - height - 6, 0) : at[1] + below + 4, at[0] - 6 : at[0] + width + 6] //= 4
    cv2.putText(picture, words, at, cv2.FONT_HERSHEY_SIMPLEX, size, WHITE, 1, cv2.LINE_AA)
