"""Matching the mean and covariance that real images have in a frozen network's features.

A critic judges each image alone, so it hardly notices what a generator never draws. The moments do.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

MEAN_MEMORY, COVARIANCE_MEMORY = 250, 1000  # In images. Longer is less noisy, but lags behind the generator.
FLOOR = 0.02  # Added to each variance, as a share of their mean.


@dataclass
class Moments:
    """Real features' principal axes, scaled so that their mean variance is 1, and generated ones' moments along them.

    Attributes:
        mean: A running estimate, as is `covariance`. Both start as the real ones, so the first steps pull at nothing.
        tally: The products of this step's coordinates and a constant 1, summed over its images.
    """

    centre: Tensor
    axes: Tensor
    variances: Tensor
    mean: Tensor
    covariance: Tensor
    tally: Tensor

    @classmethod
    def of(cls, real: Tensor) -> Self:
        variances, axes = torch.linalg.eigh(real.double().T.cov(correction=0))
        unit = variances.mean().clamp_min(1e-12)
        variances = (variances.clamp_min(0) / unit).to(real.dtype)
        size = len(variances)
        return cls(
            centre=real.mean(0),
            axes=(axes / unit.sqrt()).to(real.dtype),
            variances=variances,
            mean=real.new_zeros(size),
            covariance=variances.diag(),
            tally=real.new_zeros(size + 1, size + 1),
        )

    def distance(self) -> Tensor:
        """The Fréchet distance over the real variance, to second order in the gap, which needs no matrix root."""
        gap, pull = self._gap()
        return (self.mean.square().sum() + (gap * pull).sum() / 2) / len(gap)

    def losses(self, features: Tensor) -> Tensor:
        """One for each row. Their mean has the gradient of `distance`. The rows join the tally."""
        coordinates = (features - self.centre) @ self.axes
        offsets = coordinates - self.mean
        counted = F.pad(offsets.detach(), (0, 1), value=1.0)
        self.tally.addmm_(counted.T, counted)
        _, pull = self._gap()
        return (offsets * (2 * self.mean + offsets @ pull)).mean(1)

    def settle(self, images: int) -> None:
        """Moves the estimates towards the tally, which stands for this many images, and empties it."""
        products = self.tally / self.tally[-1, -1]
        self.covariance.lerp_(products[:-1, :-1], min(images / COVARIANCE_MEMORY, 1))
        self.mean.add_(products[-1, :-1], alpha=min(images / MEAN_MEMORY, 1))
        self.tally.zero_()

    def _gap(self) -> tuple[Tensor, Tensor]:
        gap = self.covariance - self.variances.diag()
        return gap, gap / (self.variances[:, None] + self.variances + 2 * FLOOR)
