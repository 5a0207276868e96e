"""Train the locator, which outlines the mandible and says whether a picture is an upright panoramic."""

from functools import partial
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mandiscan.panoramic.frame import THUMBNAIL_PX
from mandiscan.panoramic.locate import View
from training import images
from training.locator_samples import Jaws, phantom_jaw, sample, shrink, without_teeth
from training.unet import WEIGHTS, UNet, export, fit, resume

# How many times a jaw counts. The rare kinds are the ones that screening is for, or must recognise.
# The outlines that a dentist drew are the most exact.
REPEATS = {"toothless": 15, "few teeth": 3, "mixed": 3, "dentist's": 6}


def real_jaws(folder: Path) -> Jaws:
    """Every outlined training jaw, and a copy of each adult's without its teeth."""
    kinds = []
    for path in filter(images.has_exact_mask, images.training_images(folder)):
        pixels = images.read(path)
        kind = "dentist's" if path.parent.name == "abdi" else images.dentition(path)
        kinds.append((shrink(pixels, images.read_mask(path, pixels.shape)), kind))
    donors = [jaw for jaw, kind in kinds if kind == "toothless"]
    rng = np.random.default_rng(0)
    return [jaw for jaw, kind in kinds for _ in range(REPEATS.get(kind, 1))] + [
        without_teeth(rng, jaw, donors[rng.integers(len(donors))]) for jaw, kind in kinds if kind != "mixed"
    ]


def loss(maps: Tensor, logits: Tensor, masks: Tensor, views: Tensor) -> Tensor:
    outlined = (views == View.UPRIGHT) | (views == View.OTHER)
    errors = functional.binary_cross_entropy_with_logits(maps[:, 0], masks, reduction="none").mean((1, 2))
    return (errors * outlined).mean() + 0.08 * functional.cross_entropy(logits, views, label_smoothing=0.01)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--steps", default=5000, show_default=True)
@click.option("--start", type=click.Path(exists=True, path_type=Path), help="Weights to go on from.")
@click.option("--rate", default=6e-3, show_default=True, help="The highest learning rate.")
@click.option("--output", type=click.Path(path_type=Path), default=WEIGHTS / "locator.onnx")
def main(folder: Path, steps: int, start: Path | None, rate: float, output: Path) -> None:
    phantoms = [phantom_jaw(seed) for seed in range(10_000, 10_100)]
    samples = partial(sample, real_jaws(folder), phantoms)
    torch.manual_seed(0)
    network = UNet(maps=1, classes=len(View))
    if start:
        resume(network, start, samples)
    fit(network, samples, loss, steps, rate)
    export(network, THUMBNAIL_PX, output)


if __name__ == "__main__":
    main()
