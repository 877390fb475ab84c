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


def _filter_by_slices(x: Tensor, gain: float, padding: int, up: bool, down: bool) -> Tensor:
    """The same filter as sums of shifted views, which a compiler fuses with the operations around it."""
    size = x.shape[-1]
    x = F.pad(x.permute(0, 2, 3, 1), (0, 0) + (padding - up,) * 4)
    for axis in (1, 2):
        if up:
            before, middle, after = (x.narrow(axis, start, size) for start in range(3))
            x = torch.stack([before + 3 * middle, 3 * middle + after], dim=axis + 1).flatten(axis, axis + 1)
        else:
            taps = [x[(slice(None),) * axis + (slice(start, start - 3 or None, 1 + down),)] for start in range(4)]
            x = taps[0] + taps[3] + 3 * (taps[1] + taps[2])
    return x.permute(0, 3, 1, 2) * (gain / 64)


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
        self.gain = gain * (4 if up else 1)
        kernel = torch.outer(taps, taps) * self.gain
        self.register_buffer("kernel", kernel.repeat(channels, 1, 1, 1), persistent=False)
        self.geometry = (padding + up, up, down)

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling() and not torch.compiler.is_exporting():
            return _filter_by_slices(x, self.gain, *self.geometry)
        return _Filter.apply(x, self.kernel.to(x.dtype), *self.geometry)
