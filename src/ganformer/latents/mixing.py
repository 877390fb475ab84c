"""Blends of two latents."""

import torch
from torch import Tensor


def mix_styles(first: Tensor, second: Tensor, cut: Tensor | int, style_count: int) -> Tensor:
    """W+ whose styles before `cut` (one number, or one per sample) come from `first`, and the rest from `second`."""
    before = torch.arange(style_count, device=first.device) < (cut[:, None] if isinstance(cut, Tensor) else cut)
    return torch.where(before[..., None, None], first if first.ndim == 4 else first[:, None], second[:, None])


def mix_components(first: Tensor, second: Tensor, cut: Tensor | int) -> Tensor:
    """W or W+ whose latents before `cut` come from `first`, and the rest from `second`."""
    if isinstance(cut, Tensor):
        cut = cut.view(-1, *[1] * (first.ndim - 1))
    return torch.where(torch.arange(first.shape[-2], device=first.device)[:, None] < cut, first, second)


def random_cuts(count: int, positions: int, probability: float, device: torch.device) -> Tensor:
    """For each sample, an inner cut with the given probability, and otherwise one past the end."""
    cuts = torch.randint(1, max(positions, 2), (count,), device=device)
    return torch.where(torch.rand(count, device=device) < probability, cuts, positions)


def slerp(first: Tensor, second: Tensor, t: Tensor) -> Tensor:
    """Interpolates each latent of Z [B, k, d] along the great circle, and its length linearly; t is [B]."""
    t = t[:, None, None]
    lengths = first.norm(dim=-1, keepdim=True), second.norm(dim=-1, keepdim=True)
    a, b = first / lengths[0], second / lengths[1]
    angle = (a * b).sum(-1, keepdim=True).clamp(-1, 1).acos()
    across = torch.nn.functional.normalize(b - a * angle.cos(), dim=-1)
    return (a * (t * angle).cos() + across * (t * angle).sin()) * torch.lerp(*lengths, t)
