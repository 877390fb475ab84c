"""The synthesis network: from W to an image, in channels-last throughout."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganformer.networks.attention import EPSILON, Attention, position_code
from ganformer.networks.config import GeneratorConfig
from ganformer.networks.convolution import convolve
from ganformer.networks.layers import ACTIVATION_GAIN, Conv, Dense, activate, as_map, as_tokens, conv_weight
from ganformer.networks.low_pass import LowPass

STEM_START, STEM_RATE = 0.3, 3.0  # Relative to any other layer's initial scale and learning rate.


@dataclass
class Trace:
    """What the layers computed on the way to an image, each at its own resolution.

    Attributes:
        attention: Probabilities [B, heads, components, size, size] of each attention layer.
        features: The output [B, channels, size, size] of each block.
    """

    attention: list[Tensor] = field(default_factory=list)
    features: list[Tensor] = field(default_factory=list)


class ModulatedWeight(nn.Module):
    """A kernel, with the per-sample input and output scales that stand in for modulating it."""

    def __init__(self, config: GeneratorConfig, in_channels: int, out_channels: int, kernel: int) -> None:
        super().__init__()
        self.weight = conv_weight(in_channels, out_channels, kernel)
        self.style = Dense(config.latent_dim, in_channels, bias=1.0) if config.modulate else None
        self.gain = 1 / math.sqrt(in_channels * kernel**2)

    def input_scale(self, w: Tensor) -> Tensor:
        """[B, in_channels]; it includes the kernel's gain, so the kernel is used as stored."""
        if self.style is None:
            return w.new_full((w.shape[0], self.weight.shape[1]), self.gain)
        return self.style(w[:, -1]) * self.gain

    def output_scale(self, input_scale: Tensor) -> Tensor:
        """The demodulation, [B, out_channels]."""
        if self.style is None:
            return input_scale.new_ones(input_scale.shape[0], len(self.weight))
        return (input_scale.square() @ self.weight.square().sum((2, 3)).T + EPSILON).rsqrt()


