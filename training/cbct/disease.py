"""Lesions drawn into a stretch of jaw, and what a scanner then makes of it."""

import numpy as np

from mandiscan.cbct.block import Array
from mandiscan.cbct.mandible.flatten import SAMPLE_MM
from mandiscan.cbct.networks import UNSEEN, lesion_input
from mandiscan.phantoms.cbct_anatomy import mix, ramp
from training.cbct.anatomy import ACROSS, AIR, HEIGHT, PLACES, SHAPE, Stretch, texture

MANDIBLE, TEETH, SCLEROTIC, LYTIC, FRAGMENT, TEETH_WEIGHT, LESION_WEIGHT = range(7)  # the maps of a sample


def _blurred(values: Array, sigmas_mm: Array) -> Array:
    kernels = []
    for size, sigma in zip(SHAPE, sigmas_mm / (1, 1, SAMPLE_MM), strict=True):
        steps = np.arange(size, dtype=np.float32)
        kernel = np.exp(-0.5 * ((steps[:, None] - steps) / float(sigma)) ** 2)
        kernel[kernel < 1e-4] = 0
        kernels.append(kernel / kernel.sum(axis=1, keepdims=True))
    values = (kernels[0] @ values.reshape(SHAPE[0], -1)).reshape(SHAPE)
    return kernels[1] @ values @ kernels[2].T


def _unflattened(rng: np.random.Generator, arch_mm: Array) -> tuple[Array, Array]:
    """x and y of each (place, sample): flattening stretches what lies on the tongue's side of the chin."""
    heading = rng.uniform(1, 1.3) * np.tanh(arch_mm[:, None] / rng.uniform(19, 32))
    cos, sin = np.cos(heading), np.sin(heading)
    return cos.cumsum(axis=0) + ACROSS * sin, sin.cumsum(axis=0) - ACROSS * cos


