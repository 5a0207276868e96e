"""Stretches of healthy flattened jaw, drawn to vary more than real ones do.

Arrays are (heights, places, samples), as `cbct.mandible.flatten` gives them. Soft tissue is 0, cortex is 1,
and lengths are in mm. The ranges were set by eye, from anatomy books' figures and the nine public scans.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline

from mandiscan.cbct.block import Array
from mandiscan.cbct.mandible.flatten import HEIGHTS, OFFSETS_MM
from mandiscan.phantoms.cbct_anatomy import mix, ramp

PLACES = 64
SHAPE = (HEIGHTS, PLACES, len(OFFSETS_MM))
HEIGHT = np.arange(HEIGHTS, dtype=np.float32)[:, None, None]
ACROSS = OFFSETS_MM.astype(np.float32)
AIR = -0.6

# A usual jaw's half-width and middle, at these places along the arch (rows) and heights over its border.
KNOT_PLACES, KNOT_HEIGHTS = (0, 14, 28, 45, 58, 68, 82), (3, 10, 17, 24, 31, 45)
HALF_WIDTHS = np.array([
    (6.3, 7, 5.2, 3.7, 3.2, 3), (5, 5.6, 5, 4.5, 4, 3.5), (4.8, 5.3, 5.4, 5, 4.5, 4),
    (4.5, 5.5, 6.8, 6.4, 5.5, 5), (3.8, 4.8, 6.8, 7, 5.5, 4), (3.1, 3.8, 5, 5.5, 4.5, 3.5),
    (2.7, 3, 3.8, 4.2, 3.6, 2.5),
])  # fmt: skip
MIDDLES = np.array([
    (1, -0.3, -0.8, 0, 1.5, 3), (1, 0, -0.5, -0.3, 0.5, 1), (1, 0.5, 0, -0.5, -1, -1.5),
    (2.5, 1.5, 0, -2.5, -4, -5), (3, 2, -0.5, -1.5, -1, 0), (2, 1.5, -0.5, -1, 0, 1), (2, 1, 0, -1, 0, 0),
])  # fmt: skip
# Each tooth's place, its neck's half-widths along and across the arch, and its root's length.
TEETH = np.array([
    (2.6, 1.8, 2.8, 12.5), (7.8, 1.9, 3, 13.5), (13.6, 2.7, 3.7, 16), (20.5, 2.5, 3.4, 14),
    (27.5, 2.6, 3.6, 14.5), (36.5, 4.6, 4.5, 14), (47.5, 4.5, 4.4, 13), (58, 4.3, 4.3, 11),
])  # fmt: skip


@dataclass(frozen=True)
class Stretch:
    arch_mm: Array  # (places,)
    density: Array
    depth_mm: Array  # under the mandible's outline; negative outside
    teeth: Array | None = None  # the share of each sample that is tooth or implant, if that is known
    marrow: Array | None = None  # the share that is not cortex; None for a scanned jaw
    lytic: Array | None = None  # the share that is a hole already


@cache
def _noise(grain_mm: float) -> Array:
    white = np.random.default_rng(round(grain_mm * 10)).standard_normal((112, 144, 160), np.float32)
    smooth = np.fft.irfftn(
        ndimage.fourier_gaussian(np.fft.rfftn(white), grain_mm * np.array([1, 1, 2]), white.shape[-1])
    )
    return (smooth / smooth.std()).astype(np.float32)


def texture(rng: np.random.Generator, grain_mm: float) -> Array:
    """Smooth noise of unit variance."""
    noise = _noise(grain_mm)
    starts = rng.integers(np.subtract(noise.shape, SHAPE))
    return noise[tuple(map(slice, starts, starts + SHAPE))] * rng.choice([-1, 1]).item()


def bump(distance_mm: Array, width_mm: float) -> Array:
    return np.exp(-np.minimum((distance_mm / width_mm) ** 2, 30))


def _surface(knots: Array, along: Array, over_border: Array) -> Array:
    """(heights, places, 1) through a table of values at the knots."""
    mirrored = np.r_[-np.array(KNOT_PLACES[:0:-1]), KNOT_PLACES]
    columns = CubicSpline(mirrored, np.r_[knots[:0:-1], knots])(np.minimum(along.ravel(), 82))
    fine = CubicSpline(KNOT_HEIGHTS, columns.T, bc_type="natural")(np.arange(3, 46))
    places = np.broadcast_arrays(over_border[..., 0] - 3, np.arange(PLACES))
    return ndimage.map_coordinates(fine, places, np.float32, order=1, mode="nearest")[..., None]


def _missing_teeth(rng: np.random.Generator) -> Array:
    """(sides, teeth): a full set, gaps, free ends, or none left."""
    missing = rng.random((2, 8)) < rng.choice([0, 0.1, 0.35, 1], p=[0.3, 0.27, 0.18, 0.25])
    missing[:, 7] |= rng.random() < 0.6
    if rng.random() < 0.25:
        missing |= np.arange(8) >= rng.integers(2, 7, (2, 1))
    return missing


def draw_stretch(rng: np.random.Generator) -> Stretch:
    uniform, normal = rng.uniform, rng.normal
    arch_mm = np.arange(PLACES, dtype=np.float32) + int(np.clip(rng.integers(-42, 28), -32, 16))
    arch = arch_mm[:, None] * uniform(0.88, 1.12) + normal(0, 1.5)
    along = np.abs(arch)

    def by_place(*values: float) -> Array:
        return np.interp(along, (0, 16, 46, 74), values).astype(np.float32)

    def wave(grain_mm: float) -> Array:
        return texture(rng, grain_mm)[0, :, :1]

    floor = uniform(2, 9) + normal(0, 0.05) * (along - 30) + normal(0, 0.025) * arch + 0.6 * wave(6)
    floor += uniform(0, 0.04) * np.maximum(along - uniform(58, 85), 0) ** 2
    floor += uniform(-1, 3) * bump(along - uniform(52, 68), 10) + uniform(0, 5) * bump(along, uniform(8, 20))
    over = HEIGHT - floor

    missing = _missing_teeth(rng)
    nearest = np.abs(along - TEETH[:, 0]).argmin(axis=1)
    gaps = missing[(arch[:, 0] > 0).astype(int), nearest].astype(np.float32)
    gap, long_gap = (ndimage.gaussian_filter1d(gaps, s, mode="nearest")[:, None] for s in (2.5, 7))
    front_mm = uniform(23, 36)
    full = by_place(front_mm, front_mm + uniform(-1, 2), *[front_mm - uniform(0, 8)] * 2)
    atrophy = rng.random() ** 0.8
    lost = uniform(0, 3.5) * gap + atrophy * gap * long_gap**2 * (full - by_place(*uniform(5, 13, 4)))
    lost *= ramp(uniform(58, 72) - along, 34)
    if rng.random() < 0.5:  # a saddle, deepest under the first molar
        lost *= 1 - uniform(0, 0.7) * (1 - bump(along - uniform(26, 44), uniform(14, 26)))
    ramus = uniform(0.5, 2.2) * 3 * np.logaddexp(0, (along - uniform(56, 70)) / 3)
    tall = np.maximum(full - lost, 6.5) + ramus + uniform(0.2, 0.9) * wave(3) + uniform(0, 0.4) * wave(1.5)

    # A resorbed jaw is either what is left of its base, or the whole section made lower.
    squeezed = over * (1 + uniform(0, 1) * np.minimum(lost / tall, 1.2))
    half = _surface(HALF_WIDTHS * uniform(0.75, 1.3) * np.exp(normal(0, 0.12, (7, 6))), along, squeezed)
    half *= 1 - max(uniform(-0.5, 0.65), 0) * gap * ramp(over - tall + 6, 12) * ramp(
        60 - along, 15
    )  # a knife edge
    half = np.maximum(half, 1.6)
    middle = _surface(MIDDLES * uniform(0.3, 1.6) + normal(0, 0.65, (7, 6)), along, over) + normal(0, 1)
    lean = by_place(*normal((-0.16, -0.16, -0.12, -0.08), (0.2, 0.16, 0.14, 0.11)))
    lean -= uniform(0, 0.6) * atrophy * long_gap * bump(along - 42, 18)
    middle += lean * np.clip(over - np.minimum(tall, 28) / 2, -14, 18)
    across = ACROSS - middle
    lingual = ramp(-across, 3)
    top = (
        tall + by_place(*normal(0, (0.15, 0.22, 0.3, 0.4))) * across
    )  # a resorbed ridge slopes, and may be a trough
    trough = (
        np.maximum(atrophy * long_gap * ramp(along - 12, 20), ramp(along - 54, 10)) * uniform(0, 1, 1).item()
    )
    top -= np.minimum(4.5, tall / 3) * trough * bump(across - normal(0, 1), uniform(2, 4))
    roundness = uniform(0.3, 1) * (1 - np.minimum(1.5 * trough, 0.85))
    corner = np.minimum(half, tall / 2) * mix(uniform(0.75, 1), roundness, ramp(over - tall / 2, 4))
    side, end = np.abs(across) - half + corner, np.maximum(-over, over - top) + corner
    depth = corner - np.sqrt(np.maximum(side, 0) ** 2 + np.maximum(end, 0) ** 2)
    depth -= np.minimum(np.maximum(side, end), 0)
    depth += uniform(0.1, 0.45) * texture(rng, 3)
    ridges = uniform(0, 3) * bump(along - uniform(38, 55), 14)
    ridges = ridges * bump(over - np.minimum(uniform(12, 22), tall - 1), uniform(1.5, 4))
    ridges += uniform(0, 3) * bump(along, 3) * bump(over - uniform(6, 12), 3)  # mylohyoid line, genial spine
    if rng.random() < 0.12:  # tori
        ridges += uniform(2, 6) * bump(along - uniform(14, 26), uniform(4, 9)) * bump(over - tall + 7, 4)
    depth += ridges * lingual

    near_crest = ramp(over - tall + 6, 10)
    plate = uniform(1, 3.6) * by_place(*uniform((0.7, 0.85, 0.9, 0.6), (1.2, 1.15, 1.3, 1.1)))
    plate = plate * (1 - uniform(-0.1, 0.65) * near_crest)
    plate += uniform(0, 2) * bump(along - uniform(40, 58), 11) * bump(over - uniform(14, 24), 6)
    symphysis = uniform(0, 4) * bump(along, uniform(5, 15)) * bump(over - uniform(4, 14), uniform(5, 10))
    plate = plate + lingual * (symphysis + uniform(0.3, 1) * ridges + uniform(-0.3, 0.2) * plate)
    border = uniform(1.8, 5.6) * by_place(uniform(0.8, 1.4), 1, uniform(0.7, 1), uniform(0.4, 0.9))
    plate = mix(plate, border, ramp(border + 1 - over, 5))
    plate *= 1 - uniform(0, 0.9) * ramp(over - top + 2.5, 2) * (1 - uniform(0, 1) * gap)  # a porous crest
    plate *= 1 + uniform(0.05, 0.22) * texture(rng, 3)
    marrow = ramp(depth - plate, uniform(0.7, 2))

    level = by_place(*(uniform(-0.08, 0.3) + uniform((0, -0.03, -0.1, -0.12), (0.3, 0.18, 0.08, 0.05))))
    alveolar = ramp(over - tall * uniform(0.45, 0.8) + 2 * wave(6), uniform(4, 14))
    level = level + uniform(0, 0.58) * alveolar * ramp(uniform(52, 75) - along, 14)
    level += uniform(0, 0.55) * bump(arch, uniform(1.5, 7)) * bump(over - uniform(4, 18), uniform(5, 14))
    for _ in range(rng.integers(3)):  # pockets of fat
        pocket = bump(along - uniform(18, 66), uniform(4, 14)) * bump(over - uniform(7, 18), uniform(3, 8))
        level = mix(level, uniform(-0.1, 0.03), np.minimum(pocket * uniform(0.5, 1.4), 1))
    level = level + (0.25 + np.maximum(level, 0)) * (
        uniform(0.05, 0.22) * texture(rng, 3) + uniform(0.03, 0.2) * texture(rng, 1.5)
    )
    level = np.clip(level, -0.12, 0.56 + 0.18 * np.maximum(alveolar, bump(along, 10)))
    if rng.random() < 0.6:  # dense bone round the lingual canals, on the tongue's side of the midline
        knot = bump(arch - normal(0, 1), uniform(1.8, 4.5)) * bump(
            over - uniform(5, 16) + normal(0, 0.4) * across, uniform(1.5, 4)
        )
        knot *= bump(np.maximum(across + uniform(-3, 5), 0), 2.5) * (1 + 0.25 * texture(rng, 0.8))
        level = mix(level, uniform(0.7, 1.05), np.clip(knot * uniform(1, 2), 0, 1))
    if rng.random() < 0.4:  # and a thicker plate beside it
        bulge = bump(arch - normal(0, 2.5), uniform(2.5, 5)) * bump(over - uniform(6, 14), uniform(2, 4.5))
        marrow = marrow * ramp(depth - plate - uniform(1, 3) * bulge * lingual, 1.5)
    if rng.random() < 0.5:  # marrow spaces and knots of trabeculae, a few mm wide
        level += uniform(0, 0.5) * ramp(texture(rng, 1.5) - uniform(1.7, 2.5), 0.8)
        level *= 1 - uniform(0.3, 1) * ramp(texture(rng, 1.5) - uniform(1, 2), 0.8)
    struts = texture(rng, rng.choice([0.4, 0.6, 0.8]))
    struts = struts + uniform(0, 0.4) * (struts**2 - 1)
    spongy = np.clip(level + uniform(0.3, 1.2) * (0.06 + 0.3 * np.clip(level, -0.08, 0.4)) * struts, -0.15, 1)
    compact = 1.05 - uniform(0, 0.3) * near_crest + uniform(-0.15, 0.1) * lingual + 0.05 * texture(rng, 3)
    compact *= by_place(uniform(0.8, 1.05), 1, uniform(0.95, 1.1), uniform(0.75, 1.15))
    density = _carve_canals(rng, mix(compact, spongy, marrow), along, across, over, tall)

    outside = _surroundings(rng, depth, over - tall, over, across)
    density = mix(outside, density, ramp(depth, 0.8))
    teeth = np.zeros(SHAPE, np.float32)
    _add_teeth(rng, density, teeth, arch, middle, floor + tall - ramus, floor, depth, missing)
    if rng.random() < 0.45:  # in a CBCT, the teeth darken the slices that they are in
        band = ramp(over - tall + uniform(4, 16), uniform(8, 20)) * (
            1 - uniform(0, 1) * ramp(density - 1.2, 0.5)
        )
        density *= 1 - uniform(0.1, 0.42) * band * by_place(*uniform(0.4, 1, 4))
        necks = bump(over - tall - uniform(-1, 3), uniform(2, 4)) * (1 - gap) * ramp(along - 14, 10)
        density *= 1 - necks * np.clip(uniform(0, 0.35) + 0.12 * texture(rng, 1.5), 0, 0.6)
    return Stretch(arch_mm, density, depth, teeth, marrow)


def _carve_canals(
    rng: np.random.Generator, density: Array, along: Array, across: Array, over: Array, tall: Array
) -> Array:
    """The mandibular canal, which opens at the mental foramen and runs on as the incisive canal."""
    uniform = rng.uniform
    foramen_mm, radius_mm = uniform(20, 32), uniform(0.9, 2.1)
    heights = (uniform(8, 13), uniform(10, 16), uniform(7, 11), uniform(8, 14), uniform(18, 30))
    course = np.interp(along, (5, foramen_mm, foramen_mm + 10, 58, 82), heights).astype(np.float32)
    rise = (over - np.minimum(course, tall - 1.5)) ** 2
    canal = np.sqrt(rise + (across + uniform(-0.5, 2) * ramp(along - 36, 14)) ** 2)
    canal += ramp(foramen_mm - 2 - along, 3) * (uniform(0.4, 1.5) + 3 * ramp(8 - along, 8))
    opening = np.sqrt(
        rise + (along - foramen_mm - uniform(0, 0.6) * across) ** 2 + np.minimum(across, 0) ** 2
    )
    distance = np.minimum(canal, opening - uniform(-0.2, 0.6)) - radius_mm
    walled = np.maximum(density, uniform(0.1, 0.75) * ramp(0.7 - distance, 0.7))
    lingual_canal = bump(along, 0.9) * bump(over - uniform(8, 16) + 0.5 * across, 0.9) * (across < 1)
    return mix(walled, 0.02, np.maximum(ramp(-distance, 0.7), uniform(0, 0.8) * lingual_canal))


def _surroundings(
    rng: np.random.Generator, depth: Array, over_crest: Array, over: Array, across: Array
) -> Array:
    """Muscle and fat, air in the mouth and round the face, the upper jaw, and stones."""
    uniform = rng.uniform
    smooth = texture(rng, 6)
    tissue = uniform(0, 0.05) * np.clip(2 * texture(rng, 3), -1.5, 1)
    skin = ramp(np.maximum(across - uniform(9, 26), -over - uniform(4, 14)) + 1.5 * smooth, 1)
    mouth = ramp(texture(rng, 3) + smooth - uniform(-1, 3.5), 0.4) * ramp(over_crest + uniform(-4, 8), 1)
    tissue = mix(tissue, AIR, np.maximum(skin, mouth) * ramp(-depth - uniform(0.7, 2.5), 1))
    if rng.random() < 0.5:
        upper = ramp(over_crest - uniform(9, 24) + 2 * smooth, 1) * ramp(
            5 - np.abs(across - uniform(-5, 5)), 1
        )
        tissue = mix(tissue, uniform(0.4, 1.5), upper * ramp(texture(rng, 3) + uniform(-1, 1), 0.3))
    if rng.random() < 0.3:
        stones = ramp(texture(rng, 1.5) - uniform(2.3, 3.2), 0.4) * ramp(-depth - 1.5, 1)
        tissue = mix(tissue, uniform(0.4, 1.2), stones)
    return tissue


def _add_teeth(
    rng: np.random.Generator,
    density: Array,
    teeth: Array,
    arch: Array,
    middle: Array,
    crest: Array,
    floor: Array,
    depth: Array,
    missing: Array,
) -> None:
    """Teeth with their fillings and braces, implants, bridges and healing sockets, in place."""
    uniform, normal = rng.uniform, rng.normal
    dentine, enamel, metal = uniform(0.72, 1.2), uniform(1.3, 1.9), uniform(2, 5)
    girth, reach, bare_mm = uniform(0.85, 1.2), uniform(0.8, 1.3), 1 + 5 * rng.random() ** 2
    treated, implanted = rng.choice([0, 0.15, 0.5]), rng.choice([0, 0, 0.15, 0.5])
    wall, ligament, braces, slope = uniform(0.3, 0.9), uniform(0, 0.3), rng.random() < 0.1, normal(0.1, 0.12)
    inward_mm = uniform(0, 2.5)  # molars stand on the tongue's side of the bone
    for side, number in np.ndindex(2, 8):
        place, along_mm, across_mm, root_mm = TEETH[number].tolist()
        sign = 2 * side - 1
        offsets = sign * arch[:, 0] - place - normal(0, 0.5)
        at = int(np.abs(offsets).argmin())
        if abs(offsets[at]) > 4:
            continue
        kind = "tooth"
        if missing[side, number]:
            kinds, shares = ("implant", "socket", "pontic", ""), (implanted, 0.12, 0.06, 0.82 - implanted)
            if not (kind := rng.choice(kinds, p=shares)):
                continue
        reach_places = 13 if number == 7 else 9
        box = np.s_[:, max(at - reach_places, 0) : at + reach_places + 1]
        top = float(crest[at, 0])
        neck, level = top + bare_mm + normal(0, 0.6), int(np.clip(top - 2, 0, HEIGHTS - 1))
        lean = float(middle[level, at, 0] - middle[max(level - 11, 0), at, 0]) / 11 + normal(0.03, 0.1)
        up, aside = HEIGHT - neck, offsets[box[1], None]
        out = (
            ACROSS
            - float(middle[level, at, 0])
            - normal(-0.3, 0.5)
            + (number > 4) * inward_mm
            - lean * (HEIGHT - level)
        )
        tilt = slope * min(number / 4, 1) + normal(0, 0.08)
        buried = number == 7 and kind == "tooth" and rng.random() < 0.45
        if buried:
            tilt, up = uniform(-0.3, 1.6), up + uniform(4, 11)
            out = ACROSS - float(middle[max(level - 5, 0), at, 0])
        up, aside = (
            up * float(np.cos(tilt)) - aside * float(np.sin(tilt)),
            aside * float(np.cos(tilt)) + up * float(np.sin(tilt)),
        )
        length = min(root_mm * reach + normal(0, 1), max(neck - float(floor[at, 0]) - 5, 5))
        old, bone = density[box], ramp(depth[box], 0.8)
        if kind == "implant":
            radius = uniform(1.6, 2.5) * (1 + uniform(0, 0.02) * np.minimum(up, 0))
            ends = np.minimum(up + length + 1, rng.choice([-bare_mm, 3, 8]).item() - up)
            share = ramp(np.minimum(radius - np.sqrt(aside**2 + out**2), ends), 0.8)
            shadow = bump(out, 2.5) * bump(aside, uniform(4, 8)) * ramp(ends, 2)
            density[box] = mix(old - uniform(0, 0.5) * shadow, metal if rng.random() < 0.8 else 1.6, share)
            teeth[box] = np.maximum(teeth[box], share)
            continue
        taper = np.clip(1 + up / length, 0, 1) ** uniform(0.22, 0.6) * girth
        crown = 1 + 0.3 * ramp(up - 2, 4)
        fork = ramp(-up - uniform(2, 5), 4) * (
            number >= 5 and rng.random() < (0.85 if kind == "tooth" else 0.3)
        )
        aside = np.abs(aside - uniform(-0.01, 0.025) * np.minimum(up, 0) ** 2) - fork * uniform(2, 3.2)
        wide = along_mm * (1 - 0.55 * fork) * (1 + 0.25 * ramp(up - 3, 4) * (number < 3))
        thick = across_mm * (1 - 0.75 * ramp(up - 5, 7) * (number < 3))
        radius = np.sqrt((aside / wide) ** 2 + (out / thick) ** 2)
        inside = np.minimum(
            (taper * crown - radius) * wide, np.minimum(uniform(7, 10) - up - 2 * radius**2, up + length)
        )
        if kind == "pontic":
            inside = np.minimum(inside, up)
        old = np.maximum(old, wall * ramp(inside + 0.9, 0.7) * bone)
        if kind == "socket":
            healed = uniform(0.18, 0.7) * (1 + uniform(0.1, 0.3) * texture(rng, 0.6)[box])
            old = np.maximum(old, uniform(0, 0.8) * ramp(inside + uniform(1, 4), 3) * bone)
            density[box] = mix(
                old, healed, ramp(inside + 0.4 * texture(rng, 1.5)[box], uniform(0.7, 2)) * bone
            )
            continue
        old = mix(old, 0.05, ramp(inside + ligament + buried * uniform(0, 1.5) * ramp(up, 2), 0.7) * bone)
        if rng.random() < 0.06:  # a small granuloma at the tip
            tip = np.sqrt(aside**2 + out**2 + (up + length) ** 2)
            old = mix(old, 0.05, ramp(uniform(1, 2.2) - tip, 1) * bone)
        filled = rng.random() < treated
        cap = metal if kind == "pontic" or (rng.random() < treated + 0.1 * filled and not buried) else enamel
        tooth = mix(dentine + normal(0, 0.04), cap, ramp(up - 1, 2) * ramp(1.5 - inside, 0.7))
        canal = ramp((uniform(0.05, 0.32) * taper + 0.08 * filled - radius) * wide, 0.7)
        tooth = mix(tooth, uniform(1.5, metal + 0.5) if filled else 0.15, canal * ramp(3 - up, 1))
        share = ramp(inside, 0.7)
        if filled:
            old = old - uniform(0, 0.3) * bump(out, 1.5) * bump(aside, 5) * ramp(up + length, 2)
        if braces:
            bracket = bump(up - 4, 1.5) * bump(out - thick - 1.2, 1.2) * (0.4 + bump(aside, 2))
            old = old + metal * bracket
        density[box] = mix(old, tooth, share)
        teeth[box] = np.maximum(teeth[box], share)
        if cap == metal or braces:  # streaks lie in the scanner's slices, which cross the jaw's at an angle
            plane = HEIGHT - neck - 4 - uniform(-0.1, 0.4) * offsets[:, None]
            streaks = texture(rng, 0.8)[0] * bump(offsets[:, None], 18)
            density += uniform(0.05, 0.35) * bump(plane, uniform(2, 4)) * streaks
