"""Run the small networks, and prepare a picture for them the same way in training and in use."""

from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from mandiscan.runtime.inference import network

Array = NDArray[Any]


def run(name: Literal["locator", "margins"], channels: Array) -> tuple[Array, Array]:
    """(2, rows, columns) to a network's maps (n, rows / 2, columns / 2) and its whole-picture logits."""
    maps, logits = _forward(name, channels, ["maps", "logits"])
    return maps, logits


def classify(name: Literal["dentition", "erosion"], channels: Array) -> Array:
    """(2, rows, columns) to a network's logits."""
    return _forward(name, channels, ["logits"])[0]


def _forward(name: str, channels: Array, outputs: list[str]) -> list[Array]:
    session = network(__package__, name, rows=channels.shape[1], columns=channels.shape[2])
    return [output[0] for output in session.run(outputs, {session.get_inputs()[0].name: channels[None]})]


def sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def with_local_contrast(picture: Array, window_px: tuple[int, int], floor: float) -> Array:
    """Stack a float32 picture with its own detail, scaled by the contrast nearby: (2, rows, columns).

    The second channel hides uneven exposure. `floor` keeps it from amplifying the noise of flat areas.
    """

    def nearby(values: Array) -> Array:
        return cv2.blur(cv2.blur(values, window_px), window_px)

    detail = picture - nearby(picture)
    return np.stack([picture, detail / (nearby(np.abs(detail)) + floor)])


def locator_input(thumbnail: Array) -> Array:
    """Grey levels become ranks, so that no gamma, window or bit depth changes what the locator sees."""
    levels = np.sort(thumbnail[::2, ::2], axis=None)[::128]
    ranks = np.interp(thumbnail, levels, np.linspace(-1.7, 1.7, len(levels)))
    return with_local_contrast(ranks.astype(np.float32), (13, 13), 0.05)


def margins_input(strip: Array) -> Array:
    """Grey levels stay linear, since a margin lies halfway up its edge."""
    levels = np.sort(strip[::4, ::4], axis=None)
    dark, bright = levels[len(levels) // 10], levels[-len(levels) // 10]
    scaled = (strip - dark) * (3 / max(bright - dark, 1e-6)) - 1.5
    return with_local_contrast(np.clip(scaled, -4, 4).astype(np.float32), (15, 15), 0.02)
