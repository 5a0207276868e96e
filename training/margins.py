"""Train the margin model, which scores each pixel of a straightened strip as lower border or inner margin."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mandiscan.panoramic.strip import DEPTHS_MM, Baseline, straighten
from training import images
from training.margin_samples import SHAPE, SOURCE_ALONG_MM, SOURCE_DEPTHS_MM, Cortex, drawn_cortex, sample
from training.unet import WEIGHTS, UNet, export, fit, resume

MAP_DEPTHS_MM = torch.tensor(DEPTHS_MM.reshape(-1, 2).mean(1), dtype=torch.float32)
TARGET_SD_MM = 0.12
WIDTHS = (16, 32, 48, 64)


def labelled_cortices(folder: Path, labels: Path) -> Iterator[Cortex]:
    """Each line of `labels` is one side: `image`, `mm_per_px`, and points that run toward the chin.

    `lower` holds [x, y] on the border, `width_px` the width on its normal, and `sure` whether that is known.
    """
    paths = {path.stem: path for path in (folder / "abdi").iterdir()}
    for side in map(json.loads, labels.read_text().splitlines()):
        pixels = images.read(paths[side["image"]])
        lower, mm = np.array(side["lower"]), side["mm_per_px"]
        baseline = Baseline.fit(lower, lower[len(lower) // 2])
        along_px = SOURCE_ALONG_MM / mm
        strip = straighten(pixels, baseline, along_px, SOURCE_DEPTHS_MM / mm)
        feet = baseline.point(along_px, 0 * along_px)
        nearest = np.linalg.norm(lower[:, None] - feet, axis=2).argmin(1)
        normals = baseline.point(along_px, 0 * along_px + 1) - feet
        depth_px = ((lower - feet[nearest]) * normals[nearest]).sum(1)
        columns = np.arange(len(along_px))
        lower_px, width_px, sure = (
            np.interp(columns, nearest, each) for each in (depth_px, side["width_px"], side["sure"])
        )
        dark = np.median(strip[np.abs(SOURCE_DEPTHS_MM + 1) < 0.4])
        bright = np.median(strip[np.abs(SOURCE_DEPTHS_MM - 0.8 * width_px.mean() * mm) < 0.4])
        yield Cortex((strip - dark) / (bright - dark), lower_px * mm, width_px * mm, sure, real=True)


def loss(
    maps: Tensor, logits: Tensor, margins_mm: Tensor, learn: Tensor, visible: Tensor, eroded: Tensor
) -> Tensor:
    margins_mm, learn, visible = (
        each.unflatten(-1, (-1, 2)).mean(-1) for each in (margins_mm, learn, visible)
    )
    wanted = (-0.5 * ((MAP_DEPTHS_MM[:, None] - margins_mm[:, :, None]) / TARGET_SD_MM) ** 2).softmax(2)
    misplaced = -(wanted * maps[:, :2].log_softmax(2)).sum(2)
    return (
        (misplaced * learn).mean()
        + 0.8 * functional.binary_cross_entropy_with_logits(maps[:, 2].mean(1), visible)
        + 0.15 * functional.binary_cross_entropy_with_logits(logits[:, 0], eroded)
    )


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--labels", type=click.Path(path_type=Path), default=Path(__file__).with_name("margin-labels.jsonl")
)
@click.option("--steps", default=11000, show_default=True)
@click.option("--start", type=click.Path(exists=True, path_type=Path), help="Weights to go on from.")
@click.option("--rate", default=6e-3, show_default=True, help="The highest learning rate.")
@click.option("--output", type=click.Path(path_type=Path), default=WEIGHTS / "margins.onnx")
def main(folder: Path, labels: Path, steps: int, start: Path | None, rate: float, output: Path) -> None:
    real = list(labelled_cortices(folder, labels))
    rng = np.random.default_rng(1)
    drawn = [drawn_cortex(rng) for _ in range(1500)]
    torch.manual_seed(0)
    # The one logit, for drawn erosion, is not used later. It shapes the features that the grader reads.
    network = UNet(maps=3, classes=1, widths=WIDTHS)
    samples = partial(sample, real, drawn)
    if start:
        resume(network, start, samples)
    fit(network, samples, loss, steps, rate)
    export(network, SHAPE, output)


if __name__ == "__main__":
    main()
