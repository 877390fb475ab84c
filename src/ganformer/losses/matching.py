"""Matching the mean and covariance that real images have in a frozen network's features.

A critic judges each image alone, so it hardly notices what a generator never draws. The moments do.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

MEAN_MEMORY, COVARIANCE_MEMORY = 400, 2000  # In images. Longer is less noisy, but lags behind the generator.
WHITENING = 0.5  # With none, a few strong directions, such as sunglasses, would take all the effort.
WHITENING_FLOOR, FLOOR = 0.1, 0.02  # Added to each variance, as a share of their mean.


def starting_moments(real: Tensor) -> dict[str, Tensor]:
    """The tensors of `Moments`, for real features [images, groups, C]. Each group is matched by itself."""
    centre = real.mean(0)
    offsets = (real - centre).double().transpose(0, 1)
    variances, axes = torch.linalg.eigh(offsets.mT @ offsets / len(real))
    variances = variances.clamp_min(1e-12)
    gains = (variances / variances.mean(1, keepdim=True) + WHITENING_FLOOR) ** -WHITENING
    gains = gains / (gains * variances).mean(1, keepdim=True)
    variances = (variances * gains).to(real.dtype)
    return {
        "centre": centre,
        "axes": (axes * gains.sqrt()[:, None]).to(real.dtype),
        "variances": variances,
        "mean": torch.zeros_like(centre),
        "covariance": variances.diag_embed(),
    }


@dataclass
class Moments:
    """Real features' principal axes, scaled so that their mean variance is 1, and generated ones' moments along them.

    Attributes:
        mean: A running estimate, as is `covariance`. Both start as the real ones.
        spread: The covariance aimed at is this multiple of the real one.
        tally: The products of this step's offsets from `mean` and a constant 1, summed over its images.
    """

    centre: Tensor
    axes: Tensor
    variances: Tensor
    mean: Tensor
    covariance: Tensor
    spread: float = 1.0

    def __post_init__(self) -> None:
        self.tally = torch.zeros_like(F.pad(self.covariance, (0, 1, 0, 1)))

    def distance(self) -> Tensor:
        """The Fréchet distance over the real variance, to second order in the gap, which needs no matrix root."""
        gap, pull = self._gap()
        return (self.mean.square() + (gap * pull).sum(2) / 2).mean()

    def losses(self, features: Tensor) -> Tensor:
        """One for each image. Their mean has the gradient of `distance`. The images join the tally."""
        mean = self.mean[:, None]
        offsets = (features - self.centre).transpose(0, 1) @ self.axes - mean
        counted = F.pad(offsets.detach(), (0, 1), value=1.0)
        self.tally.baddbmm_(counted.mT, counted)
        _, pull = self._gap()
        return (offsets * (2 * mean + offsets @ pull)).mean((0, 2))

    def settle(self, images: int) -> None:
        """Moves the estimates towards the tally, which stands for this many images, and empties it."""
        products = self.tally / self.tally[0, -1, -1]
        self.covariance.lerp_(products[:, :-1, :-1], min(images / COVARIANCE_MEMORY, 1))
        self.mean.add_(products[:, -1, :-1], alpha=min(images / MEAN_MEMORY, 1))
        self.tally.zero_()

    def _gap(self) -> tuple[Tensor, Tensor]:
        wanted = self.spread * self.variances
        gap = self.covariance - wanted.diag_embed()
        return gap, gap / (wanted[:, :, None] + wanted[:, None] + 2 * FLOOR)
