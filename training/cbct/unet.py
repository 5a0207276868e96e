"""The 3D network that both the mandible's locator and the lesion model are, with its training loop."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from mandiscan.cbct.block import Array

WEIGHTS = Path(__file__).parents[2] / "shared/mandiscan/cbct/weights"
BATCH = 4
WIDTHS = (32, 48, 64)


def _block(inputs: int, outputs: int, stride=1, size=3, padding=1) -> nn.Sequential:
    convolution = nn.Conv3d(inputs, outputs, size, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """Works on cells of 2 x 2 x 2 output voxels, which costs an eighth of working on the voxels."""

    def __init__(self, channels: int, maps: int, last_stride: int = 2) -> None:
        super().__init__()
        self.channels = channels
        first, steps = WIDTHS[0], list(pairwise(WIDTHS))
        stem = _block(channels, first, (2, 2, last_stride), (4, 4, 2 * last_stride), (1, 1, last_stride // 2))
        self.stem = nn.Sequential(stem, _block(first, first))
        self.down = nn.ModuleList(nn.Sequential(_block(a, b, 2), _block(b, b)) for a, b in steps)
        self.bottom = nn.Sequential(_block(WIDTHS[-1], WIDTHS[-1]), _block(WIDTHS[-1], WIDTHS[-1]))
        self.narrow = nn.ModuleList(_block(b, a, 1, 1, 0) for a, b in reversed(steps))
        self.up = nn.ModuleList(_block(a, a) for a, _ in reversed(steps))
        self.cells = nn.Sequential(_block(first, 2 * first, 1, 1, 0), nn.Conv3d(2 * first, 8 * maps, 1))

    def forward(self, voxels: Tensor) -> Tensor:
        skips = [self.stem(voxels)]
        for down in self.down:
            skips.append(down(skips[-1]))
        features = skips.pop()
        features = features + self.bottom(features)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = skips.pop() + functional.interpolate(narrow(features), scale_factor=2.0)
            features = features + up(features)
        return self.cells(features)


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 4, 1).view(len(kernel), -1)


def fit(
    network: UNet,
    sample: Callable[[np.random.Generator], tuple[Array, Array]],
    loss: Callable[[Tensor, Tensor], Tensor],
    steps: int,
    rate: float = 4e-3,
    seed: int = 0,
) -> None:
    """Train on fresh samples of (voxels, maps). `loss` takes the output and the maps as (maps, voxels)."""
    torch.set_num_threads(1)
    rng = np.random.default_rng(seed)
    network.to(memory_format=torch.channels_last_3d).train()
    # Muon learns in far fewer steps than AdamW. It takes matrices: these share the kernels' memory.
    kernels = [each for each in network.parameters() if each.dim() == 5][:-1]
    matrices = [_as_matrix(each.detach()) for each in kernels]
    others = [each for each in network.parameters() if not any(each is kernel for kernel in kernels)]
    optimisers = [
        torch.optim.Muon(matrices, rate, weight_decay=0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, rate, betas=(0.9, 0.99), weight_decay=0, fused=True),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda step: min((step + 1) / 40, 1 - step / steps))
        for each in optimisers
    ]
    recent = []
    for step in range(1, steps + 1):
        inputs, targets = zip(*(sample(rng) for _ in range(BATCH)), strict=True)
        voxels = torch.from_numpy(np.stack(inputs))
        with torch.autocast("cpu", torch.bfloat16):
            cells = network(voxels.contiguous(memory_format=torch.channels_last_3d))
        # Two opposite corners of each cell teach nearly as much as all eight, at a quarter of the cost.
        corners = [step % 4, 7 - step % 4]
        found = torch.cat([cells[:, corner::8].float().transpose(0, 1).flatten(1) for corner in corners], 1)
        picks = [np.s_[:, c // 4 :: 2, c // 2 % 2 :: 2, c % 2 :: 2] for c in corners]
        maps = np.hstack([each[pick].reshape(len(each), -1) for pick in picks for each in targets])
        error = loss(found, torch.from_numpy(maps))
        network.zero_grad()
        error.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2)
        for matrix, kernel in zip(matrices, kernels, strict=True):
            matrix.grad = _as_matrix(kernel.grad)
        for each in (*optimisers, *schedules):
            each.step()
        recent.append(error.item())
        if step % 100 == 0:
            print(f"step {step} of {steps}: loss {np.mean(recent[-100:]):.4f}", flush=True)


def export(network: UNet, path: Path) -> None:
    network.to(memory_format=torch.contiguous_format).eval()
    torch.onnx.export(
        network,
        (torch.zeros(1, network.channels, 32, 32, 32),),
        path,
        input_names=["voxels"],
        dynamic_axes={"voxels": {2: "slices", 3: "rows", 4: "columns"}},
        opset_version=13,
        dynamo=False,
    )
    model = onnx.load(path)
    onnx.helper.strip_doc_string(model)  # these hold the paths of the machine that trained it
    onnx.save(model, path)
