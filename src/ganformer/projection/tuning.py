"""Pivotal tuning (Roich et al. 2021), as a change of low rank that is small enough to store with each photo."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

from ganformer.losses.projection import rate_factor
from ganformer.networks.generator import Generator
from ganformer.networks.synthesis import SynthesisLayer
from ganformer.progress import progress_bar

RANK, RATE = 8, 0.01
Tuning = list[list[Tensor]]  # For each layer, two factors whose product is added to its kernel.


def _kernels(generator: Generator) -> list[nn.Module]:
    return [layer.conv for layer in generator.modules() if isinstance(layer, SynthesisLayer)]


def tuned(generator: Generator, tuning: Tuning | None) -> Generator:
    """A generator that shares all its other tensors with the given one, which is left as it is."""
    if not tuning:
        return generator
    shared = {id(tensor): tensor for tensor in (*generator.parameters(), *generator.buffers())}
    changed = copy.deepcopy(generator, shared)
    for kernel, (left, right) in zip(_kernels(changed), tuning, strict=True):
        weight = kernel.get_parameter("weight")
        del kernel.weight  # A plain tensor takes the parameter's place, and passes gradients on to the factors.
        kernel.weight = weight + (left.to(weight) @ right.to(weight)).view(weight.shape)
    return changed


@torch.enable_grad()
def tune(generator: Generator, loss: Callable[[Generator], Tensor], steps: int) -> Tuning:
    """Lowers `loss`, which draws one face with the generator that it is given."""
    stream = torch.Generator().manual_seed(0)
    tuning = []
    for kernel in _kernels(generator):
        weight = kernel.get_parameter("weight")
        right = torch.randn(RANK, weight[0].numel(), generator=stream).to(weight)
        tuning.append([weight.new_zeros(len(weight), RANK).requires_grad_(), right.requires_grad_()])
    lefts, rights = zip(*tuning, strict=True)
    # The right factors start at unit size and the left at nothing, so the right can take longer steps.
    groups = [{"params": lefts, "lr": RATE}, {"params": rights, "lr": 5 * RATE}]
    optimizer = torch.optim.Adam(groups, betas=(0.7, 0.95), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: rate_factor(step, steps + 1, 0, 0.5))
    for _ in progress_bar("Tuning", steps, visible=False, iterable=range(steps)):
        optimizer.zero_grad()
        loss(tuned(generator, tuning)).sum().backward()
        optimizer.step()
        schedule.step()
    return [[factor.detach().half().cpu() for factor in pair] for pair in tuning]
