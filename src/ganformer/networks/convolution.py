"""Convolution with a fast second derivative, and the [1, 3, 3, 1] resampling filter built on it."""

from typing import Any

import torch
from torch import Tensor, nn


def _native(x: Tensor, weight: Tensor, bias: Tensor | None, geometry: tuple[int, int, bool, int, int]) -> Tensor:
    stride, padding, transposed, extra, groups = geometry
    return torch.convolution(x, weight, bias, [stride] * 2, [padding] * 2, [1, 1], transposed, [extra] * 2, groups)


class _Convolution(torch.autograd.Function):
    """Writes the input gradient as another convolution.

    R1 and path length differentiate that gradient. PyTorch's own rule for it swaps batch and channels and
    convolves with an image-sized kernel, one group at a time, which no backend does quickly.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Any) -> Tensor:
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight)
        ctx.geometry, ctx.input_size = geometry, x.shape[-1]
        return _native(x, weight, bias, geometry)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        stride, padding, transposed, extra, groups = ctx.geometry
        grad = grad.contiguous(memory_format=torch.channels_last)
        grad_x = grad_weight = grad_bias = None
        if ctx.needs_input_grad[0]:
            kernel = weight.shape[-1]
            if groups > 1 and stride == 1:  # Only the symmetric filter is grouped: it is its own transpose.
                adjoint = (1, kernel - 1 - padding, False, 0, groups)
            else:
                left_over = 0 if transposed else (ctx.input_size + 2 * padding - kernel) % stride
                adjoint = (stride, padding, not transposed, left_over, groups)
            grad_x = _Convolution.apply(grad, weight, None, adjoint)
        if ctx.needs_input_grad[1]:
            wanted = [False, True, ctx.needs_input_grad[2]]
            _, grad_weight, grad_bias = torch.ops.aten.convolution_backward(
                grad, x, weight, [grad.shape[1]], [stride] * 2, [padding] * 2, [1, 1], transposed, [extra] * 2, groups, wanted
            )  # fmt: skip
        elif ctx.needs_input_grad[2]:
            grad_bias = grad.sum((0, 2, 3))
        return grad_x, grad_weight, grad_bias, None


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: int = 1,
    padding: int = 0,
    transposed: bool = False,
    groups: int = 1,
) -> Tensor:
    """`conv2d` or `conv_transpose2d` on square maps, in the precision of `x`."""
    operands = (x, weight.to(x.dtype), None if bias is None else bias.to(x.dtype))
    geometry = (stride, padding, transposed, 0, groups)
    if torch.is_grad_enabled() and not torch.compiler.is_compiling():
        return _Convolution.apply(*operands, geometry)
    return _native(*operands, geometry)


class LowPass(nn.Module):
    """The [1, 3, 3, 1] filter on each channel, times `gain`."""

    kernel: Tensor

    def __init__(self, channels: int, gain: float = 1.0, *, padding: int = 1, up: bool = False, down: bool = False):
        super().__init__()
        taps = torch.tensor([1.0, 3.0, 3.0, 1.0]) / 8
        kernel = torch.outer(taps, taps) * gain * (4 if up else 1)
        self.register_buffer("kernel", kernel.repeat(channels, 1, 1, 1), persistent=False)
        self.channels, self.padding, self.up, self.stride = channels, padding, up, 2 if up or down else 1

    def forward(self, x: Tensor) -> Tensor:
        return convolve(
            x, self.kernel, stride=self.stride, padding=self.padding, transposed=self.up, groups=self.channels
        )
