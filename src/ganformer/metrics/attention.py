"""How attention relates to parse labels (thesis section III)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.imaging.parse_labels import LABEL_NAMES

LABELS = len(LABEL_NAMES)


def dominant_components(attention: Sequence[Tensor], size: int) -> Tensor:
    """The component with the highest probability, as [B, maps, size, size]: one map for each layer and head."""
    winners = [layer.max(2).indices.float() for layer in attention]
    return torch.cat([F.interpolate(winner, size, mode="nearest") for winner in winners], dim=1).long()


@dataclass(frozen=True)
class AttentionStatistics:
    """Counts of pixels [maps, components, labels + 1], by dominant component and label; the last is all the rest."""

    counts: Tensor

    @property
    def shares(self) -> Tensor:
        """[maps, components]: how much of the image each component dominates."""
        return self.counts.sum(2).double() / self.counts.sum((1, 2))[:, None]

    @property
    def active(self) -> Tensor:
        """[maps]: the components that dominate anywhere. A map with only one is what the thesis calls empty."""
        return (self.shares > 0).sum(1)

    @property
    def effective(self) -> Tensor:
        """[maps]: the number of equal shares with the same entropy, which one stray pixel does not change."""
        return torch.special.entr(self.shares).sum(1).exp()

    @property
    def correlation(self) -> Tensor:
        """[maps, components, labels]: Pearson's r of two indicators. NaN where either never varies."""
        joint = self.counts.double() / self.counts.sum((1, 2), keepdim=True)
        component = self.shares[..., None]
        label = self.counts.sum(1, keepdim=True).double() / self.counts[0].sum()
        spread = (component * (1 - component) * label * (1 - label)).sqrt()
        return ((joint - component * label) / spread.where(spread > 0, torch.nan))[..., :LABELS]

    def summary(self) -> dict[str, float]:
        numbers = {"active_components": self.active.double().mean(), "effective_components": self.effective.mean()}
        numbers["empty_layers"] = (self.active == 1).sum()
        if self.counts[..., :LABELS].any():
            best = self.correlation.nan_to_num(-torch.inf).amax((0, 1))
            best = best.where(best.isfinite(), torch.nan)
            numbers["best_correlation/mean"] = best.nanmean()
            numbers |= {f"best_correlation/{name}": value for name, value in zip(LABEL_NAMES, best, strict=True)}
        return {name: float(value) for name, value in numbers.items()}


def joint_counts(dominant: Tensor, labels: Tensor, components: int) -> Tensor:
    """The `counts` of `AttentionStatistics`, from `dominant` [B, maps, H, W] and `labels` [B, H, W].

    "Component c dominates here" and "label l is here" are indicators, so these decide their Pearson correlation
    exactly: memory is constant, and batches and ranks simply add up.
    """
    cells = dominant * (LABELS + 1) + labels.clamp_max(LABELS)[:, None]
    counts = [own.flatten().bincount(minlength=components * (LABELS + 1)) for own in cells.unbind(1)]
    return torch.stack(counts).unflatten(1, (components, LABELS + 1))
