"""What the projector learns about a generator once, so that no photo has to find it out again."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.artifacts.cache import read_cache, write_cache
from ganformer.artifacts.tensor_files import weights_hash
from ganformer.latents.gaussian import Gaussian
from ganformer.networks.generator import Generator
from ganformer.predictors.base import Predictor
from ganformer.predictors.perceptual import Lpips
from ganformer.progress import progress_bar
from ganformer.sampling.batches import default_batch_size
from ganformer.sampling.rendering import mapped_sample

ENCODER_SAMPLES, CURVATURE_SAMPLES = 1024, 256
THUMBNAIL, RIDGE = 16, 0.3
EMBEDDING_LENGTH = 10  # About that of a thumbnail, less its mean.


@torch.no_grad()
def _summary(images: Tensor, guide: Predictor | None) -> Tensor:
    """What the encoder reads: a thumbnail and, with a recogniser, who it shows."""
    images = images.clamp(-1, 1)
    thumbnails = F.adaptive_avg_pool2d(images, THUMBNAIL).flatten(1)
    return thumbnails if guide is None else torch.cat([thumbnails, EMBEDDING_LENGTH * guide(images)], dim=1)


@dataclass
class Calibration:
    """A generator's latent space, as LPIPS sees it.

    Attributes:
        basis: Columns are the directions, in white coordinates, along which LPIPS' curvature is diagonal on average.
        curvature: That curvature. It spans many orders of magnitude, which is what makes plain descent slow.
        encoder: A linear guess at the white coordinates from a picture's summary, less `summary_mean`.
    """

    basis: Tensor
    curvature: Tensor
    encoder: Tensor
    summary_mean: Tensor

    def encode(self, images: Tensor, guide: Predictor | None) -> Tensor:
        return (_summary(images, guide) - self.summary_mean) @ self.encoder


def calibrate(
    generator: Generator,
    prior: Gaussian,
    lpips: Lpips,
    dtype: torch.dtype,
    guide: Predictor | None = None,
    visible: bool = True,
) -> Calibration:
    """Cached under the generator's hash. It involves generated faces only."""
    recogniser = guide and (guide.record.name, weights_hash(guide.state_dict()))
    key = "calibration", generator.fingerprint(), recogniser, ENCODER_SAMPLES, CURVATURE_SAMPLES
    # Stored in W: the signs of the prior's axes may differ on another machine.
    stored = read_cache(key)
    if stored is None:
        stored = _measure(generator, lpips, dtype, guide, visible)
        write_cache(key, stored)
    summaries, gradients = (stored[name].to(generator.device).double() for name in ("summaries", "gradients"))
    gradients = gradients @ prior.axes.T.double() * prior.scales
    curvature, basis = torch.linalg.eigh(gradients.T @ gradients / len(gradients))
    mean = summaries.mean(0)
    scatter = (summaries - mean).T @ (summaries - mean)
    scatter.diagonal().add_(RIDGE * scatter.diagonal().mean() + 1e-12)
    u = prior.whiten(mapped_sample(generator, ENCODER_SAMPLES)).double()
    encoder = torch.linalg.solve(scatter, (summaries - mean).T @ u)
    return Calibration(basis.float(), curvature.clamp_min(0).float(), encoder.float(), mean.float())


def _measure(
    generator: Generator, lpips: Lpips, dtype: torch.dtype, guide: Predictor | None, visible: bool
) -> dict[str, Tensor]:
    w = mapped_sample(generator, ENCODER_SAMPLES)
    batch_size = default_batch_size(generator, "differentiate")
    summaries: list[Tensor] = []
    gradients: list[Tensor] = []
    random = torch.Generator(generator.device).manual_seed(0)
    with progress_bar("Calibrating to this generator, once", ENCODER_SAMPLES, visible) as bar:
        for batch in w.split(batch_size):
            probing = len(gradients) * batch_size < CURVATURE_SAMPLES
            with torch.set_grad_enabled(probing):
                batch = batch.clone().requires_grad_(probing)
                images = generator.synthesize(batch, dtype=dtype)
                if probing:  # The covariance of a random projection's gradient is the Gauss-Newton matrix.
                    gradients.append(torch.autograd.grad(lpips.random_projection(images, random), batch)[0].flatten(1))
            summaries.append(_summary(images.detach(), guide))
            bar.update(len(batch))
    return {"summaries": torch.cat(summaries), "gradients": torch.cat(gradients)}
