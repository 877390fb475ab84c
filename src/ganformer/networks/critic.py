"""The anchored loss's critic: a small head on the pixels, and one on each frozen feature map."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from ganformer.networks.config import DiscriminatorConfig
from ganformer.networks.layers import LEAK

PATCHES = 4  # Each head gives this many logits along a side.
GROUPS = 8


class Step(nn.Module):
    """A spectrally normalised convolution, in the precision of its input."""

    def __init__(self, in_channels: int, out_channels: int, halves: bool, last: bool = False) -> None:
        super().__init__()
        self.stride = 2 if halves else 1
        self.conv = nn.Conv2d(in_channels, out_channels, 4 if halves else 3, bias=last)
        spectral_norm(self.conv)
        self.norm = None if last else nn.GroupNorm(math.gcd(GROUPS, out_channels), out_channels)

    def forward(self, x: Tensor) -> Tensor:
        x = F.conv2d(x, self.conv.weight.to(x.dtype), stride=self.stride, padding=1)
        if self.norm is None:
            assert self.conv.bias is not None
            return x.float() + self.conv.bias[:, None, None]
        x = F.group_norm(x, self.norm.num_groups, self.norm.weight.to(x.dtype), self.norm.bias.to(x.dtype))
        return F.leaky_relu(x, LEAK)


def _head(config: DiscriminatorConfig, classes: int, channels: int, size: int) -> nn.Sequential:
    steps: list[nn.Module] = []
    while not steps or size >= 2 * PATCHES:
        halves = size >= 2 * PATCHES
        size = size // 2 if halves else size
        steps.append(Step(channels, config.channels(size), halves))
        channels = config.channels(size)
    return nn.Sequential(*steps, Step(channels, 1 + classes, halves=False, last=True))


class Critic(nn.Module):
    """`shapes` has the channels and size of each feature map. Of `config`, only the widths count.

    A head's first channel judges all images, and each of `classes` adds its own to that.
    """

    def __init__(self, config: DiscriminatorConfig, shapes: list[tuple[int, int]], classes: int = 0) -> None:
        super().__init__()
        self.config = config
        self.heads = nn.ModuleList(_head(config, classes, *shape) for shape in [(3, config.resolution), *shapes])

    def forward(self, views: list[Tensor], dtype: torch.dtype, labels: Tensor | None = None) -> Tensor:
        """Logits [B, heads, patches], from the images and their maps."""
        logits = []
        for head, view in zip(self.heads, views, strict=True):
            patches = head(view.to(dtype).contiguous(memory_format=torch.channels_last))
            if labels is not None:
                patches = patches[:, :1] + patches.take_along_dim(1 + labels.view(-1, 1, 1, 1), dim=1)
            logits.append(F.adaptive_avg_pool2d(patches, PATCHES).flatten(1))
        return torch.stack(logits, dim=1)
