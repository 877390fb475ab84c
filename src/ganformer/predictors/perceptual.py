"""LPIPS-VGG, split into features and distance so that a target's features are computed once."""

import copy
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F

from ganformer.artifacts.unpickle import read_torch_file
from ganformer.networks.layers import MeanSquare
from ganformer.predictors.weights import WeightsRecord

VGG16 = WeightsRecord(
    "vgg16",
    "timm/vgg16.tv_in1k",
    "model.safetensors",
    "RGB in [-1, 1], area-averaged down to at most 256 px",
    "BSD-3-Clause (torchvision's VGG16); BSD-2-Clause (the lpips package's heads)",
)
MAX_SIZE = 256
STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # The convolutions' numbers in torchvision.


class Lpips(nn.Module):
    shift: Tensor
    scale: Tensor

    def __init__(self, weights: str | Path | None = None) -> None:
        super().__init__()
        with VGG16.loading(), safe_open(VGG16.hub_file(weights), "pt") as file:  # Only the convolutions are read.
            self.stages = nn.ModuleList(_stage(file, numbers) for numbers in STAGES)
        heads = read_torch_file(Path(str(distribution("lpips").locate_file("lpips/weights/v0.1/vgg.pth"))))
        self.heads = nn.ParameterList(heads[f"lin{index}.model.1.weight"].flatten() for index in range(len(STAGES)))
        self.register_buffer("shift", torch.tensor([-0.030, -0.088, -0.188]).view(3, 1, 1))
        self.register_buffer("scale", torch.tensor([0.458, 0.448, 0.450]).view(3, 1, 1))
        self.to(memory_format=torch.channels_last).eval().requires_grad_(False)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """The distance [B] between images in [-1, 1]."""
        return self.distance(self.features(first), self.features(second))

    def in_precision(self, dtype: torch.dtype) -> "Lpips":
        """A version whose VGG runs in `dtype`."""
        if dtype == self.dtype:
            return self
        other = copy.deepcopy(self)
        other.stages.to(dtype)
        return other

    @property
    def dtype(self) -> torch.dtype:
        return next(self.stages.parameters()).dtype

    def activations(self, images: Tensor) -> Iterator[Tensor]:
        """Each stage's output, as [B, H, W, C]."""
        if images.shape[-1] > MAX_SIZE:
            images = F.adaptive_avg_pool2d(images, MAX_SIZE)
        x = ((images - self.shift) / self.scale).to(self.dtype, memory_format=torch.channels_last)
        for stage in self.stages:
            x = stage(x)
            yield x.permute(0, 2, 3, 1)

    def features(self, images: Tensor) -> list[Tensor]:
        """The same, at unit length."""
        return [x * (MeanSquare.apply(x, 3) * x.shape[3] + 1e-20).rsqrt() for x in self.activations(images)]

    def random_projection(self, images: Tensor, random: torch.Generator) -> Tensor:
        """The features along a random direction, weighted so that its expected squared change is LPIPS."""
        terms = [
            (level * torch.randn(level.shape, generator=random, device=level.device) * head.sqrt()).sum()
            / level.shape[1]
            for level, head in zip(self.features(images), self.heads, strict=True)
        ]
        return torch.stack(terms).sum()

    def distance(self, first: list[Tensor], second: list[Tensor]) -> Tensor:
        squares = (MeanSquare.apply((a - b).flatten(1, 2), 1)[:, 0] for a, b in zip(first, second, strict=True))
        terms = [square.float() @ head for square, head in zip(squares, self.heads, strict=True)]
        return torch.stack(terms).sum(0)


def _stage(file: safe_open, numbers: tuple[int, ...]) -> nn.Sequential:
    layers: list[nn.Module] = [nn.MaxPool2d(2)] if numbers[0] else []
    for number in numbers:
        state = {kind: file.get_tensor(f"features.{number}.{kind}") for kind in ("weight", "bias")}
        conv = nn.Conv2d(state["weight"].shape[1], len(state["bias"]), 3, padding=1, device="meta")
        conv.load_state_dict(state, assign=True)
        layers += [conv, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)
