"""The lower border of a jaw as a panoramic shows it, drawn straight: rows are depth into the bone."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[Any]


def texture(rng: np.random.Generator, shape: tuple[int, ...], grain_px: tuple[float, float]) -> Picture:
    """Smooth noise of about unit variance, with blobs of `grain_px` (down, across)."""
    coarse = [max(2, round(size / max(grain, 1))) + 2 for size, grain in zip(shape, grain_px, strict=True)]
    noise = rng.standard_normal(coarse, dtype=np.float32)
    return cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC) * 1.15


def soft_step(distance: Picture, softness: float) -> Picture:
    """From 0 to 1, passing a half where `distance` is 0."""
    return 0.5 + 0.5 * np.tanh(distance / softness)


def draw_bone(
    rng: np.random.Generator, depth_mm: Picture, width_mm: Picture, step_mm: tuple[float, float]
) -> Picture:
    """Cortex and marrow, 0 outside the bone and about 1 at the cortex's brightest.

    `depth_mm` is (rows, 1), above the border; `width_mm` is (columns,); `step_mm` is (down, across).
    """
    shape = (len(depth_mm), len(width_mm))

    def noise(down_mm: float, across_mm: float) -> Picture:
        return texture(rng, shape, (down_mm / step_mm[0], across_mm / step_mm[1]))

    # The beam crosses little bone at the rounded border, so the cortex fades toward it.
    share = np.clip(depth_mm / width_mm, 0, 1)
    rim = rng.uniform(0.08, 0.4)
    cortex = rim + (1 - rim) * (1 - (1 - share) ** rng.uniform(1.1, 2.6))
    cortex = cortex * (1 + rng.uniform(0, 0.025) * noise(0.3, 4))

    above_mm = np.maximum(depth_mm - width_mm, 0)
    drop = rng.uniform(0.08, 0.3) * np.clip(1 + 0.3 * noise(30, 7), 0.3, 2)
    marrow = 1 - drop - rng.uniform(0, 0.3) * (1 - np.exp(-above_mm / rng.uniform(0.6, 4)))
    grain_mm = rng.uniform(0.5, 1)
    struts = np.exp(-8 * noise(grain_mm, grain_mm * rng.uniform(1, 2.2)) ** 2) * soft_step(noise(2, 3), 1)
    marrow = marrow + rng.uniform(0.05, 0.22) * (struts - 0.15) + 0.035 * noise(2.5, 4)
    # Thin plates run along the cortex. They are the usual false margin.
    for _ in range(rng.integers(0, 5)):
        course_mm = rng.uniform(0.6, 4) + 0.2 * noise(60, 7)[0]
        plate = np.exp(-(((above_mm - np.maximum(course_mm, 0.5)) / rng.uniform(0.12, 0.28)) ** 2))
        marrow = marrow + rng.uniform(0.05, 0.22) * plate * soft_step(noise(60, 5)[0] + 0.4, 0.6)

    in_marrow = soft_step(depth_mm - width_mm, rng.uniform(0.08, 0.28))
    bone: Picture = soft_step(depth_mm, 0.1) * (cortex + in_marrow * (marrow - cortex))
    return bone.astype(np.float32)


def draw_erosion(
    rng: np.random.Generator, above_mm: Picture, layered_mm: float, step_mm: tuple[float, float]
) -> Picture:
    """The share of bone lost (0 to 1) to cavities that lie in layers, from `above_mm` = 0 to `layered_mm`."""

    def noise(down_mm: float, across_mm: float) -> Picture:
        return texture(rng, above_mm.shape, (down_mm / step_mm[0], across_mm / step_mm[1]))

    period_mm = rng.uniform(0.55, 1.1)
    layers = soft_step(np.sin(2 * np.pi * (above_mm / period_mm + 0.1 * noise(1, 4))), 0.6)
    broken = soft_step(noise(period_mm, rng.uniform(1.5, 5)) + rng.uniform(0.3, 1.2), 0.5)
    zone = soft_step(above_mm, 0.08) * soft_step(layered_mm - above_mm, 0.3)
    lost: Picture = zone * (0.15 + 0.85 * layers * broken)
    return lost


def draw_hyoid(rng: np.random.Generator, along_mm: Picture, across_mm: Picture) -> Picture:
    """The hyoid's shadow (0 to 1): a blunt body at the origin, and a horn that tapers away from it."""
    length_mm, body_mm = rng.uniform(25, 45), rng.uniform(2.5, 5)
    radius_mm = 1.2 + (body_mm - 1.2) * np.exp(-np.maximum(along_mm, 0) / rng.uniform(10, 30))
    beyond_mm = along_mm - np.clip(along_mm, 0, length_mm)
    inside_mm = radius_mm - np.hypot(across_mm - rng.uniform(-0.004, 0.004) * along_mm**2, beyond_mm)
    shell = np.exp(-np.maximum(inside_mm, 0) / 0.9)
    shadow: Picture = soft_step(inside_mm, rng.uniform(0.25, 0.7)) * (1 - rng.uniform(0.1, 0.6) * (1 - shell))
    return shadow
