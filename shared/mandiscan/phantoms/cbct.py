"""Phantom CBCT scans of the lower face, with known cortical width and known lesions."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from mandiscan.phantoms.cbct_anatomy import Field, Lesion, Places, draw_mandible, ramp
from mandiscan.phantoms.cbct_series import write_series
from mandiscan.reading.images import Volume

__all__ = ["Lesion", "Phantom", "draw_jaw", "write_sample"]

FIELD_MM = (64, 120, 128)  # height, depth and width of the field of view
GAIN = 1500
AIR = -0.62  # 1,000 HU under soft tissue, where cortex is 1,600 over it


@dataclass(frozen=True)
class Phantom:
    volume: Volume
    cortex_mm: float  # under the mental foramen
    truth: NDArray[np.uint8]  # for each voxel, the number (from 1) of its lesion, or `FAINT`
    centres_mm: list[tuple[float, float, float]]  # of the lesions, in patient coordinates
    mandible: NDArray[np.bool_]  # its outline, with the lesions and the roots in it


def draw_jaw(
    seed: int = 0,
    *,
    voxel_mm: float = 0.5,
    lesions: Sequence[Lesion] = (),
    cortex_mm: float | None = None,
    teeth: bool = True,
    offset: float = 0,
    gain: float = GAIN,
) -> Phantom:
    """Draw a jaw whose shape, teeth, marrow, tilt and noise follow from `seed`.

    Soft tissue is stored as `offset`, and cortex as `offset + gain`.
    """
    rng = np.random.default_rng(seed)
    drawn_mm = rng.uniform(2.4, 4.8)
    cortex_mm = cortex_mm or drawn_mm
    z, y, x = (np.arange(0, size, voxel_mm, dtype=np.float32) for size in FIELD_MM)
    x, y = np.meshgrid(x - FIELD_MM[2] / 2, y)
    arch, across = _arch_coordinates(rng, x, y)
    near = (np.abs(across) < 13) & (np.abs(arch) < 86)
    pitch, roll = rng.uniform(-0.03, 0.42), rng.uniform(-0.06, 0.06)
    height = (z[:, None] - 7 - pitch * (y[near] - 18) - roll * x[near]) / float(np.hypot(1, pitch))
    places = Places(arch[near], across[near], height)
    jaw, labels, inside = draw_mandible(rng, places, cortex_mm, (*lesions,), teeth)

    density = _surroundings(z, y, x, across)
    density[:, near] += jaw
    blur_mm = np.hypot(rng.uniform(0.1, 0.35), 0.35 * voxel_mm)
    density = gaussian_filter(density, blur_mm / voxel_mm, truncate=3)
    density += rng.uniform(0, 0.08) * (np.hypot(x, y - 60) / 50) ** 2 - 0.03  # cupping
    density += rng.uniform(0.012, 0.03) / np.sqrt(voxel_mm) * rng.standard_normal(density.shape, np.float32)

    to_patient_mm = np.eye(4)
    to_patient_mm[:3] = np.c_[np.eye(3)[::-1] * voxel_mm, (-FIELD_MM[2] / 2, -FIELD_MM[1] / 2, 0)]
    truth = np.zeros(density.shape, np.uint8)
    mandible = np.zeros(density.shape, bool)
    truth[:, near], mandible[:, near] = labels, inside
    found = [np.argwhere(truth == number + 1) for number in range(len(lesions))]
    centres = [
        to_patient_mm[:3] @ (*where.mean(0), 1) if len(where) else np.full(3, np.nan) for where in found
    ]
    volume = Volume(np.rint(density * gain + offset).astype(np.int16), (voxel_mm,) * 3, to_patient_mm)
    return Phantom(volume, cortex_mm, truth, [tuple(centre.tolist()) for centre in centres], mandible)


def _arch_coordinates(rng: np.random.Generator, x: Field, y: Field) -> tuple[Field, Field]:
    """Each pixel's place along and across an arch that bends most at the chin."""
    step_mm = 0.1
    along = np.arange(-1000, 1001) * step_mm
    turn = np.radians(rng.uniform(56, 73)) * np.tanh(along / rng.uniform(22, 33)) + rng.uniform(-0.08, 0.08)
    curve = np.cumsum(np.c_[np.cos(turn), np.sin(turn)], axis=0) * step_mm
    curve += (0, 18) - curve[1000]
    points = np.stack([x, y], axis=-1)
    nearest = KDTree(curve[::10]).query(points)[1] * 10
    dx, dy = np.moveaxis(points - curve[nearest], -1, 0)
    cos, sin = np.cos(turn[nearest]), np.sin(turn[nearest])
    return (along[nearest] + dx * cos + dy * sin).astype(np.float32), (dx * sin - dy * cos).astype(np.float32)


def _surroundings(z: Field, y: Field, x: Field, across: Field) -> Field:
    """Air round the face, the airway, the spine and the hyoid."""
    flat = AIR * np.maximum(ramp(across - 15, 1), ramp(5 - np.hypot(x / 2.2, y - 84), 1))
    spine = 10 - np.hypot(x / 1.2, y - 104)
    flat += 0.7 * ramp(spine) - 0.4 * ramp(spine - 1.2)
    hyoid = 0.55 * ramp(1.8 - np.abs(np.hypot(x, (y - 80) / 1.2) - 17)) * (y < 80)
    return (flat + hyoid * ramp(4 - np.abs(z - 10))[:, None, None]).astype(np.float32)


def write_sample(path: str | PathLike[str], *, seed: int = 0, lesion: bool = True) -> None:
    """Write a phantom series, with a dense region on the left, as a folder or, if so named, a ZIP."""
    lesions = [Lesion("sclerotic", arch_mm=38, size_mm=10)] if lesion else []
    write_series(draw_jaw(seed, lesions=lesions).volume, path)
