"""StyleGAN2's discriminator."""

import math

import torch
from torch import Tensor, nn

from ganformer.networks.config import DiscriminatorConfig
from ganformer.networks.layers import Conv, Dense
from ganformer.networks.low_pass import LowPass


def group_deviation(x: Tensor, group_size: int, features: int, sets: int) -> Tensor:
    """How much each image's group varies, as [B, features, H, W]. No group crosses the `sets` equal parts of x."""
    count = len(x) // sets
    (channels, height, width) = x.shape[1:]
    # A count that no group size divides forms one group: a group of one would say nothing.
    members = max([size for size in range(2, group_size + 1) if count % size == 0] or [count])
    groups = x.to(torch.promote_types(x.dtype, torch.float32))
    groups = groups.reshape(sets, members, count // members, features, channels // features, height, width)
    deviation = ((groups - groups.mean(1, keepdim=True)).square().mean(1, keepdim=True) + 1e-8).sqrt().mean((4, 5, 6))
    return deviation.expand(-1, members, -1, -1).reshape(-1, features, 1, 1).expand(-1, -1, height, width).to(x.dtype)


class DiscriminatorBlock(nn.Module):
    def __init__(self, config: DiscriminatorConfig, size: int) -> None:
        super().__init__()
        channels, out_channels = config.channels(size), config.channels(size // 2)
        residual = config.architecture == "resnet"
        gain = math.sqrt(0.5) if residual else 1.0
        self.first = Conv(channels, channels, 3, clamp=config.clamp)
        self.low_pass = LowPass(channels, padding=2)
        self.second = Conv(channels, out_channels, 3, stride=2, gain=gain, clamp=config.clamp)
        self.skip = None
        if residual:
            widen = Conv(channels, out_channels, 1, activated=False, gain=gain)
            self.skip = nn.Sequential(LowPass(channels, down=True), widen)

    def forward(self, x: Tensor) -> Tensor:
        y = self.second(self.low_pass(self.first(x)))
        return y if self.skip is None else self.skip(x).add_(y)


class Discriminator(nn.Module):
    """With `classes`, each adds its own reading of the last layer to the logit that they share."""

    def __init__(self, config: DiscriminatorConfig, classes: int = 0) -> None:
        super().__init__()
        self.config = config
        sizes = config.block_resolutions[::-1]
        entries = sizes if config.architecture == "skip" else sizes[:1]
        self.from_rgb = nn.ModuleList(Conv(3, config.channels(size), 1, clamp=config.clamp) for size in entries)
        self.shrink_image = LowPass(3, down=True)
        self.blocks = nn.ModuleList(DiscriminatorBlock(config, size) for size in sizes[:-1])
        channels = config.channels(4)
        self.conv = Conv(channels + config.group_features, channels, 3, clamp=config.clamp)
        self.hidden = Dense(channels * 16, config.head_width or channels, activated=True)
        self.output = Dense(config.head_width or channels, 1)
        self.class_output = Dense(config.head_width or channels, classes) if classes else None

    def forward(
        self, images: Tensor, sets: int = 1, dtype: torch.dtype | None = None, labels: Tensor | None = None
    ) -> Tensor:
        """Logits [B]. `images` may hold several equal `sets`, such as real and fake, each judged as if alone."""
        rgb = images.to(dtype or images.dtype).contiguous(memory_format=torch.channels_last)
        x = self.from_rgb[0](rgb)
        for index, block in enumerate(self.blocks, start=1):
            x = block(x)
            if index < len(self.from_rgb):
                rgb = self.shrink_image(rgb)
                x = x + self.from_rgb[index](rgb)
        if self.config.group_features:
            x = torch.cat([x, group_deviation(x, self.config.group_size, self.config.group_features, sets)], dim=1)
        x = self.conv(x.contiguous(memory_format=torch.channels_last))
        hidden = self.hidden(x.flatten(1).to(images.dtype))
        logits = self.output(hidden)
        if self.class_output is not None:
            assert labels is not None
            logits = logits + self.class_output(hidden).gather(1, labels[:, None])
        return logits.squeeze(1)
