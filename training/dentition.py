"""Train the network that tells a child's mixed dentition from a permanent one."""

from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mandiscan.panoramic.dentition import TEETH_PX, both_arches
from mandiscan.panoramic.frame import halved
from mandiscan.panoramic.jaw import Jaw
from mandiscan.panoramic.networks import Array, locator_input
from mandiscan.phantoms.panoramic_bone import soft_step, texture
from training import images
from training.locator_samples import phantom_jaw
from training.unet import WEIGHTS, Encoder, export, fit, resume

ROWS, COLUMNS = TEETH_PX
Y, X = np.mgrid[:ROWS, : COLUMNS // 2].astype(np.float32)
VIEWS = 4  # of each jaw, each through a slightly different outline


class Dentition(nn.Module):
    """It is shallow, so that it sees a few teeth at a time and cannot learn whole jaws by heart."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder((16, 32, 48))
        self.logits = nn.Linear(48, 1)

    def forward(self, picture: Tensor) -> tuple[Tensor]:
        return (self.logits(self.encoder(picture)[-1].mean((2, 3))),)


def views(rng: np.random.Generator, picture: Array, mask: Array) -> list[Array]:
    mask = (cv2.resize(mask, picture.shape[::-1]) > mask.max() / 2).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outline = max(contours, key=cv2.contourArea)[:, 0]
    chin = outline[outline[:, 1].argmax()]
    outlines = (chin + (outline - chin) * rng.uniform((0.94, 0.85), (1.1, 1.15)) for _ in range(VIEWS))
    return [both_arches(picture, Jaw.from_outline(each)) for each in outlines]


def half(rng: np.random.Generator, jaws: list[Array]) -> Array:
    arches = jaws[rng.integers(len(jaws))][:, :: rng.choice([-1, 1])]
    return np.ascontiguousarray(arches / arches.mean())


def sample(children: list[Array], adults: list[Array], rng: np.random.Generator) -> tuple[Array, ...]:
    """One half of a jaw. Part of it may be an adult's, as in a child with few primary teeth left."""
    child = rng.random() < 0.4
    picture = half(rng, children if child else adults)
    if rng.random() < 0.5:
        own = soft_step(rng.uniform(16, 30) - np.abs(np.arange(COLUMNS) - rng.uniform(35, 60)), 4)
        other = half(rng, adults)
        picture = np.float32(other + own * (picture - other))
    x = (X - 48) * rng.uniform(0.85, 1.15) + rng.uniform(46, 54) + rng.normal(0, 0.06) * (Y - 48)
    y = (Y - 60) * rng.uniform(0.85, 1.15) + rng.uniform(56, 63) + rng.normal(0, 0.08) * (X - 48)
    x, y = (np.float32(each + 1.3 * texture(rng, X.shape, (22, 22))) for each in (x, y))
    picture = cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    picture = picture ** rng.uniform(0.5, 1.5) * np.exp(
        rng.uniform(0, 0.25) * texture(rng, X.shape, (60, 40))
    )
    picture += rng.uniform(-0.5, 0.5) * (Y / ROWS) + rng.uniform(0, 0.1) * texture(rng, X.shape, (60, 12))
    picture += rng.uniform(-0.8, 1.2) * (picture - cv2.blur(picture, (int(rng.choice([3, 5, 15])),) * 2))
    picture += rng.uniform(0, 0.025) * rng.standard_normal(X.shape, dtype=np.float32)
    # The lettering along the foot of a picture crosses a child's chin more often than an adult's.
    if rng.random() < 0.3:
        letters = picture[(row := rng.integers(ROWS - 14, ROWS - 2)) : row + 3, rng.integers(30, 80) :]
        letters[:] = rng.uniform(0, 2, letters.shape)
    return locator_input(picture), np.float32([child])


def loss(logits: Tensor, children: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, 0.01 + 0.98 * children)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--steps", default=2500, show_default=True)
@click.option("--output", type=click.Path(path_type=Path), default=WEIGHTS / "dentition.onnx")
def main(folder: Path, steps: int, output: Path) -> None:
    rng = np.random.default_rng(0)
    children, adults = [], [each for seed in range(10_000, 10_012) for each in views(rng, *phantom_jaw(seed))]
    for path in images.training_images(folder):
        if (kind := images.dentition(path)) != "adolescent":
            pixels = images.read(path)
            found = views(rng, halved(pixels), images.read_mask(path, pixels.shape))
            (children if kind == "mixed" else adults).extend(found)
    samples = partial(sample, children, adults)
    torch.manual_seed(0)
    network = Dentition()
    resume(network, WEIGHTS / "locator.onnx", samples)
    fit(network, samples, loss, steps, rate=4e-3)
    export(network, TEETH_PX, output)


if __name__ == "__main__":
    main()
