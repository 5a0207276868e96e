"""Trains the network that outlines bone, teeth and lesions: `python -m training.cbct.lesions DATA`.

It learns from drawn jaws and from the contoured head CTs. None of the nine dental scans is used.
"""

from collections import deque
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from mandiscan.cbct.block import Array, Block
from mandiscan.cbct.mandible.flatten import ARCH_MM, SAMPLE_MM, flatten_arch, trace_arch
from mandiscan.cbct.mandible.segment import segment_mandible
from mandiscan.cbct.networks import UNSEEN
from mandiscan.phantoms.cbct import Lesion, draw_jaw
from training.cbct.anatomy import PLACES, Stretch, draw_stretch
from training.cbct.contours import load_contoured
from training.cbct.disease import LESION_WEIGHT, MANDIBLE, SCLEROTIC, TEETH, TEETH_WEIGHT, scanned
from training.cbct.unet import WEIGHTS, UNet, export, fit

PHANTOM_SEEDS = range(1100, 1170)
CONTOURED_SHARE, PHANTOM_SHARE = 0.06, 0.14
CONTOURED_LESION_MM = 13  # their voxels show nothing smaller
USES = 2  # of each drawn stretch, on average: drawing it costs more than its lesions do


def flattened(grey: Block, mask: Block, holes: Block | None = None) -> Stretch | None:
    """A whole jaw of known outline, as the product flattens it."""
    mandible = segment_mandible(grey)
    arch = mandible and trace_arch(mandible)
    flat = arch and flatten_arch(grey, mandible, arch)
    if not flat:
        return None
    inside = arch.flatten(mask, 0) > 0.5
    depth, distance = (ndimage.distance_transform_edt(each, (1, 1, SAMPLE_MM)) for each in (inside, ~inside))
    depth_mm = ndimage.gaussian_filter(np.where(inside, depth - 0.3, 0.3 - distance), 0.7, output=np.float32)
    lytic = arch.flatten(holes, 0) if holes else None
    return Stretch(ARCH_MM.astype(np.float32), np.nan_to_num(flat.density, nan=UNSEEN), depth_mm, lytic=lytic)


def phantom(seed: int) -> Stretch | None:
    """Most have holes of their own, which spare the roots and the canal's wall."""
    rng = np.random.default_rng([seed, 1])
    places_mm = rng.choice([-1, 1]) * np.array([-44, -20, 8, 34]) + rng.uniform(-4, 4, 4)
    holes = [
        Lesion(
            "lytic", place, rng.uniform(9, 14), rng.uniform(9, 15), rng.normal(), breach=rng.random() < 0.6
        )
        for place in places_mm
        if seed % 5 and rng.random() < 0.8
    ]
    options = {"voxel_mm": (0.7, 0.8, 1)[seed % 3], "teeth": seed % 4 > 0, "cortex_mm": rng.uniform(2, 6)}
    jaw = draw_jaw(seed, lesions=holes, **options)
    volumes = (jaw.volume.voxels, jaw.mandible, jaw.truth > 0)
    return flattened(*(Block(each, jaw.volume.to_patient_mm) for each in volumes))


class Samples:
    def __init__(self, data: Path) -> None:
        contoured = load_contoured(data / "cbct/masked-ct", held_out=False)
        self.contoured = list(filter(None, (flattened(each.grey, each.mask) for each in contoured)))
        self.phantoms = list(filter(None, map(phantom, PHANTOM_SEEDS)))
        self.drawn = deque(maxlen=100)

    def __call__(self, rng: np.random.Generator) -> tuple[Array, Array]:
        if (draw := rng.random()) > CONTOURED_SHARE + PHANTOM_SHARE:
            if len(self.drawn) < 20 or rng.random() < 1 / USES:
                self.drawn.append(draw_stretch(rng))
            return scanned(rng, self.drawn[rng.integers(len(self.drawn))])
        jaws, least_mm = (
            (self.contoured, CONTOURED_LESION_MM) if draw < CONTOURED_SHARE else (self.phantoms, 0)
        )
        jaw, first = jaws[rng.integers(len(jaws))], rng.integers(len(ARCH_MM) - PLACES)
        part = slice(first, first + PLACES)
        volumes = {name: getattr(jaw, name) for name in ("density", "depth_mm", "lytic")}
        parts = {name: volume[:, part] for name, volume in volumes.items() if volume is not None}
        jaw = replace(jaw, arch_mm=jaw.arch_mm[part], **parts)
        return scanned(rng, jaw, least_mm)


def loss(cells: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
    truth, weights = maps[:TEETH_WEIGHT].clamp(0, 1), torch.ones_like(cells)
    weights[TEETH], weights[SCLEROTIC:] = maps[TEETH_WEIGHT], maps[LESION_WEIGHT]
    found = cells.sigmoid() * weights
    dice = (2 * (found * truth).sum(1) + 8) / (found.sum(1) + (truth * weights).sum(1) + 8)
    errors = functional.binary_cross_entropy_with_logits(cells, truth, weights, reduction="none").mean(1)
    return errors @ torch.tensor([8, 4, 30, 16, 20.0]) + (1 - dice) @ torch.tensor([0.3, 0.2, 0.8, 0.5, 0.1])


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--steps", default=7200)
@click.option("--output", default=WEIGHTS / "lesions.onnx", type=Path)
def main(data: Path, steps: int, output: Path) -> None:
    """DATA is the folder that holds cbct/."""
    torch.manual_seed(0)
    network = UNet(channels=4, maps=TEETH_WEIGHT, last_stride=4)
    network.cells[-1].bias.data[:] = -5
    network.cells[-1].bias.data[8 * MANDIBLE : 8 * SCLEROTIC] = -2
    fit(network, Samples(data), loss, steps)
    export(network, output)


if __name__ == "__main__":
    main()
