"""A Gaussian fitted to mapped latents (thesis Eq. 1-2)."""

from typing import Self

import torch
from torch import Tensor, nn

VARIANCE_FLOOR = 1e-6  # Relative to the mean variance; W can be flat in some directions, and Eq. 2 divides by them.


class Gaussian(nn.Module):
    """Latents [..., k, d] are `mean + (u * scales) @ axes`, where the white coordinates u are standard normal."""

    mean: Tensor
    axes: Tensor
    scales: Tensor

    def __init__(self, mean: Tensor, axes: Tensor, scales: Tensor) -> None:
        super().__init__()
        for name, value in (("mean", mean), ("axes", axes), ("scales", scales)):
            self.register_buffer(name, value)

    @classmethod
    def fit(cls, w: Tensor) -> Self:
        variances, axes = torch.linalg.eigh(w.flatten(1).double().T.cov())
        scales = variances.clamp_min(VARIANCE_FLOOR * float(variances.mean()) + 1e-30).sqrt()
        return cls(w.mean(0), axes.T.to(w).contiguous(), scales.to(w))

    def whiten(self, w: Tensor) -> Tensor:
        return (w - self.mean).flatten(-2) @ self.axes.T / self.scales

    def colour(self, u: Tensor) -> Tensor:
        return ((u * self.scales) @ self.axes).unflatten(-1, self.mean.shape) + self.mean

    def distance(self, w: Tensor) -> Tensor:
        """The Mahalanobis distance [B]; for W+, the root mean square over styles. At the mean its slope is 0."""
        squares = self.whiten(w).square().sum(-1)
        return ((squares.mean(1) if squares.ndim == 2 else squares) + 1e-12).sqrt()

    @property
    def explained(self) -> Tensor:
        """Each axis's share of the variance, largest first."""
        return self.scales.flip(0).square() / self.scales.square().sum()

    def leading_axes(self, share: float) -> Tensor:
        """The fewest axes that hold this share of the variance, largest first."""
        return self.axes.flip(0)[: int((self.explained.cumsum(0) < share).sum()) + 1]

    @property
    def deviations(self) -> Tensor:
        """Of each coordinate alone, as [k, d]."""
        return (self.scales[:, None] * self.axes).norm(dim=0).view_as(self.mean)
