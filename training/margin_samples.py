"""Training strips for the margin model: real and drawn cortices, thinned, eroded, overlaid and re-exposed."""

from dataclasses import dataclass

import cv2
import numpy as np

from mandiscan.panoramic.networks import Array, margins_input
from mandiscan.panoramic.strip import ALONG_MM, DEPTHS_MM, STEP_MM
from mandiscan.phantoms.panoramic_bone import draw_bone, draw_erosion, draw_hyoid, soft_step, texture

SOURCE_STEP_MM = (0.075, 0.2)
SOURCE_DEPTHS_MM = np.arange(-14, 26, SOURCE_STEP_MM[0], dtype=np.float32)
SOURCE_ALONG_MM = np.arange(-24, 24, SOURCE_STEP_MM[1], dtype=np.float32)
DEPTH, ALONG = DEPTHS_MM.astype(np.float32)[:, None], ALONG_MM.astype(np.float32)
SHAPE = (len(DEPTHS_MM), len(ALONG_MM))


@dataclass(frozen=True)
class Cortex:
    """A straight piece of jaw: soft tissue is about 0 and the cortex about 1."""

    strip: Array  # (SOURCE_DEPTHS_MM, SOURCE_ALONG_MM)
    lower_mm: Array  # the border's depth in each column
    width_mm: Array
    sure: Array  # 1 where the inner margin is labelled, else 0
    real: bool


def drawn_cortex(rng: np.random.Generator) -> Cortex:
    def wave(length_mm: float) -> Array:
        return texture(rng, (1, len(SOURCE_ALONG_MM)), (1, length_mm / SOURCE_STEP_MM[1]))[0]

    mean_mm = rng.uniform(0.9, 7)
    width_mm = mean_mm * (1 + rng.uniform(0, 0.08) * wave(18)) + rng.uniform(0, 0.12) * wave(4)
    width_mm = np.maximum(width_mm, 0.5)
    strip = draw_bone(rng, SOURCE_DEPTHS_MM[:, None], width_mm, SOURCE_STEP_MM)
    return Cortex(strip, 0 * width_mm, width_mm, np.ones_like(width_mm), real=False)


