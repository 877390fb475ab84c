"""Straightens a fitted direction, so that it changes its attribute and little else.

A classifier's direction drags along whatever goes with the attribute in this generator: a smile brings a hair colour
with it. Descent through the generator finds the step that reaches the attribute with the least change to the picture
and, with a recogniser as a guide, to the identity.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.errors import require
from ganformer.latents.directions import Direction, Subspace
from ganformer.networks.generator import Generator
from ganformer.predictors.base import Predictor
from ganformer.progress import progress_bar, report
from ganformer.sampling.batches import default_batch_size
from ganformer.sampling.rendering import mapped_sample

FACES_PER_STEP = 8
LENGTH_WEIGHT = 3e-4
# Of the step, the reading and its origin. An anchored generator, the one kind with a stem, has thousands of white
# coordinates that hardly matter, and at the usual rates their noise drowns the line.
RATES, ANCHORED_RATES = (0.2, 0.003, 0.015), (0.03, 0.00015, 0.00075)
# Without a guide, the pixels alone must hold the identity.
MISS_WEIGHT, PIXEL_WEIGHT, GUIDED_PIXEL_WEIGHT, IDENTITY_WEIGHT = 8.0, 6.0, 1.0, 10.0
ANCHORED_MISS_WEIGHT = 40.0  # Its faces keep their identity far more easily than they arrive.
MARGIN = 0.1  # A face within this share of its level has arrived.


@dataclass
class Refinement:
    """The step stays within `components`, and leaves positions on `nuisances` as they are."""

    steps: int
    guide: Predictor | None = None
    components: Sequence[int] | None = None
    nuisances: Sequence[Direction] = ()


def refine_direction(
    generator: Generator, direction: Direction, predictor: Predictor, levels: tuple[float, float], plan: Refinement
) -> Direction:
    generator = generator.unchecked()
    miss_weight = ANCHORED_MISS_WEIGHT if generator.config.stem else MISS_WEIGHT
    mapped = mapped_sample(generator)
    space = Subspace(mapped, plan.components, plan.nuisances)
    centre = float(direction.position(space.mean[None]))

    def line(move: Tensor, reading: Tensor) -> tuple[Tensor, Tensor]:
        """The step and the normal, with the least change to the normal that makes one step read as exactly 1."""
        move = space.without_nuisances(move)
        return space.step(move), space.normal(reading + (1 - reading @ move) * move / move.square().sum())

    with torch.inference_mode(False), torch.enable_grad(), progress_bar("Refining", plan.steps, unit="step") as bar:
        move = space.white_step(direction.step)
        reading = space.white_normal(direction.normal)
        variables = [move, reading, move.new_tensor(centre)]
        rates = zip(variables, ANCHORED_RATES if generator.config.stem else RATES, strict=True)
        optimizer = torch.optim.Adam(
            [{"params": x.requires_grad_(), "lr": rate} for x, rate in rates], betas=(0.8, 0.99)
        )
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, plan.steps)
        for index in range(plan.steps):
            faces = mapped[index * FACES_PER_STEP % len(mapped) :][:FACES_PER_STEP]
            for w in faces.split(max(default_batch_size(generator) // 2, 1)):
                step, normal = line(move, reading)
                neutral = w - (((w - space.mean) * normal).sum((1, 2), keepdim=True) + variables[2]) * step
                images = generator.synthesize(torch.cat([neutral, neutral + step]))
                progress = (predictor(images)[:, 0] - levels[0]) / (levels[1] - levels[0] or 1)
                if not progress.requires_grad:
                    report(f"{predictor.record.name} has no gradients, so the direction is not refined")
                    return direction
                cost = _cost(images, progress, plan.guide, miss_weight)
                (cost + LENGTH_WEIGHT * move.square().sum()).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            bar.update()
    step, normal = line(move.detach(), reading.detach())
    origin = float((normal * space.mean).sum() - variables[2].detach())
    return replace(direction, step=step.cpu(), normal=normal.cpu(), origin=origin)


def _cost(images: Tensor, progress: Tensor, guide: Predictor | None, miss_weight: float) -> Tensor:
    """For each face; the first half of the batch is at position 0, and the second at 1."""
    before, after = progress.chunk(2)
    # Squared, so that the few faces that resist count for more than the many that have nearly arrived.
    missed = miss_weight * (F.relu(before - MARGIN).square() + F.relu(1 - MARGIN - after).square())
    change = torch.sub(*images.chunk(2)).abs().mean((1, 2, 3))
    if guide is None:
        return missed + PIXEL_WEIGHT * change
    likeness = torch.mul(*guide(images).chunk(2)).sum(1)
    require(likeness.requires_grad, f"{guide.record.name} has no gradients, so it cannot be the guide")
    return missed + GUIDED_PIXEL_WEIGHT * change + IDENTITY_WEIGHT * (1 - likeness)