def _add_lesion(
    rng: np.random.Generator,
    jaw: Stretch,
    density: Array,
    maps: Array,
    plan: tuple[Array, Array],
    least_mm: float,
) -> None:
    """One dense focus, diffuse sclerosis, hole or crater, in place."""
    uniform, chance = rng.uniform, rng.random
    kind = rng.choice(["focus", "diffuse", "hole", "crater"], p=[0.52, 0.02, 0.31, 0.15])
    place = int(rng.integers(3, PLACES - 3))
    section = jaw.depth_mm[:, place]
    inside = np.argwhere(section > min(uniform(1, 4.5), section.max() - 0.7))
    if section.max() < 1:
        return
    level, sample = inside[rng.integers(len(inside))].tolist()
    size_mm = {
        "focus": 4.8 + 11 * chance() ** 2.8,
        "diffuse": uniform(18, 30),
        "hole": 8 + 24 * chance() ** 2.3,
        "crater": 7 + 12 * chance() ** 1.8,
    }[kind]
    radii = max(size_mm, least_mm) / 2 * (np.ones(3) if chance() < 0.5 else np.exp(rng.normal(0, 0.17, 3)))
    if kind == "crater" or (kind == "focus" and chance() < 0.1):
        top = int(np.nonzero((section > 0.5).any(axis=1))[0][-1])
        if top > SHAPE[0] - 3:
            return
        level, sample = top + uniform(-3, 1), int(section[top - 1].argmax() + rng.integers(-2, 3)) % SHAPE[2]
        if kind == "focus":  # a socket that has filled with dense bone
            radii = np.array([uniform(5, 8), *uniform(2.7, 4, 2)])
            level -= radii[0] * uniform(0.5, 1.2)
    elif kind == "diffuse":
        radii[1:] *= uniform(1, 2)
    reach = int(1.4 * radii.max()) + 3
    box = np.s_[
        max(int(level) - reach, 0) : int(level) + reach + 1, max(place - reach, 0) : place + reach + 1
    ]
    x, y = (each[box[1]] - each[place, sample] for each in plan)
    steps = [
        each / radius for each, radius in zip((HEIGHT[box[0]] - level, x, y), radii.tolist(), strict=True)
    ]
    within = (1 - np.sqrt(steps[0] ** 2 + (steps[1] ** 2 + steps[2] ** 2))) * float(radii.min())
    if chance() < 0.5:
        within += uniform(0, 0.16) * min(float(radii.min()), 6) * texture(rng, 1.5)[box]
    if (maps[SCLEROTIC : LYTIC + 1, *box].any(axis=0) & (within > -1.5)).any():
        return
    old, depth, teeth = density[box], jaw.depth_mm[box], maps[TEETH][box]
    shape = ramp(within, 0.5 + 2.2 * chance() ** 1.5)
    grain = texture(rng, rng.choice([0.2, 0.4, 0.8]))[box] * rng.choice([0, 0.02, 0.05]).item()
    marrow = ramp(depth - uniform(0.6, 2.2), 0.7)
    if jaw.marrow is not None and chance() < 0.4:
        marrow = np.minimum(marrow, jaw.marrow[box])
    spared = teeth * (chance() < 0.45)
    if kind in ("focus", "diffuse"):
        share = shape * (marrow if chance() < 0.5 else ramp(depth, 0.8)) * (1 - spared)
        share = shape if kind == "focus" and size_mm < 11 and chance() < 0.12 else share
        value = uniform(0.78, 1.3 if kind == "focus" else 1.05) + grain
        if chance() < 0.25:
            value = value + uniform(0, 0.12) * texture(rng, 0.8)[box]
        new = mix(old, np.maximum(old, value) if chance() < 0.6 else value, share)
        label, channel, change = shape * (depth > 0), SCLEROTIC, new - old
        clear = (change > 0.22).sum() > max(0.15 * label.sum(), 26)
    else:
        closed = kind == "hole" and chance() < 0.6
        bone = marrow if closed else np.maximum(ramp(depth + 1.5, 1), ramp(old - 0.1, 0.1))
        share = (shape if not closed and chance() < 0.4 else shape * bone) * (1 - spared)
        value = uniform(-0.07, 0.1) + grain
        if not closed and chance() < 0.15:  # moth-eaten
            share *= 1 - uniform(0.2, 0.7) * ramp(texture(rng, 0.8)[box] - 0.7, 0.6)
        if kind == "crater" and chance() < 0.1:
            value = value + AIR * ramp(within - uniform(0, 2), 1)
        new = mix(old, np.minimum(old, value) if chance() < 0.5 else value, share)
        if kind == "crater" and chance() < 0.25:  # the teeth over it are gone too
            gone = (steps[0] > 0) * ramp((1 - np.hypot(steps[1], steps[2])) * float(radii[1]), 0.7)
            new, teeth = mix(new, np.minimum(new, value), gone), teeth * (1 - gone)
        label = shape * (ramp(depth - 0.7) if closed else np.maximum(depth > 0, teeth - spared))
        channel, change = LYTIC, old - new
        clear = (change > 0.1).sum() > max(0.17 * label.sum(), 55) or (change > 0.35).sum() > 40
        if chance() < 0.1:  # a rim of reactive bone
            new = np.maximum(new, uniform(0.5, 0.9) * ramp(0.7 - np.abs(within + 0.7), 0.7) * (depth > 0))
        if radii.min() > 4.5 and chance() < 0.3:
            piece_mm = uniform(1.4, min(float(radii.min()) - 2.2, 4))
            deepest = np.minimum(within, depth + 1)
            centre = np.unravel_index((deepest + 0.5 * texture(rng, 1.5)[box]).argmax(), deepest.shape)
            offsets = (np.broadcast_to(step, deepest.shape) for step in steps)
            scales = (radii * np.exp(rng.normal(0, 0.2, 3))).tolist()
            distance = np.sqrt(sum(((o - o[centre]) * s) ** 2 for o, s in zip(offsets, scales, strict=True)))
            piece = ramp(np.minimum(piece_mm - distance, within - 1.3), 0.8)
            new = mix(new, uniform(0.65, 1.25) + grain, piece)
            maps[FRAGMENT][box] += piece
    maps[TEETH][box] = teeth * (1 - share)
    density[box] = new
    maps[channel][box] += label
    # A small lesion counts for nearly as much as a large one. One that hardly shows does not count.
    weight = float(np.clip(1000 / (label.sum() + 1), 0.4, 4)) ** 0.8 if clear else 0
    maps[LESION_WEIGHT][box][within > (-2.5 if clear else -1)] = weight


