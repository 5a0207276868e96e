"""The anatomy of a phantom mandible, as densities: 0 is soft tissue and 1 is cortex.

Places are given along the arch from the midline (positive on the patient's left), across it (positive
toward the cheek) and above the lower border, all in mm. Sizes are drawn from the adult range.
"""

from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

Field = NDArray[Any]

# Each root of one side: its tooth, its place along the arch, its half-widths along and across, its length.
ROOTS = np.array([
    (1, 2.5, 1.7, 2.7, 11), (2, 7.3, 1.8, 2.9, 12), (3, 13, 2.6, 3.6, 15), (4, 20, 2.3, 3.2, 13),
    (5, 27, 2.4, 3.3, 13), (6, 34.5, 2.2, 4, 12), (6, 40, 2.2, 3.8, 12), (7, 46, 2.3, 3.8, 11),
    (7, 50.5, 2.3, 3.6, 11),
])  # fmt: skip
FAINT = 255  # marks the part of a lesion that changes the density by less than:
FAINTEST = {"sclerotic": 0.25, "lytic": 0.17}


@dataclass(frozen=True)
class Lesion:
    type: Literal["sclerotic", "lytic"]
    arch_mm: float
    size_mm: float = 9
    height_mm: float = 12
    across_mm: float = 0
    length_mm: float | None = None  # along the arch, if it is not round
    density: float | None = None  # by default that of cortex, or of soft tissue
    breach: bool = True  # whether lysis also takes the cortex that it reaches


@dataclass(frozen=True)
class Places:
    """Where each voxel lies in the jaw. `arch` and `across` are (points,); `height` is (slices, points)."""

    arch: Field
    across: Field
    height: Field


def ramp(depth_mm: Field, edge_mm: float = 0.5) -> Field:
    """1 inside a surface and 0 outside, with the partial volume between."""
    return np.clip(depth_mm / edge_mm + 0.5, 0, 1)


def mix(old: Field, new: Field | float, share: Field) -> Field:
    return old + (new - old) * share


def _bump(distance_mm: Field, width_mm: float) -> Field:
    return np.exp(-((distance_mm / width_mm) ** 2))


