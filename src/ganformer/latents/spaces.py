"""Telling Z from W. They have the same shape, so a mix-up would give faces, only the wrong ones."""

from torch import Tensor
from torch.nn import functional as F

from ganformer.errors import require

# With fewer coordinates, a true W can look like a draw from Z.
MIN_COORDINATES = 128


def _alignment(latents: Tensor, w_mean: Tensor) -> Tensor:
    """Standard normal for a latent in Z. W lies around its mean, far from the origin, so there it is large."""
    return F.cosine_similarity(latents.detach().flatten(-2), w_mean.flatten(), dim=-1) * w_mean.numel() ** 0.5


def require_z(z: Tensor, w_mean: Tensor) -> None:
    require(not _alignment(z, w_mean).mean() > 7, "these latents look like W, not Z; pass them to `synthesize`")


def require_w(w: Tensor, w_mean: Tensor) -> None:
    size = w_mean.numel()
    if size >= MIN_COORDINATES and w.numel():
        unit_power = (w.detach().square().mean((-2, -1)) - 1).abs() < 5 * (2 / size) ** 0.5
        from_z = (unit_power & (_alignment(w, w_mean).abs() < 5)).all() & w_mean.any()
        require(not from_z, "these latents look like Z, not W; pass them through `map` first")
