"""The network that the locator and the margin model are, and the training loop and export of all."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from mandiscan.panoramic.networks import Array

WEIGHTS = Path(__file__).parents[1] / "shared/mandiscan/panoramic/weights"
BATCH = 16


def block(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Encoder(nn.Module):
    """The downward half of a `UNet`: the features of each of its levels."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.stem = block(2, widths[0], stride=2, size=5)
        self.down = nn.ModuleList(
            nn.Sequential(block(a, b, stride=2), block(b, b)) for a, b in pairwise(widths)
        )

    def forward(self, picture: Tensor) -> list[Tensor]:
        levels = [self.stem(picture)]
        for down in self.down:
            levels.append(down(levels[-1]))
        return levels


class UNet(nn.Module):
    """Two channels in; `maps` pictures at half the size and `classes` logits for the whole picture out."""

    def __init__(self, maps: int, classes: int, widths: tuple[int, ...] = (16, 32, 48, 64, 64)) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.encoder = Encoder(widths)
        self.narrow = nn.ModuleList(block(b, a, size=1) for a, b in reversed(steps))
        self.up = nn.ModuleList(block(a, a) for a, _ in reversed(steps))
        self.maps = nn.Conv2d(widths[0], maps, 1)
        self.logits = nn.Conv2d(widths[-1], classes, 1)

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        skips = self.encoder(picture)
        features = skips.pop()
        logits = self.logits(functional.adaptive_avg_pool2d(features, 1)).flatten(1)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = up(skips.pop() + functional.interpolate(narrow(features), scale_factor=2.0))
        return self.maps(features), logits


def resume(
    network: nn.Module, path: Path, sample: Callable[[np.random.Generator], tuple[Array, ...]]
) -> None:
    """Load exported weights, which may go on past the end of `network`.

    Export folds each normalisation into its convolution, and this takes them apart.
    """
    graph = onnx.load(path).graph
    arrays = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in graph.initializer}
    saved = iter([arrays[name] for name in node.input[1:]] for node in graph.node if node.op_type == "Conv")
    biases = []

    def load_convolution(layer: nn.Module, _: tuple[Tensor]) -> None:
        weight, bias = next(saved)
        if layer.bias is None:
            # The normalisation undoes any gain, and at this one the learning rate means what it did.
            gain = 1.5 / weight.flatten(1).norm(dim=1).clamp(min=1e-6)
            layer.weight.copy_(weight * gain[:, None, None, None])
            biases.append((bias, gain))
        else:
            layer.load_state_dict({"weight": weight, "bias": bias})

    def load_normalisation(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        bias, gain = biases.pop()
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        layer.weight.copy_((variance + layer.eps).sqrt() / gain)
        layer.bias.copy_(mean / gain + bias)
        layer.running_mean.copy_(mean)
        layer.running_var.copy_(variance)

    loaders = {nn.Conv2d: load_convolution, nn.BatchNorm2d: load_normalisation}
    hooks = [
        layer.register_forward_pre_hook(loaders[type(layer)])
        for layer in network.modules()
        if type(layer) in loaders
    ]
    rng = np.random.default_rng(2)
    with torch.no_grad():
        network.train()(torch.from_numpy(np.stack([sample(rng)[0] for _ in range(4 * BATCH)])))
    for hook in hooks:
        hook.remove()


def fit(
    network: nn.Module,
    sample: Callable[[np.random.Generator], tuple[Array, ...]],
    loss: Callable[..., Tensor],
    steps: int,
    rate: float = 6e-3,
) -> None:
    """Train on fresh samples. Each is (input, *targets); `loss` takes (*outputs, *targets)."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    rng = np.random.default_rng(steps)  # so that a second run, from the first one's weights, sees new samples
    network.to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.1)
    recent = []
    for step in range(1, steps + 1):
        columns = zip(*(sample(rng) for _ in range(BATCH)), strict=True)
        inputs, *targets = (torch.from_numpy(np.stack(column)) for column in columns)
        with torch.autocast("cpu", torch.bfloat16):
            outputs = network(inputs.contiguous(memory_format=torch.channels_last))
        error = loss(*(output.float() for output in outputs), *targets)
        optimiser.zero_grad()
        error.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2)
        optimiser.step()
        schedule.step()
        recent.append(error.item())
        if step % 100 == 0:
            print(f"step {step} of {steps}: loss {np.mean(recent[-100:]):.4f}", flush=True)


def export(network: nn.Module, size: tuple[int, int], path: Path) -> None:
    network.to(memory_format=torch.contiguous_format).eval()
    example = (torch.zeros(1, 2, *size),)
    outputs = ["maps", "logits"] if isinstance(network, UNet) else ["logits"]
    torch.onnx.export(network, example, path, output_names=outputs, opset_version=13, dynamo=False)
    model = onnx.load(path)
    if isinstance(network, UNet):  # it takes pictures of any size
        for axis, name in zip(
            model.graph.input[0].type.tensor_type.shape.dim[2:], ("rows", "columns"), strict=True
        ):
            axis.dim_param = name
        for axis in model.graph.output[0].type.tensor_type.shape.dim[2:]:
            axis.Clear()
    onnx.helper.strip_doc_string(model)  # these hold the paths of the machine that trained it
    onnx.save(model, path)