def _texture(rng: np.random.Generator, places: Places, grain_mm: float) -> Field:
    """Smooth noise of unit variance, fixed in the jaw whatever the voxel size."""
    step = grain_mm / 1.5
    cells = gaussian_filter(rng.standard_normal((48, 97, 32), np.float32), 0.9, mode="wrap")
    sheet = (cells / cells.std()).reshape(48, -1)
    column = (places.arch / step % 97).astype(int) * 32 + (places.across / step + 16) % 31
    row = places.height / step % 47
    columns = np.broadcast_to(column, row.shape)
    # OpenCV maps at most 32,767 columns at a time.
    parts = [
        cv2.remap(sheet, np.float32(x), np.float32(y), cv2.INTER_LINEAR)  # type: ignore[call-overload]
        for x, y in zip(
            *(np.array_split(a, row.shape[1] // 30_000 + 1, 1) for a in (columns, row)), strict=True
        )
    ]
    return np.hstack(parts)


def draw_mandible(
    rng: np.random.Generator, places: Places, cortex_mm: float, lesions: tuple[Lesion, ...], teeth: bool
) -> tuple[Field, NDArray[np.uint8], Field]:
    """Each voxel's density, the number (from 1) of its lesion, and whether it is in the mandible."""
    uniform = rng.uniform
    along, height = np.abs(places.arch), places.height

    def by_place(chin: float, canine: float, molar: float, ramus: float) -> Field:
        return np.interp(along, (0, 16, 48, 74), (chin, canine, molar, ramus)).astype(np.float32)

    missing = rng.random((2, 8)) < (rng.choice([0, 0.2, 0.6]) if teeth else 1)
    body_mm = uniform(27, 33) if teeth else uniform(20, 26)
    crest = by_place(body_mm, body_mm - 1, body_mm - 4, body_mm - 4) + np.maximum(along - 56, 0) * 2.2
    lost = np.zeros_like(along)  # the ridge sinks and narrows where back teeth are lost
    for side, tooth in np.argwhere(missing[:, 4:]):
        site = places.arch - (2 * side - 1) * (20, 27, 37, 48)[tooth]
        lost = np.maximum(lost, uniform(0, 3.5) * _bump(site, uniform(6, 10)))
    crest -= lost * uniform(0.5, 1.8 if teeth else 0.8)
    half = by_place(uniform(6, 7.5), uniform(4.6, 6), uniform(5.5, 7.5), uniform(3.2, 4.2))
    narrowing = by_place(uniform(0.25, 0.45), uniform(0.1, 0.3), uniform(-0.15, 0.15), 0)
    half = half * (1 - narrowing * np.clip((height - 9) / 11, 0, 1))
    half = np.maximum(half - lost * uniform(0, 0.8) * ramp(height - crest + 9, 10), 2.6)
    half = half + uniform(0, 1.5) * _bump(along - uniform(42, 52), 9) * ramp(height - 14, 8)
    lean = by_place(uniform(-0.15, 0.3), 0, uniform(-0.3, -0.1), 0)
    across = places.across - lean * np.clip(height - 10, 0, 20)
    below, above = np.maximum(half - height, 0), np.maximum(height - crest + half * 0.6, 0) / 0.6
    behind = np.maximum(along - 84 + half, 0)
    radius = np.sqrt(across**2 + (below + above) ** 2 + behind**2)
    depth = half - radius

    plate_mm = uniform(1.4, 2.9)
    plate = plate_mm * (1 - 0.4 * ramp(height - crest + 8, 12)) + 0.25 * _texture(rng, places, 7)
    plate += uniform(0.5, 3.5) * _bump(along, uniform(6, 12)) * _bump(height - 7, 7) * (across < 0)
    plate += (
        uniform(0, 2.4) * _bump(along - uniform(40, 54), 10) * _bump(height - uniform(14, 21), 5)
    )  # the oblique lines
    plate += uniform(0, 2) * _bump(along - 21, 9) * ramp(height - crest + 11, 6) * (across < 0)  # tori
    border = cortex_mm + uniform(0, 1.5) * _bump(along, 12) - 0.3 * cortex_mm * ramp(along - 62, 20)
    cortex = ramp(mix(plate, border, np.minimum(1.2 * (below / (radius + 1e-3)) ** 2, 1)) - depth)
    cortex = np.maximum(cortex, ramp(border - height))  # in a narrow jaw, marrow would dip beside the middle

    level = by_place(uniform(0.2, 0.5), uniform(0.15, 0.45), uniform(0.08, 0.35), uniform(0.03, 0.2))
    level = level * (1 - uniform(0.2, 1) * ramp(uniform(8, 13) - height, 7) * ramp(along - 12, 20))  # fatty
    pocket = _bump(along - uniform(32, 46), uniform(5, 10)) * _bump(height - uniform(9, 14), uniform(4, 7))
    level *= 1 - np.minimum(pocket * np.where(places.arch > 0, *uniform(0, 1.1) * uniform(0.7, 1.2, 2)), 0.85)
    level += (
        uniform(0.03, 0.33) * ramp(height - np.maximum(crest - 12, 15), 8) * ramp(58 - along, 10)
    )  # round the roots
    level += (
        uniform(0.1, 0.6)
        * _bump(places.arch - uniform(-3, 3), uniform(1.5, 6))
        * ramp(uniform(9, 16) - height, 8)
    )  # symphysis
    level *= 1 + uniform(0.08, 0.2) * _texture(rng, places, 6)
    level = np.minimum(level, 0.66 + 0.25 * _bump(along, 5)) + uniform(-0.04, 0.04)
    trabeculae = _texture(rng, places, uniform(0.9, 1.4))
    marrow = np.clip(level + uniform(0.7, 1.2) * (0.04 + 0.3 * level) * trabeculae, -0.05, 0.95)
    compact = 1 - uniform(0, 0.2) * ramp(height - 18, 16) + uniform(-0.08, 0.1) * np.sign(across)
    compact -= uniform(0, 0.35) * _bump(along - uniform(42, 60), 12) * _bump(height - 14, 6) * (across < 0)
    density = mix(marrow, compact, cortex)

    truth = np.zeros(height.shape, np.uint8)
    ragged = 1 + 0.1 * _texture(rng, places, 3)
    for number, lesion in enumerate(lesions, 1):
        stretch = lesion.size_mm / (lesion.length_mm or lesion.size_mm)
        distance = np.sqrt(
            ((places.arch - lesion.arch_mm) * stretch) ** 2
            + (across - lesion.across_mm) ** 2
            + (height - lesion.height_mm) ** 2
        )
        share = ramp(lesion.size_mm / 2 - distance * ragged, 1)
        if lesion.type == "sclerotic" or not lesion.breach:
            share *= 1 - cortex
        target = float(lesion.type == "sclerotic") if lesion.density is None else lesion.density
        density = mix(density, target + 0.04 * target * trabeculae, share)
        visible = np.abs(target - mix(level, compact, cortex)) > FAINTEST[lesion.type]
        truth = np.where((share > 0.5) & (depth > 0), np.where(visible, number, FAINT), truth).astype(
            np.uint8
        )

    density = _carve_canal(rng, density, along, across, height) * ramp(depth)
    if teeth:
        density = _add_teeth(
            rng, density, places.arch, across, height - crest, crest - uniform(11.5, 15), missing
        )
    return density, truth, depth > 0


def _carve_canal(
    rng: np.random.Generator, density: Field, along: Field, across: Field, height: Field
) -> Field:
    """The mandibular canal, which opens toward the cheek at the mental foramen."""
    foramen_mm, radius_mm = rng.uniform(23, 31), rng.uniform(0.9, 1.9)
    course = np.interp(along, (foramen_mm, 42, 60, 80), (rng.uniform(11.5, 14), 8.5, 10, 24))
    rise = (height - course.astype(np.float32)) ** 2
    canal = np.sqrt(rise + across**2 + np.maximum(foramen_mm - along, 0) ** 2)
    opening = np.sqrt(rise + (along - foramen_mm) ** 2 + np.minimum(across, 0) ** 2)
    distance = np.minimum(canal, opening) - radius_mm
    walled = np.maximum(density, rng.uniform(0.2, 0.6) * ramp(0.5 - distance))
    return mix(walled, 0.02, ramp(-distance))


def _add_teeth(
    rng: np.random.Generator,
    density: Field,
    arch: Field,
    across: Field,
    over_crest: Field,
    longest_mm: Field,
    missing: Field,
) -> Field:
    nearest = np.abs(np.abs(arch)[:, None] - ROOTS[:, 1]).argmin(1)
    tooth, place, along_mm, across_mm, length_mm = ROOTS[nearest].astype(np.float32).T
    side = (arch > 0).astype(int)
    present = ~missing[side, tooth.astype(int)]
    length_mm = length_mm * rng.uniform(0.9, 1.15) + rng.normal(0, 0.7, (2, len(ROOTS)))[side, nearest]
    length_mm = np.minimum(length_mm, np.maximum(longest_mm, 7))  # roots end above the canal
    girth = np.sqrt(np.clip(1 + over_crest / np.float32(length_mm), 0, 1)) + 0.3 * ramp(over_crest - 4, 4)
    aside = np.abs(arch) - place + rng.uniform(0, 0.2) * np.minimum(over_crest, 0)
    radius = np.sqrt((aside / along_mm) ** 2 + (across / across_mm) ** 2)
    depth = np.minimum((girth - radius) * along_mm, np.minimum(10 - over_crest, over_crest + length_mm))
    depth = np.where(present, depth, -9).astype(np.float32)
    socket = np.maximum(density, 0.7 * ramp(depth + 0.7) * (density > 0.05))
    dentine = rng.uniform(0.85, 1.15) * (1 - 0.6 * ramp(0.22 * girth - radius, 0.2))
    enamel = ramp(over_crest - 3) * ramp(1.2 - depth)
    return mix(mix(socket, 0.4, ramp(depth + 0.2)), mix(dentine, 1.7, enamel), ramp(depth))
