"""Where a disentangled projection may go (GAN-Control, section 4.2)."""

import torch
from torch import Tensor

from ganformer.latents.gaussian import Gaussian
from ganformer.latents.layout import IDENTITY, OTHER, Layout

FREE_PARTS = (IDENTITY, OTHER)
KEPT_VARIANCE = 0.5


def part_gaussian(mapped: Tensor, layout: Layout, part: str) -> Gaussian:
    return Gaussian.fit(layout.take(mapped, part)[:, None])


class PartConstraint:
    """Only identity and `other` may differ between styles. With `pca`, the rest also keep to their leading axes."""

    def __init__(self, mapped: Tensor, layout: Layout, pca: bool) -> None:
        held = [part for part in layout.names if part not in FREE_PARTS]
        self.layout = layout
        self.held = layout.mask(held, mapped.device)
        self.subspaces = {part: part_gaussian(mapped, layout, part) for part in held} if pca else {}
        self.axes = {part: gaussian.leading_axes(KEPT_VARIANCE) for part, gaussian in self.subspaces.items()}

    def __call__(self, w_plus: Tensor) -> Tensor:
        """The nearest allowed latent."""
        shared = w_plus.mean(1)
        for part, axes in self.axes.items():
            centre = self.subspaces[part].mean
            shared = self.layout.put(shared, part, (self.layout.take(shared, part) - centre) @ axes.T @ axes + centre)
        return torch.where(self.held, shared[:, None], w_plus)