def _warp(rng: np.random.Generator, cortex: Cortex) -> tuple[Array, Array, Array, Array]:
    """The strip as a rough or a fitted baseline sees it, with the cortex perhaps squeezed."""
    rough = rng.random() < 0.3
    offset = rng.uniform(-5, 3.5) if rough else rng.normal(0, 0.3)
    if rng.random() < 0.04:  # the border is not in the strip at all
        offset = rng.uniform(-14, -8.5) if rng.random() < 0.8 else 13
    course = offset + rng.normal(0, 0.07 if rough else 0.008) * ALONG
    course += rng.normal(0, 0.004 if rough else 0.0005) * (ALONG**2 - 60)
    course += rng.uniform(0, 0.08) * texture(rng, (1, SHAPE[1]), (1, 25))[0]
    zoom, stretch = rng.uniform(0.82, 1.2), rng.uniform(0.75, 1.3) * rng.choice([-1, 1])
    along = ALONG * stretch + rng.uniform(-6, 6)
    if rough:  # the survey takes in a longer stretch, whose course no parabola follows
        along = ALONG * np.sign(stretch) * rng.uniform(1.4, 1.85)
        course += rng.uniform(0, 0.5) * texture(rng, (1, SHAPE[1]), (1, 45))[0]
    lower, width, sure = (
        np.interp(along, SOURCE_ALONG_MM, each) for each in (cortex.lower_mm, cortex.width_mm, cortex.sure)
    )

    squeeze = 1.0
    if cortex.real and rng.random() < 0.55:
        squeeze = rng.uniform(1.1, 3.2) / width.mean() if rng.random() < 0.7 else rng.uniform(0.75, 1.3)
    thinned = width * squeeze * (1 + rng.uniform(0, 0.05) * texture(rng, (1, SHAPE[1]), (1, 50))[0])
    depth = (DEPTH - course) / zoom - lower
    # The marrow either moves down with the margin or stretches to fill the room.
    slack = np.clip((depth - thinned) / rng.uniform(4, 12), 0, 1) * (rng.random() < 0.5)
    source = lower + depth + (width - thinned) * (np.clip(depth / thinned, 0, 1) - slack)
    columns = (along + rng.normal(0, 0.06) * (source - width) - SOURCE_ALONG_MM[0]) / SOURCE_STEP_MM[1]
    rows = (source - SOURCE_DEPTHS_MM[0]) / SOURCE_STEP_MM[0]
    strip = cv2.remap(
        cortex.strip, np.float32(columns), np.float32(rows), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    return strip, np.float32(course + lower * zoom), np.float32(thinned * zoom), np.float32(sure)


def _slanted(rng: np.random.Generator, depth_mm: float, slope: float = 0.35) -> Array:
    """Distance above a straight line, such as a row of the detector, that crosses the strip."""
    return DEPTH - depth_mm - np.float32(rng.uniform(-slope, slope)) * ALONG


def _overlay(rng: np.random.Generator, strip: Array, lower_mm: Array, real: bool) -> Array:
    """Add what else the beam crosses: hyoid, spine, ghosts of the other side, and detector lines."""
    border_mm = float(lower_mm.mean())
    if rng.random() < 0.42:
        along = rng.choice([-1, 1]).item() * ALONG + rng.uniform(-8, 22)
        across = _slanted(rng, border_mm + rng.uniform(-7, 6), 0.3)
        along = np.minimum(
            along, rng.uniform(15, 60) - along
        )  # sometimes blunt at both ends, like a chin rest
        strip += 0.12 * rng.uniform(1, 3.3) ** 2 * draw_hyoid(rng, along, across)
    for _ in range(rng.integers(0, 2 if real else 3)):
        edge = ALONG - rng.uniform(-16, 16) + rng.uniform(-0.5, 0.5) * DEPTH
        strip += rng.uniform(-0.9, 0.9) * soft_step(edge, rng.uniform(0.8, 7))
    if rng.random() < 0.3:
        strip += rng.uniform(-0.25, 0.35) * soft_step(_slanted(rng, rng.uniform(-7, 12)), rng.uniform(0.8, 4))
    if rng.random() < 0.15:
        strip += rng.uniform(-0.12, 0.08) * (
            np.abs(_slanted(rng, rng.uniform(-3, 9))) < rng.uniform(0.06, 0.15)
        )
    if rng.random() < 0.25:  # a chin rest, a collar or the bright edge of the field
        line = _slanted(rng, border_mm - rng.uniform(3, 9))
        below = soft_step(-line, rng.uniform(0.15, 1.5)) * soft_step(
            lower_mm - rng.uniform(0.2, 1) - DEPTH, 0.3
        )
        strip += rng.uniform(0.2, 2.5) * below
    return strip + rng.uniform(0, 0.06) * texture(rng, SHAPE, (50, 35)) + rng.uniform(-0.015, 0.03) * DEPTH


def _smear(rng: np.random.Generator, strip: Array, lower_mm: Array) -> Array:
    """Toward the chin the jaw leaves the focal trough, and other bone is drawn out in streaks over it."""
    zone = soft_step(rng.choice([-1, 1]) * ALONG - rng.uniform(-9, 5), 3) * soft_step(DEPTH - lower_mm, 0.3)
    streaks = rng.uniform(0.02, 0.07) * texture(rng, SHAPE, (rng.uniform(3, 5), rng.uniform(30, 90)))
    faded = rng.uniform(0, 0.6) * np.maximum(strip - rng.uniform(0.6, 0.8), 0)
    return strip + zone * (streaks - faded)


def _plate(rng: np.random.Generator, border_mm: float) -> Array:
    """How much of each pixel a bone plate covers: a bar or a chain of rings, with screw holes."""
    across = _slanted(rng, border_mm + rng.uniform(1, 9), 0.5)
    along = rng.choice([-1, 1]) * ALONG + rng.uniform(-8, 25)
    pitch_mm, radius_mm = rng.uniform(5, 9), rng.uniform(1.8, 3.6)
    from_hole = np.hypot(across, along - np.maximum(np.round(along / pitch_mm), 0) * pitch_mm)
    from_bar = np.hypot(across, np.minimum(along, 0))
    inside = np.maximum(radius_mm - from_hole, rng.uniform(0.4, 1) * radius_mm - from_bar)
    hole = rng.uniform(-0.4, 1) * soft_step(0.5 * radius_mm - from_hole, 0.12)
    return soft_step(inside, rng.uniform(0.06, 0.16)) * (1 - hole)


def compressed(rng: np.random.Generator, strip: Array) -> Array:
    """As a small JPEG holds it: square pixels of 0.1 to 0.2 mm, in blocks."""
    size = np.multiply(SHAPE, STEP_MM)[::-1] / rng.uniform(0.1, 0.2)
    low, gain = strip.min(), rng.uniform(50, 200) / (np.ptp(strip) + 1e-6)
    small = cv2.resize((strip - low) * gain, size.astype(int), interpolation=cv2.INTER_AREA).astype(np.uint8)
    encoded = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 92))])[1]
    return (
        cv2.resize(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE).astype(np.float32), SHAPE[::-1]) / gain + low
    )


