"""A regulariser that keeps the latent components in use."""

from collections.abc import Sequence

import torch
from torch import Tensor


def component_imbalance(attention: Sequence[Tensor]) -> Tensor:
    """For each image, the KL divergence of the components' shares of attention from equal ones, averaged over layers.

    Only the shares are constrained, so a component is free to own one region outright.
    """
    shares = torch.stack([layer.mean((3, 4), dtype=torch.float32) for layer in attention], dim=1)
    return (shares * (shares * shares.shape[-1] + 1e-8).log()).sum(-1).mean((1, 2))