def _out_of_view(rng: np.random.Generator, density: Array) -> Array:
    """Cut the stretch as a scanner's field does, in place, and return what is still seen."""
    uniform, normal = rng.uniform, rng.normal
    places = np.arange(PLACES, dtype=np.float32)[:, None] - PLACES / 2
    level = HEIGHT - normal(0, 0.2) * places - normal(0, 0.15) * ACROSS
    seen = np.ones(SHAPE, bool)
    if (draw := rng.random()) < 0.05:  # a single slice, which the product repeats up and down
        density[:] = density[row := rng.integers(9, 26)]
        return seen & (np.abs(HEIGHT - row) <= 2)
    if draw < 0.35:
        seen &= level < uniform(18, 48)
    if 0.25 < draw < 0.45:
        seen &= level > uniform(0, 14)
    if rng.random() < 0.25:
        field = rng.choice([-1, 1]) * places + normal(0, 0.7) * ACROSS + normal(0, 0.3) * (HEIGHT - 20)
        beyond = field > uniform(5, 32)
        density[beyond] = AIR
        return seen & ~beyond if rng.random() < 0.7 else seen
    return seen


def scanned(rng: np.random.Generator, jaw: Stretch, least_mm: float = 0) -> tuple[Array, Array]:
    """The network's input for a stretch with several lesions, and the maps that it should give."""
    uniform = rng.uniform
    density, noise = jaw.density.copy(), 0
    if jaw.marrow is not None:
        sigmas_mm = (0.25 + 0.6 * rng.random() ** 1.5) * uniform(0.85, 1.15, 3)
        sigmas_mm[0] = max(sigmas_mm[0], 1.2 * rng.random() ** 2)
        density = _blurred(density, sigmas_mm)
        if rng.random() < 0.3:
            density += uniform(0, 0.9) * (
                np.minimum(density, 1.5) - _blurred(density.clip(max=1.5), sigmas_mm + 0.5)
            )
        noise = (0.008 + 0.09 * rng.random() ** 2.5) * texture(rng, rng.choice([0.2, 0.4, 0.6]))
        density *= 1 / float(
            np.clip(np.percentile(density[::2, ::2][jaw.depth_mm[::2, ::2] > 0], 80), 0.75, 1)
        )
        density += (
            uniform(0, 0.04) * texture(rng, 6) + uniform(-0.12, 0.1) * ramp(jaw.depth_mm, 6) * rng.random()
        )
    if early := rng.random() < 0.6:
        density += noise
    maps = np.zeros((7, *SHAPE), np.float32)
    maps[MANDIBLE], maps[LESION_WEIGHT], maps[TEETH_WEIGHT] = (
        ramp(jaw.depth_mm, 0.8),
        1,
        jaw.teeth is not None,
    )
    if jaw.teeth is not None:
        maps[TEETH] = jaw.teeth
    elif least_mm:  # too coarse to tell the roots, which its contour includes
        maps[TEETH_WEIGHT] = jaw.depth_mm > 0
    if jaw.lytic is not None:
        maps[LYTIC] = jaw.lytic
    plan = _unflattened(rng, jaw.arch_mm)
    for _ in range(rng.choice([0, 2, 5, 8], p=[0.2, 0.25, 0.35, 0.2])):
        _add_lesion(rng, jaw, density, maps, plan, least_mm)
    density = (density if early else density + noise) * uniform(0.85, 1.17) + rng.normal(0, 0.03)
    if rng.random() < 0.12:
        density = np.minimum(density, uniform(0.9, 1.8))
    seen = _out_of_view(rng, density) & (jaw.density > UNSEEN)
    if seen.any(axis=(1, 2)).sum() == 5:
        maps[:] = maps[:, [np.nonzero(seen.any(axis=(1, 2)))[0][2]]]
    maps[:TEETH_WEIGHT] *= seen & ((density != AIR) | (jaw.depth_mm < -9))
    flip = np.s_[..., :: rng.choice([-1, 1]), :]
    voxels = lesion_input(np.where(seen, density, np.nan), jaw.arch_mm)
    return np.ascontiguousarray(voxels[flip]), np.ascontiguousarray(
        (maps[..., ::2] + maps[..., 1::2])[flip] / 2
    )
