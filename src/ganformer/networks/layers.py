"""Dense and convolutional layers with an equalised learning rate.

Weights are stored at unit variance and scaled when used. A leaky ReLU commutes with a positive factor, so the
activation's gain goes into the weights too, and saves a pass over the features.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganformer.networks.convolution import convolve

LEAK = 0.2
ACTIVATION_GAIN = math.sqrt(2)


def activate(x: Tensor, limit: float | None = None) -> Tensor:
    """Leaky ReLU, in place."""
    x = F.leaky_relu_(x, LEAK)
    return x if limit is None else x.clamp(-limit, limit)


def conv_weight(in_channels: int, out_channels: int, kernel: int) -> nn.Parameter:
    weight = torch.randn(out_channels, in_channels, kernel, kernel)
    return nn.Parameter(weight.contiguous(memory_format=torch.channels_last))


def as_tokens(x: Tensor) -> Tensor:
    """[B, C, H, W] to [B, H * W, C]; free in channels-last."""
    return x.permute(0, 2, 3, 1).flatten(1, 2)


def as_map(tokens: Tensor, size: int) -> Tensor:
    return tokens.unflatten(1, (size, size)).permute(0, 3, 1, 2)


class MeanSquare(torch.autograd.Function):
    """One pass over the tokens each way, where `square().mean()` takes two forwards and four backwards."""

    @staticmethod
    def forward(ctx: Any, tokens: Tensor, axis: int) -> Tensor:
        ctx.save_for_backward(tokens)
        ctx.count = tokens.shape[axis]
        return torch.linalg.vector_norm(tokens, dim=axis, keepdim=True).square() / ctx.count

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return ctx.saved_tensors[0] * (grad * (2 / ctx.count)), None


class Dense(nn.Module):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        bias: float | None = 0.0,
        activated: bool = False,
        lr_multiplier: float = 1.0,
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(out_features, in_features) / lr_multiplier)
        self.bias = None if bias is None else nn.Parameter(torch.full([out_features], bias))
        self.activated = activated
        self.bias_gain = lr_multiplier * (ACTIVATION_GAIN if activated else 1)
        self.gain = self.bias_gain / math.sqrt(in_features)

    def forward(self, x: Tensor, shift: Tensor | None = None) -> Tensor:
        """`shift` is added beside the bias."""
        if self.bias is None:
            return F.linear(x, self.weight) * self.gain
        y = torch.addmm(self.bias, x.flatten(0, -2), self.weight.T, beta=self.bias_gain, alpha=self.gain)
        if shift is not None:
            y = (y.unflatten(0, x.shape[:-1]) + shift).flatten(0, -2)
        return (activate(y) if self.activated else y).unflatten(0, x.shape[:-1])


class Conv(nn.Module):
    """An unmodulated convolution; one with a bias is also activated."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel: int,
        *,
        stride: int = 1,
        activated: bool = True,
        gain: float = 1.0,
        clamp: float | None = None,
    ) -> None:
        super().__init__()
        self.weight = conv_weight(in_channels, out_channels, kernel)
        self.bias = nn.Parameter(torch.zeros(out_channels)) if activated else None
        self.bias_gain = gain * (ACTIVATION_GAIN if activated else 1)
        self.gain = self.bias_gain / math.sqrt(in_channels * kernel**2)
        self.stride = stride
        self.padding = kernel // 2 if stride == 1 else 0
        self.limit = None if clamp is None else clamp * gain

    def forward(self, x: Tensor) -> Tensor:
        bias = None if self.bias is None else self.bias * self.bias_gain
        x = convolve(x, self.weight * self.gain, bias, stride=self.stride, padding=self.padding)
        return x if bias is None else activate(x, self.limit)