class SynthesisLayer(nn.Module):
    positions: Tensor
    constant_noise: Tensor

    def __init__(self, config: GeneratorConfig, size: int, *, up: bool = False, gain: float = 1.0) -> None:
        super().__init__()
        channels = config.channels(size)
        self.size = size
        self.gain = gain * ACTIVATION_GAIN
        self.limit = None if config.clamp is None else config.clamp * gain
        self.conv = ModulatedWeight(config, config.channels(size // 2) if up else channels, channels, 3)
        self.low_pass = LowPass(channels, gain=4) if up else None
        self.bias = nn.Parameter(torch.zeros(channels))
        self.noise_strength = nn.Parameter(torch.zeros(())) if config.noise else None
        if config.noise:
            self.register_buffer("constant_noise", torch.randn(size, size))
        self.attention = None
        if config.attends_at(size):
            position_dim = 4 * math.ceil((config.attention.position_dim or config.latent_dim) / 4)
            self.register_buffer("positions", position_code(size, position_dim), persistent=False)
            self.attention = Attention(
                config.attention, channels, config.components, config.latent_dim, position_dim, self.gain
            )

    def forward(
        self, x: Tensor, w: Tensor, embeddings: Tensor | None, noise: Tensor | None, trace: Trace | None
    ) -> Tensor:
        input_scale = self.conv.input_scale(w)
        x = x * input_scale.to(x.dtype)[:, :, None, None]
        if self.low_pass is None:
            x = convolve(x, self.conv.weight, padding=1)
        else:
            x = self.low_pass(convolve(x, self.conv.weight.transpose(0, 1), stride=2, transposed=True))
        tokens = as_tokens(x)
        output_scale = self.conv.output_scale(input_scale)[:, None]

        offset = (self.bias * self.gain).to(x.dtype)
        if self.noise_strength is not None:
            noise = self.constant_noise if noise is None else noise
            offset = offset + (noise.reshape(-1, self.size**2, 1) * (self.noise_strength * self.gain)).to(x.dtype)

        if self.attention is None:
            factor = (output_scale * self.gain).to(x.dtype)
        else:
            tokens = tokens * output_scale.to(x.dtype)
            tokens, factor, shift, probabilities = self.attention(tokens, self.positions, w[:, :-1], embeddings)
            offset = offset if shift is None else shift + offset
            if trace is not None:
                trace.attention.append(
                    probabilities.view(len(x), self.attention.config.heads, -1, self.size, self.size)
                )
        tokens = tokens + offset if factor is None else (tokens * factor).add_(offset)
        return as_map(activate(tokens, self.limit), self.size)


def _per_pixel(x: Tensor, kernel: Tensor) -> Tensor:
    """Each sample's own matrix [B, K, C] on each of its pixels: [B, K, H * W], in the matrix's precision."""
    return (as_tokens(x) @ kernel.mT.to(x.dtype)).mT.to(kernel.dtype).contiguous()


class ToRgb(nn.Module):
    """The RGB layer. No non-linearity parts it from GANformer's output convolution, so the two are one kernel."""

    def __init__(self, config: GeneratorConfig, size: int, with_conv: bool) -> None:
        super().__init__()
        channels = config.channels(size)
        self.conv = ModulatedWeight(config, channels, channels, 3) if with_conv else None
        self.rgb = ModulatedWeight(config, channels, 3, 1)
        self.bias = nn.Parameter(torch.zeros(3))
        self.size = size
        self.limit = config.clamp

    def forward(self, x: Tensor, conv_w: Tensor, rgb_w: Tensor) -> Tensor:
        kernel = self.rgb.weight.flatten(1) * self.rgb.input_scale(rgb_w)[:, None]
        if self.conv is None:
            image = _per_pixel(x, kernel).unflatten(2, (self.size, self.size))
        else:
            input_scale = self.conv.input_scale(conv_w)
            kernel = (kernel * self.conv.output_scale(input_scale)[:, None]) @ as_tokens(self.conv.weight).flatten(1)
            # Each pixel's share of its nine neighbours comes from one product; `fold` adds the shares up.
            kernel = kernel.unflatten(2, (9, -1)).flip(2).flatten(1, 2) * input_scale[:, None]
            image = F.fold(_per_pixel(x, kernel), (self.size, self.size), kernel_size=3, padding=1)
        image = image + self.bias[:, None, None]
        return image if self.limit is None else image.clamp(-self.limit, self.limit)


class SynthesisBlock(nn.Module):
    def __init__(self, config: GeneratorConfig, size: int) -> None:
        super().__init__()
        residual = config.architecture == "resnet" and size > 4
        gain = math.sqrt(0.5) if residual else 1.0
        layers = [SynthesisLayer(config, size, up=True)] if size > 4 else []
        self.layers = nn.ModuleList([*layers, SynthesisLayer(config, size, gain=gain)])
        self.skip = None
        if residual:
            channels = config.channels(size)
            narrow = Conv(config.channels(size // 2), channels, 1, activated=False, gain=gain)
            self.skip = nn.Sequential(narrow, LowPass(channels, up=True))
        last = size == config.resolution
        self.to_rgb = (
            ToRgb(config, size, last and config.output_conv) if last or config.architecture == "skip" else None
        )


class Synthesis(nn.Module):
    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self.constant = nn.Parameter(torch.randn(config.channels(4), 4, 4))
        self.stem = None
        if config.stem:
            self.stem = Dense(config.latent_dim, self.constant.numel(), bias=None, lr_multiplier=STEM_RATE)
            self.stem.weight.data *= STEM_START
        blocks = [SynthesisBlock(config, size) for size in config.block_resolutions]
        self.blocks = nn.ModuleList(blocks)
        self.enlarge_image = LowPass(3, up=True)
        self.noise_sizes = [size for size in config.block_resolutions for _ in range(1 if size == 4 else 2)]
        self.style_count = len(self.noise_sizes) + config.output_conv + 1

    def forward(
        self,
        styles: Sequence[Tensor],
        embeddings: Tensor | None,
        noise: Sequence[Tensor | None],
        dtype: torch.dtype,
        trace: Trace | None,
    ) -> Tensor:
        x = self.constant.expand(styles[0].shape[0], -1, -1, -1)
        if self.stem is not None:
            x = x + self.stem(styles[0][:, -1]).view(x.shape)
        x = x.to(dtype).contiguous(memory_format=torch.channels_last)
        image, index = None, 0
        for block in self._blocks():
            shortcut = x
            for layer in block.layers:
                x = layer(x, styles[index], embeddings, noise[index], trace)
                index += 1
            if block.skip is not None:
                x = block.skip(shortcut).add_(x)
            if trace is not None:
                trace.features.append(x)
            if block.to_rgb is not None:
                # As in StyleGAN2, an inner RGB layer shares its style with the next block's first layer.
                rgb = block.to_rgb(x, styles[index], styles[index + (block.to_rgb.conv is not None)])
                image = rgb if image is None else rgb + self.enlarge_image(image)
        assert image is not None
        return image

    def _blocks(self) -> Iterator[SynthesisBlock]:
        return iter(self.blocks)  # type: ignore[arg-type]
