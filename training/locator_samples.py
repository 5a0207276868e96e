"""Training pictures for the locator: real and drawn jaws, made toothless, reframed and re-exposed."""

import cv2
import numpy as np

from mandiscan.panoramic.frame import THUMBNAIL_PX
from mandiscan.panoramic.locate import View
from mandiscan.panoramic.networks import Array, locator_input
from mandiscan.phantoms.panoramic import draw_panoramic
from mandiscan.phantoms.panoramic_bone import soft_step, texture

ROWS, COLUMNS = THUMBNAIL_PX
Y, X = np.meshgrid(*(np.linspace(-1, 1, size, dtype=np.float32) for size in THUMBNAIL_PX), indexing="ij")
Jaws = list[tuple[Array, Array]]


def shrink(image: Array, mask: Array) -> tuple[Array, Array]:
    size = (320, 160)
    small_image, small_mask = (cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (image, mask))
    return small_image.astype(np.float32) / 255, small_mask.astype(np.float32) / 255


def phantom_jaw(seed: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    phantom = draw_panoramic(
        rng.uniform(1.2, 6),
        seed=seed,
        mm_per_px=0.25,
        size=rng.uniform(0.85, 1.05),
        toothless=rng.random() < 0.3,
        hyoid_over_cortex=rng.random() < 0.3,
    )
    mask = cv2.fillPoly(np.zeros_like(phantom.pixels), [phantom.outline_px.round().astype(np.int32)], 255)
    return shrink(phantom.pixels, mask)


def look_up(picture: Array, x: Array, y: Array, border: int = cv2.BORDER_REPLICATE) -> Array:
    """Sample at coordinates that run from -1 to 1 over the picture."""
    rows, columns = picture.shape
    at = [((each + 1) * (size - 1) / 2).astype(np.float32) for each, size in ((x, columns), (y, rows))]
    return cv2.remap(picture, *at, cv2.INTER_LINEAR, borderMode=border)


def _body(mask: Array) -> tuple[Array, Array, Array]:
    """For each column: its place from -1 to 1 across the jaw, and the rows of the ridge and the border."""
    bone = mask > 0.5
    left, right = np.flatnonzero(bone.any(0))[[0, -1]]
    across = (2 * np.arange(bone.shape[1]) - left - right) / (right - left)
    inner = np.abs(across) < 0.52
    ridge, border = bone.argmax(0), len(bone) - bone[::-1].argmax(0)
    return across, np.polyval(np.polyfit(across[inner], ridge[inner], 2), across), border


def without_teeth(
    rng: np.random.Generator, jaw: tuple[Array, Array], donor: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Resorb the ridge by up to 60%, and put the mouth of a toothless `donor` above it."""
    (image, mask), flip = jaw, rng.choice([-1, 1])
    across, ridge, border = _body(mask)
    donor_across, donor_ridge, _ = _body(donor[1])
    lost = rng.uniform(0.05, 0.6) * (1 - rng.uniform(0, 0.5) * np.exp(-((across / 0.2) ** 2)))
    ridge = ridge + lost * (border - ridge) * np.clip(1 - np.abs(across / 0.68) ** 5, 0, 1)
    above = ridge - np.arange(len(image))[:, None]
    height = rng.uniform(0.75, 0.95) * ridge[np.abs(across).argmin()]
    columns = np.interp(flip * across, donor_across, np.arange(len(donor_across)))
    rows = np.interp(flip * across, donor_across, donor_ridge) - 4 - above * rng.uniform(0.7, 1)
    mouth = cv2.remap(
        donor[0], np.float32(columns + 0 * rows), np.float32(rows), cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
    )
    mouth *= rng.uniform(0.65, 1.05) * image[mask > 0.5].mean() / donor[0][donor[1] > 0.5].mean()
    cleared = soft_step(above, rng.uniform(0.6, 2)) * soft_step(height - above, 6)
    ramus = cv2.blur(mask * (np.abs(across) > 0.58), (5, 5))
    cleared = cleared * soft_step(0.68 - np.abs(across), 0.04) * (1 - ramus)
    return np.float32(image + cleared * (mouth - image)), np.float32(mask * (1 - cleared))


def other_anatomy(rng: np.random.Generator, real: Jaws) -> Array:
    """Skull, teeth and bone from the top of an image, in no order that makes a jaw."""
    top = real[rng.integers(len(real))][0][: rng.integers(40, 80)]
    turn, zoom = rng.uniform(0, 2 * np.pi), rng.uniform(0.5, 1.3)
    x, y = np.cos(turn) * X * 2 + np.sin(turn) * Y, np.cos(turn) * Y - np.sin(turn) * X * 2
    return look_up(top, zoom * x / 2 + rng.uniform(-1, 1), zoom * y * 2, cv2.BORDER_REFLECT)


def place_jaw(
    rng: np.random.Generator, jaw: tuple[Array, Array], real: Jaws, tight: bool
) -> tuple[Array, Array]:
    """The jaw as another unit might frame it: smaller, bent, tilted, with more of the head round it."""
    wide = rng.uniform(0.85, 1.15) if tight else 0.78 + rng.triangular(0, 0.25, 1.05)
    tall = rng.uniform(0.9, 1.15) if tight else 0.9 + rng.triangular(0, 0.2, 0.85)
    x = X * wide + rng.uniform(-0.07, 0.07)
    y = Y * tall - rng.uniform(-0.1, 1) * (tall - 1)
    if rng.random() < 0.15:  # cut off above the chin
        y = y - rng.uniform(0.1, 0.5) * (Y + 1) / 2
    tilt = rng.normal(0, 0.04)
    x, y = x - tilt * y / 2, y + 2 * tilt * x + rng.uniform(-0.3, 0.4) * (np.minimum(x * x, 1.2) - 0.2)
    x = x * (1 + rng.uniform(-0.06, 0.1) * y + rng.uniform(-0.35, 0.2) * (np.minimum(x * x, 1) - 1))
    x, y = (each + 0.015 * texture(rng, X.shape, (50, 60)) for each in (x, y))
    x = x * rng.choice([-1, 1])
    image, mask = look_up(jaw[0], x, y), look_up(jaw[1], x, y, cv2.BORDER_CONSTANT)

    around = other_anatomy(rng, real) * rng.uniform(0.5, 1.4)
    spine = (0.45 + 0.12 * np.sin(y * rng.uniform(12, 22)) + 0.1 * texture(rng, X.shape, (5, 7))).clip(0)
    around += np.clip((np.abs(x) + 0.1 * y * y - rng.uniform(1.05, 1.35)) * 12, 0, 1) * (spine - around / 2)
    outside = np.clip(np.maximum(np.abs(x) - rng.uniform(0.9, 0.98), -y - 0.95) * rng.uniform(6, 30), 0, 1)
    image += outside * (around * np.clip(1.1 - rng.uniform(0.3, 1) * (y + 0.3), 0.1, 1.1) - image)
    if rng.random() < 0.3:  # the neck's soft tissue, as bright as the jaw
        image += rng.uniform(0, 0.5) * soft_step(y - rng.uniform(0, 0.7), 0.3) * (1 - image)
    for _ in range(rng.integers(0, 5)):  # the hyoid, the other side's ghost, air spaces, a chin rest
        across = np.abs(x) - rng.uniform(0, 1)
        down = y - rng.uniform(-0.3, 1.2) - rng.uniform(-0.6, 0.4) * across
        spread = (across / rng.uniform(0.1, 0.4)) ** 2 + (down / rng.uniform(0.02, 0.15)) ** 2
        image += rng.uniform(-0.1, 0.25) * np.exp(-np.minimum(spread * spread, 30))
    return add_metal(rng, np.ascontiguousarray(image, np.float32), mask), mask


def add_metal(rng: np.random.Generator, image: Array, mask: Array) -> Array:
    """A lead collar's peak or shoulder, implants, and a plate."""
    if rng.random() < 0.15:
        centre = rng.normal(0, 0.08) if rng.random() < 0.7 else rng.uniform(-1, 1)
        peak = rng.uniform(0.4, 0.95) + rng.uniform(0.3, 5) * np.hypot(X - centre, 0.03)
        image += soft_step(Y - peak, 0.02) * (1.1 - image)
    bone = np.argwhere(mask[ROWS // 2 :] > 0.5)[:, ::-1] + (0, ROWS // 2)
    if len(bone) and rng.random() < 0.2:
        for start in bone[rng.integers(len(bone), size=rng.integers(1, 5))]:
            step = rng.normal((0, -10), (2, 2)) if rng.random() < 0.8 else rng.normal(0, (30, 8))
            cv2.line(image, start, np.int32(start + step), 1.1, int(rng.integers(2, 4)))
    return image


def not_panoramic(rng: np.random.Generator, real: Jaws) -> Array:
    """Close-ups like intraoral films, a picture on its side, scrambled anatomy, CT-like discs, noise."""
    image, kind = real[rng.integers(len(real))][0], rng.integers(6)
    if kind < 2:
        x, y = (X, Y) if rng.random() < 0.7 else (Y, X)
        span = rng.uniform(0.12, 0.4)
        return look_up(image, x * span + rng.uniform(-0.6, 0.6), y * span * 1.7 + rng.uniform(-0.3, 0.5))
    if kind == 2:
        return look_up(image, Y * rng.uniform(0.4, 1.1) + rng.uniform(-0.4, 0.4), X * rng.choice([-1, 1]))
    noise = sum(
        rng.uniform(0, 0.15) * texture(rng, X.shape, (g, g * 2)) for g in rng.uniform(1, 40, 3) ** 0.9
    )
    picture = other_anatomy(rng, real) if rng.random() < 0.6 else 0.4 + noise
    if rng.random() < 0.5:
        picture = np.where(X < 0, picture, picture[:, ::-1])
    if kind > 3:
        radius = np.hypot(X / rng.uniform(0.5, 1.1), (Y - rng.uniform(-0.4, 0.2)) / rng.uniform(0.6, 1.1))
        picture = picture * (radius < 1) + rng.uniform(0, 0.5) * (np.abs(radius - 0.9) < rng.uniform(0, 0.1))
    return picture.astype(np.float32)


def expose(rng: np.random.Generator, image: Array, mask: Array) -> tuple[Array, Array]:
    """Another unit's lighting, sharpness, noise, frame and lettering."""
    light = texture(rng, X.shape, (90, 70))
    image = np.clip(image, 0, None) ** rng.uniform(0.6, 1.5) * (1 + rng.uniform(0, 0.2) * light)
    image += rng.uniform(0, 0.05) * texture(rng, X.shape, (60, 30)) + rng.uniform(-0.1, 0.1) * Y
    image += rng.uniform(-0.7, 1.2) * (image - cv2.blur(image, (int(rng.choice([3, 9, 25])),) * 2))
    image += rng.uniform(0, 0.012) * rng.standard_normal(X.shape, dtype=np.float32)
    image = np.clip(image, rng.uniform(-0.2, 0.1), rng.uniform(0.7, 1.5))
    if rng.random() < 0.4:
        tilt = rng.normal(0, 0.04) * (rng.random() < 0.4)
        edge = np.maximum(
            np.abs(X - tilt * Y / 2) - rng.uniform(0.88, 1), np.abs(Y + 2 * tilt * X) - rng.uniform(0.85, 1)
        )
        frame = np.clip(edge * rng.uniform(15, 200), 0, 1)
        image, mask = image + frame * (rng.choice([-0.1, 1.2]) - image), mask * (1 - frame)
    image = np.ascontiguousarray(image, np.float32)
    for _ in range(rng.integers(0, 3)):
        row, column = rng.choice([2, ROWS - 7, rng.integers(ROWS - 7)]), rng.integers(COLUMNS - 8)
        letters = image[row : row + rng.integers(2, 7), column : column + rng.integers(3, 60)]
        letters[rng.random(letters.shape) < 0.5] = rng.choice([0, 1.2])
    return image, mask


def sample(real: Jaws, phantoms: Jaws, rng: np.random.Generator) -> tuple[Array, ...]:
    view = View(rng.choice(len(View), p=[0.76, 0.06, 0.06, 0.12]))
    if view == View.OTHER:
        image, mask = not_panoramic(rng, real), np.zeros_like(X)
    else:
        jaws = phantoms if rng.random() < 0.1 else real
        image, mask = place_jaw(
            rng, jaws[rng.integers(len(jaws))], real, tight=jaws is phantoms or rng.random() < 0.2
        )
    image, mask = expose(rng, image, mask)
    if view == View.UPSIDE_DOWN:
        image = image[::-1]
    if view == View.NEGATIVE or (view != View.UPRIGHT and rng.random() < 0.3):
        image = 1 - image
    half_mask = cv2.resize(mask.astype(np.float32), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return locator_input(image), half_mask, np.array(view.value)
