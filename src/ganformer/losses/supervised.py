"""Losses for predictors and segmenters."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.imaging.parse_labels import IGNORED

TEMPERATURE = 0.1
SPREAD = 32


def mask_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy less the mean log of a soft IoU, which makes a lost eyebrow cost as much as a lost background."""
    counted = (labels != IGNORED)[:, None]
    truth = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)[:, None, None]
    log_probabilities = logits.contiguous().log_softmax(1)
    probabilities = log_probabilities.exp() * counted
    overlap, area = (probabilities * truth).sum((0, 2, 3)), truth.sum((0, 2, 3))
    iou = (overlap + 1) / (probabilities.sum((0, 2, 3)) + area - overlap + 1)
    return -(log_probabilities * truth).sum() / counted.sum().clamp_min(1) - iou.log().mean()


def identity_loss(embeddings: Tensor, identities: Tensor) -> Tensor:
    """Supervised contrastive loss (Khosla et al. 2020): each picture must pick out the others of its person."""
    itself = torch.eye(len(embeddings), dtype=torch.bool, device=embeddings.device)
    logits = (embeddings @ embeddings.T / TEMPERATURE).float().masked_fill(itself, -1e4)
    mates = (identities[:, None] == identities) & ~itself
    return F.cross_entropy(logits, mates / mates.sum(1, keepdim=True))


def crowding_loss(embeddings: Tensor, identities: Tensor) -> Tensor:
    """Spreads unit embeddings over more dimensions: strangers' mean squared cosine is 1 / the number in use.

    After HaoChen et al.'s spectral loss (2021). The contrastive loss alone is content with a few dozen.
    """
    cosines = embeddings @ embeddings.T
    same = identities[:, None] == identities
    mates = same & ~torch.eye(len(embeddings), dtype=torch.bool, device=embeddings.device)
    crowding = (cosines.square() * ~same).sum() / (~same).sum().clamp_min(1)
    return SPREAD * crowding - (cosines * mates).sum() / mates.sum().clamp_min(1)


def arcface_loss(embeddings: Tensor, centres: Tensor, identities: Tensor, margin: float, scale: float) -> Tensor:
    """Deng et al. 2019: a unit embedding must pick its own centre, though that angle is counted `margin` wider."""
    cosines = embeddings @ F.normalize(centres).T
    angles = cosines.gather(1, identities[:, None]).clamp(-1 + 1e-6, 1 - 1e-6).acos()
    widened = (angles + margin).clamp_max(torch.pi).cos()
    return F.cross_entropy(scale * cosines.scatter(1, identities[:, None], widened), identities)