def expose(rng: np.random.Generator, strip: Array, real: bool) -> Array:
    """Another unit's tone curve, resolution, edge enhancement, noise and bit depth."""
    floor = float(np.sort(strip[::8, ::8], axis=None)[20]) - rng.uniform(-0.03, 1.2)
    strip = np.maximum(strip - floor, 0) ** rng.uniform(0.6, 1.7)
    strip /= strip[::4, ::4].std() * 2.3 + 1e-6
    if rng.random() < 0.5:
        strip = cv2.GaussianBlur(strip, (0, 0), rng.uniform(0.3, 0.8), sigmaY=rng.uniform(0.4, 1.6))
    if rng.random() < 0.08:  # the jaw lay outside the focal trough
        strip = cv2.GaussianBlur(strip, (0, 0), rng.uniform(1, 4), sigmaY=rng.uniform(1.5, 3.5))
    if rng.random() < 0.4:
        size = int(rng.choice([3, 5, 9, 21]))
        strip += rng.uniform(0.2, 1.5 if size < 9 else 0.8) * (strip - cv2.blur(strip, (size, 2 * size - 1)))
    grain = rng.uniform(1, 2.2)
    strip += rng.uniform(0.2, 1) ** 2 * (0.045 if real else 0.055) * texture(rng, SHAPE, (grain, grain / 2))
    if rng.random() < 0.25:
        return compressed(rng, strip)
    levels = rng.uniform(25, 200)
    return np.round(strip * levels) / levels


def sample(real: list[Cortex], drawn: list[Cortex], rng: np.random.Generator) -> tuple[Array, ...]:
    """The input; both margins' depths in mm; which to learn from; where the border shows; erosion."""
    pool = real if real and rng.random() < 0.68 else drawn
    cortex = pool[rng.integers(len(pool))]
    strip, lower_mm, width_mm, sure = _warp(rng, cortex)

    eroded = rng.random() < 0.14 and width_mm.min() > 2.2
    if eroded:
        layered_mm = rng.uniform(1, width_mm.min() - 0.9)
        width_mm = width_mm - np.float32(layered_mm)
        lost = draw_erosion(rng, DEPTH - lower_mm - width_mm, layered_mm, STEP_MM)
        strip = strip - rng.uniform(0.18, 0.5) * lost * np.maximum(strip, 0.5)
    elif rng.random() < 0.1 and width_mm.min() > 2.2:
        strip = _smear(rng, strip, lower_mm)
    strip = _overlay(rng, strip, lower_mm, cortex.real)

    visible = (lower_mm > DEPTHS_MM[2]) & (lower_mm < DEPTHS_MM[-12])
    if rng.random() < 0.06:
        plate = _plate(rng, float(lower_mm.mean()))
        metal = np.percentile(strip[::8, ::8], 90) + rng.uniform(0.25, 1.2)
        strip = strip + rng.uniform(0.7, 1) * plate * (metal - strip)
        over_cortex = (plate > 0.5) & (lower_mm - 0.2 < DEPTH) & (lower_mm + width_mm + 0.3 > DEPTH)
        visible &= np.convolve(over_cortex.any(0), np.ones(9), "same") == 0
    strip = expose(rng, strip.astype(np.float32), cortex.real)
    if rng.random() < 0.1:  # burnt out: everything below some level is black
        rows = np.searchsorted(DEPTHS_MM, lower_mm + 0.4).clip(0, SHAPE[0] - 1)
        rim = cv2.blur(strip, (9, 3))[rows, np.arange(SHAPE[1])]
        black = np.median(rim) + rng.uniform(-0.4, 0.45)
        strip, visible = np.maximum(strip, black), visible & (rim > black)
    if rng.random() < 0.16:  # the picture ends, or a frame begins
        above = _slanted(rng, float(lower_mm.mean()) + rng.uniform(-6, 7), 0.4)
        above = above - np.float32(rng.uniform(0, 0.015) * (rng.random() < 0.5)) * (30 - ALONG**2)
        first = (above > 0).argmax(0)
        fills = (
            strip.min() - rng.uniform(0, 0.6),
            strip.max() + rng.uniform(0, 2),
            strip[first, np.arange(SHAPE[1])],
        )
        strip = strip + soft_step(-above, rng.choice([0.06, 0.06, 0.15, 0.3])) * (
            fills[rng.integers(3)] - strip
        )
        visible &= lower_mm > DEPTH[0, 0] - above[0] + 0.2
    margins_mm = np.stack([lower_mm, lower_mm + width_mm])
    learn = np.stack([visible, visible * sure * (margins_mm[1] < DEPTHS_MM[-3])])
    targets = (margins_mm, learn, visible, np.array(eroded))
    return margins_input(strip.astype(np.float32)), *(each.astype(np.float32) for each in targets)
