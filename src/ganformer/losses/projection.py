"""The projector's regularisers and schedules. Each loss has one value per image, so images cannot affect each other."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

Schedule = Literal["linear", "quadratic_increase", "quadratic_curve"]


def prior_factor(schedule: Schedule, step: int, steps: int, offset: float) -> float:
    """The time factor of thesis Eq. 3, from 0 to 1.

    As printed, the linear schedule's offset is added to the loss, where it has no gradient. The thesis reports an
    effect, so we read it as a head start, in steps.
    """
    u = step / steps
    return {"linear": u + offset / steps, "quadratic_increase": u**2, "quadratic_curve": 4 * u * (1 - u)}[schedule]


def rate_factor(step: int, steps: int, ramp_up: float, ramp_down: float) -> float:
    """StyleGAN2's learning rate: a linear rise, a plateau, and half a cosine down."""
    u = step / steps
    return min(u / ramp_up if ramp_up else 1, 1) * (1 - math.cos(math.pi * min((1 - u) / ramp_down, 1))) / 2


def noise_correlation(maps: Sequence[Tensor]) -> Tensor:
    """StyleGAN2's noise regulariser: each map's correlation with its own shift by one pixel, at each scale."""
    total = maps[0].new_zeros(len(maps[0]))
    for noise in maps:
        while True:
            total = total + sum((noise * noise.roll(1, axis)).mean((1, 2)).square() for axis in (1, 2))
            if noise.shape[-1] <= 8:
                break
            noise = F.avg_pool2d(noise, 2)
    return total


def pull_into_ball(u: Tensor, step_sizes: Tensor, radius: float) -> Tensor:
    """The nearest point to each row of u within `radius`, where moving a coordinate costs 1 / its step size.

    This is the step that a quadratic prior would take, at the weight that puts each image exactly on the radius.
    Shrinking a row evenly would instead undo the coordinates that the image depends on most.
    """
    weight = u.new_zeros(len(u), 1)
    for _ in range(8):  # Newton's method on 1 / length, which is nearly linear in the weight.
        shrunk = u / (1 + weight * step_sizes)
        length = shrunk.norm(dim=1, keepdim=True)
        slope = (shrunk.square() * step_sizes / (1 + weight * step_sizes)).sum(1, keepdim=True)
        weight = (weight + (length / radius - 1) * length.square() / slope.clamp_min(1e-30)).clamp_min(0)
    shrunk = u / (1 + weight * step_sizes)
    return shrunk * torch.clamp(radius / shrunk.norm(dim=1, keepdim=True), max=1)
