"""The [1, 3, 3, 1] resampling filter."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def _filter(x: Tensor, kernel: Tensor, padding: int, up: bool, down: bool) -> Tensor:
    if up:  # Spreading the pixels out and filtering is several times faster than a grouped transposed convolution.
        count, channels, size, _ = x.shape
        spread = x.new_zeros(count, 2 * size - 1, 2 * size - 1, channels).permute(0, 3, 1, 2)
        spread[:, :, ::2, ::2] = x
        x = spread
    return F.conv2d(x, kernel, stride=2 if down else 1, padding=padding, groups=x.shape[1])


class _Filter(torch.autograd.Function):
    """The kernel is symmetric, so the derivative of any order is the same fast filter, with up and down swapped."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor, padding: int, up: bool, down: bool) -> Tensor:
        ctx.adjoint = kernel, 3 - padding, down, up
        return _filter(x.contiguous(memory_format=torch.channels_last), kernel, padding, up, down)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return _Filter.apply(grad, *ctx.adjoint), None, None, None, None


class LowPass(nn.Module):
    """Filters each channel, and doubles or halves the size if asked to."""

    kernel: Tensor

    def __init__(
        self, channels: int, gain: float = 1.0, *, padding: int = 1, up: bool = False, down: bool = False
    ) -> None:
        super().__init__()
        taps = torch.tensor([1.0, 3.0, 3.0, 1.0]) / 8
        kernel = torch.outer(taps, taps) * gain * (4 if up else 1)
        self.register_buffer("kernel", kernel.repeat(channels, 1, 1, 1), persistent=False)
        self.geometry = (padding + up, up, down)

    def forward(self, x: Tensor) -> Tensor:
        return _Filter.apply(x, self.kernel.to(x.dtype), *self.geometry)
