"""Convolution with a fast second derivative."""

from typing import Any

import torch
from torch import Tensor

Geometry = tuple[int, int, bool, int]  # Stride, padding, whether transposed, output padding.


def _arguments(geometry: Geometry) -> tuple[Any, ...]:
    stride, padding, transposed, extra = geometry
    return [stride] * 2, [padding] * 2, [1, 1], transposed, [extra] * 2, 1


class _Convolution(torch.autograd.Function):
    """Writes the input gradient as another convolution.

    R1 and path length differentiate that gradient. PyTorch's own rule for it swaps batch and channels and
    convolves with an image-sized kernel, which no backend does quickly.
    """

    inputs_only = False  # Not a context variable: on a GPU, gradients are computed by other threads.

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> Tensor:
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight)
        ctx.geometry, ctx.input_size = geometry, x.shape[-1]
        return torch.convolution(x, weight, bias, *_arguments(geometry))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        stride, padding, transposed, _ = ctx.geometry
        grad = grad.contiguous(memory_format=torch.channels_last)
        grad_x = grad_weight = grad_bias = None
        if ctx.needs_input_grad[0]:
            left_over = 0 if transposed else (ctx.input_size + 2 * padding - weight.shape[-1]) % stride
            grad_x = _Convolution.apply(grad, weight, None, (stride, padding, not transposed, left_over))
        if _Convolution.inputs_only:
            return grad_x, None, None, None
        if ctx.needs_input_grad[1]:
            wanted = [False, True, ctx.needs_input_grad[2]]
            gradients = torch.ops.aten.convolution_backward
            _, grad_weight, grad_bias = gradients(grad, x, weight, [grad.shape[1]], *_arguments(ctx.geometry), wanted)
        elif ctx.needs_input_grad[2]:
            grad_bias = grad.sum((0, 2, 3))
        return grad_x, grad_weight, grad_bias if ctx.needs_input_grad[2] else None, None


def input_gradient(total: Tensor, inputs: Tensor) -> Tensor:
    """One that can be differentiated again, where no kernel or bias depends on `inputs`.

    Autograd does not tell a function of ours that the kernels' gradients are unwanted, and they are half of its work.
    """
    _Convolution.inputs_only = True
    try:
        return torch.autograd.grad(total, inputs, create_graph=True)[0]
    finally:
        _Convolution.inputs_only = False


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: int = 1,
    padding: int = 0,
    transposed: bool = False,
) -> Tensor:
    """`conv2d` or `conv_transpose2d` on square maps, in the precision of `x`."""
    operands = (x, weight.to(x.dtype), None if bias is None else bias.to(x.dtype))
    geometry = (stride, padding, transposed, 0)
    if torch.is_grad_enabled() and not torch.compiler.is_compiling():
        return _Convolution.apply(*operands, geometry)
    return torch.convolution(*operands, *_arguments(geometry))
