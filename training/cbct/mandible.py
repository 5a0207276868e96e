"""Trains the network that finds the mandible: `python -m training.cbct.mandible DATA`."""

from functools import partial
from pathlib import Path

import click
import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch.nn import functional

from mandiscan.cbct.block import Array, Block, scaling
from mandiscan.cbct.networks import (
    COORDINATE_UNIT_MM,
    DARKEST,
    LOCATOR_SHAPE,
    LOCATOR_VOXEL_MM,
    locator_input,
)
from mandiscan.phantoms.cbct import GAIN, draw_jaw
from training.cbct.contours import Contoured, jaw_to_patient_mm, load_contoured
from training.cbct.unet import WEIGHTS, UNet, export, fit

SHAPE = LOCATOR_SHAPE
INDICES = np.indices(SHAPE, np.float32)
PHANTOM_SEEDS = range(1000, 1014)  # tests and benchmarks use seeds under 1,000
AIR = -0.66


def phantom(seed: int) -> Contoured:
    jaw = draw_jaw(seed, voxel_mm=1, teeth=seed % 3 > 0)
    grey, mask = (
        Block(v, jaw.volume.to_patient_mm).binned(2) for v in (jaw.volume.voxels / GAIN, jaw.mandible)
    )
    return Contoured(grey, mask)


def _distance_mm(centre: Array, stretch: Array | float = 1) -> Array:
    scales = np.broadcast_to(LOCATOR_VOXEL_MM / stretch, 3)
    steps = [
        ((np.arange(n) - c) * s).astype(np.float32) for n, c, s in zip(SHAPE, centre, scales, strict=True)
    ]
    return np.sqrt(sum(step**2 for step in np.ix_(*steps)))


def _field_of_view(rng: np.random.Generator, inside: Array) -> Array:
    """A slab, from one slice to all, and often a cylinder."""
    seen = np.ones(SHAPE, bool)
    level, row, column = inside[rng.integers(len(inside))]
    if (draw := rng.random()) < 0.55:
        count = rng.integers(1, 4) if draw < 0.1 else rng.integers(5, 30)
        first = max(level - rng.integers(count), 0)
        seen[:first] = seen[first + count :] = False
    if (draw := rng.random()) < 0.2:
        seen &= _distance_mm(np.array([0, row, column]), np.array([1e3, 1, 1])) < rng.uniform(20, 45)
    elif draw < 0.55:
        centre = inside.mean(axis=0) + rng.normal((0, -4, 0), 2)
        seen &= _distance_mm(centre, np.array([1e3, 1, 1])) < rng.uniform(42, 75)
    return seen


def sample(jaws: list[tuple[Contoured, Array]], rng: np.random.Generator) -> tuple[Array, Array]:
    """A jaw turned, cropped, holed and sometimes upside down; its mask, and each voxel's place in it."""
    uniform = rng.uniform
    jaw, to_patient_mm = jaws[rng.integers(len(jaws))]
    angles = rng.normal((0, 0, -14), (20 if rng.random() < 0.4 else 6, 9, 19))
    mirror = np.array([rng.choice([-1, 1]), 1, 1])
    linear = Rotation.from_euler("XYZ", angles[::-1], degrees=True).as_matrix()
    linear = linear * uniform(0.88, 1.15) * uniform(0.92, 1.08, 3) * (1, 1, -1 if rng.random() < 0.14 else 1)
    to_jaw = np.eye(4)
    to_jaw[:3, :3] = linear[:, ::-1] * LOCATOR_VOXEL_MM
    to_jaw[:3, 3] = rng.normal((0, 40, 28), 9) - to_jaw[:3, :3] @ SHAPE / 2
    grid = to_patient_mm @ scaling(mirror) @ to_jaw
    grey, mask = jaw.grey.resampled(grid, SHAPE, AIR).voxels, jaw.mask.resampled(grid, SHAPE, 0).voxels
    inside = np.argwhere(mask > 0.5)
    places = np.tensordot(to_jaw[:3, :3].astype(np.float32), INDICES, 1) + to_jaw[:3, 3, None, None, None]

    grey += uniform(-0.3, 2) * (grey - ndimage.uniform_filter(grey, 3)) * (grey > 0)
    if rng.random() < 0.15:
        grey = np.maximum(grey, uniform(-0.2, 0))
    for _ in range(rng.integers(3)):  # holes, and now and then a dense focus or an implant
        hole = rng.random() < 0.75
        radius_mm = uniform(5, 18) if hole else uniform(2, 6)
        share = np.clip((radius_mm - _distance_mm(inside[rng.integers(len(inside))])) / 3 + 0.5, 0, 1)
        grey += share * (np.minimum(grey, 0.03) - grey if hole else mask * uniform(0.3, 2))
    for _ in range(rng.integers(3)):  # shells and plates, like a skull, a shoulder or a chin rest
        radius_mm = uniform(15, 80)
        distance_mm = _distance_mm(uniform(-0.3, 1.3, 3) * SHAPE, uniform(0.5, 1.5, 3))
        shell = np.clip(uniform(1, 2) - np.abs(distance_mm - radius_mm) / 3, 0, 1) * uniform(0.3, 1.2)
        filled = np.where(distance_mm < radius_mm, np.maximum(grey, shell), grey + shell)
        grey = np.where(ndimage.maximum_filter(mask, 5) > 0.3, grey, filled)
    slope = np.tensordot(rng.normal(0, 0.003, 3).astype(np.float32), INDICES, 1)
    grey += slope + uniform(0, 0.04) * rng.standard_normal(SHAPE, np.float32)
    if rng.random() < 0.25:
        grey = np.minimum(grey, uniform(0.6, 1.2))
    seen = _field_of_view(rng, inside if rng.random() < 0.85 else np.argwhere(grey > 0.3))
    grey = np.where(seen, grey, AIR)
    slices = seen.any(axis=(1, 2))
    voxels = np.full(SHAPE, DARKEST, np.float32)
    voxels[slices] = np.maximum(locator_input(grey[slices]) * uniform(0.8, 1.25), DARKEST)
    return voxels[None], np.concatenate([(mask * seen)[None], places / COORDINATE_UNIT_MM], dtype=np.float32)


def loss(cells: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
    logits, mask = cells[0], maps[0]
    sharp, found = (2 * mask - 0.5).clamp(0, 1), logits.sigmoid()
    dice = 2 * (found * sharp).sum() / (found.sum() + sharp.sum() + 1)
    near = mask > 0.1
    errors = functional.smooth_l1_loss(cells[1:, near], maps[1:, near], beta=0.05, reduction="sum")
    places = errors / (near.sum() + 1)
    return 5 * functional.binary_cross_entropy_with_logits(logits, sharp) + 1 - dice + 0.7 * places


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--steps", default=2500)
@click.option("--output", default=WEIGHTS / "mandible.onnx", type=Path)
def main(data: Path, steps: int, output: Path) -> None:
    """DATA is the folder that holds cbct/."""
    jaws = [*load_contoured(data / "cbct/masked-ct", held_out=False), *map(phantom, PHANTOM_SEEDS)]
    torch.manual_seed(0)
    network = UNet(channels=1, maps=4)
    network.cells[-1].bias.data[:8] = -3
    framed = [(jaw, frame) for jaw in jaws if (frame := jaw_to_patient_mm(jaw.mask)) is not None]
    print(f"{len(framed)} of {len(jaws)} jaws are whole")
    fit(network, partial(sample, framed), loss, steps)
    export(network, output)


if __name__ == "__main__":
    main()
