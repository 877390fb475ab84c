"""A fixed latent code for each photo: whitened principal coordinates of what frozen networks read from it."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from scipy.optimize import brentq
from torch import Tensor
from torch.nn import functional as F

from ganformer.latents.seeds import seeded

ROWS_PER_COORDINATE = 2  # With fewer, whitening would give each photo an axis of its own.
NO_VARIANCE = 1e-5  # Of a source's whole variance.
MOST_SIGNAL = 0.9  # The appearance coordinates' mean share never passes this.


@dataclass
class Source:
    """What one group of the global latent's coordinates is made from.

    Attributes:
        blocks: Readings [N, F] of the same photos. Each block counts alike, whatever its size and scale.
        coordinates: The indices that it fills.
        signal: The share of each coordinate's variance that is code.
        by_variance: If so, `signal` is the sum of those shares, and directions that vary more get more of it.
        is_identity: Whether its one block is a recogniser's embedding.
    """

    blocks: list[Tensor]
    coordinates: Tensor
    signal: float
    by_variance: bool = False
    is_identity: bool = False


@dataclass
class Encoder:
    """From readings [B, F] to white codes [B, d], and from those to latents. It derives from real photos.

    Attributes:
        mean: [F] or, for a conditional generator, [classes, F]: a code then says nothing of its photo's class.
        signal: For each coordinate, the share of its variance that is code.
        groups: For each coordinate, the number of its source.
        rotation: Turns the codes, within each group, to suit a generator that was trained on others.
        identity_decoder: From a latent to the centred embedding that it stands for; [d, 0] with no recogniser.
    """

    mean: Tensor
    projection: Tensor
    signal: Tensor
    groups: Tensor
    rotation: Tensor
    identity_mean: Tensor
    identity_decoder: Tensor

    def codes(self, readings: Tensor, labels: Tensor | None = None) -> Tensor:
        """A reading that a predictor could not make, such as the colour of no hair, counts as the mean."""
        return (readings - _own(self.mean, labels)).nan_to_num() @ self.projection

    def latents(self, codes: Tensor, noise: Tensor) -> Tensor:
        """z = sqrt(s) c + sqrt(1 - s) e, which over all photos has the unit covariance that sampling assumes."""
        return (self.signal.sqrt() * codes + (1 - self.signal).sqrt() * noise) @ self.rotation

    def identity_error(self, embeddings: Tensor, z: Tensor, labels: Tensor | None = None) -> Tensor:
        """1 - cosine. The aim comes from the latent alone, so no face is ever pulled to a photo's own embedding."""
        return 1 - F.cosine_similarity(embeddings - _own(self.identity_mean, labels), z @ self.identity_decoder)

    def turned_to(self, z: Tensor, codes: Tensor) -> Self:
        """For a trained generator, whose faces for `z` have these `codes`: the nearest encoder that agrees with it."""
        inputs = F.pad(z, (0, 1), value=1.0).double()
        slopes = torch.linalg.solve(inputs.T @ inputs, inputs.T @ (codes * self.signal.sqrt()).double())[:-1]
        rotation = torch.zeros_like(self.rotation)
        for group in self.groups.unique():
            own = (self.groups == group).nonzero()
            left, _, right = torch.linalg.svd(slopes.T[own, own.T])  # Orthogonal Procrustes.
            rotation[own, own.T] = (left @ right).float()
        decoder = rotation.T @ self.rotation @ self.identity_decoder
        return replace(self, rotation=rotation, identity_decoder=decoder)

    def to(self, device: torch.device) -> Self:
        return type(self)(**{name: tensor.to(device) for name, tensor in vars(self).items()})


def _own(mean: Tensor, labels: Tensor | None) -> Tensor:
    return mean if labels is None else mean[labels]


def _means(readings: Tensor, labels: Tensor | None, classes: int) -> Tensor:
    """A class that none of these photos has gets the mean of all."""
    mean = readings.nanmean(0).nan_to_num()
    if labels is None:
        return mean
    sums = mean.new_zeros(classes, len(mean)).index_add_(0, labels, (readings - mean).nan_to_num_())
    return mean + sums / labels.bincount(minlength=classes)[:, None].clamp_min(1)


def fit_encoder(sources: list[Source], size: int, labels: Tensor | None = None, classes: int = 0) -> Encoder:
    """Each source loses what the earlier ones predict of it linearly, so the groups are uncorrelated."""
    readings = torch.cat([block for source in sources for block in source.blocks], dim=1)
    count, width = readings.shape
    mean = _means(readings, labels, classes)
    readings = readings.sub_(_own(mean, labels)).nan_to_num_()
    encoder = Encoder(
        mean=mean,
        projection=mean.new_zeros(width, size),
        signal=mean.new_zeros(size),
        groups=torch.zeros(size, dtype=torch.long, device=mean.device),
        rotation=torch.eye(size, device=mean.device),
        identity_mean=mean.new_zeros(0),
        identity_decoder=mean.new_zeros(size, 0),
    )
    codes = mean.new_zeros(count, size)
    start = 0
    for number, source in enumerate(sources):
        widths = [block.shape[1] for block in source.blocks]
        span = slice(start, start + sum(widths))
        start = span.stop
        scale = torch.cat([_unit_scale(block) for block in readings[:, span].split(widths, dim=1)])
        residual = readings[:, span] * scale
        predicted = codes.T @ residual / count
        residual.addmm_(codes, predicted, alpha=-1)

        affordable = max(len(source.coordinates) * count // (ROWS_PER_COORDINATE * size), 1)
        axes, variances = _principal_axes(residual, min(len(source.coordinates), affordable))
        whitening = axes / variances.sqrt()
        own = source.coordinates[: len(variances)]
        projection = -encoder.projection @ (predicted @ whitening)
        projection[span] += scale[:, None] * whitening
        encoder.projection[:, own] = projection
        codes[:, own] = residual @ whitening

        encoder.groups[source.coordinates] = number
        encoder.signal[own] = _shares(variances, source.signal) if source.by_variance else source.signal
        if source.is_identity:
            encoder.identity_mean = mean[..., span].clone()
            encoder.identity_decoder = mean.new_zeros(size, len(axes))
            encoder.identity_decoder[own] = (axes * variances.sqrt()).T
    return encoder


def _unit_scale(block: Tensor) -> Tensor:
    """The factor, for each column, that gives a centred block a whole variance of 1."""
    deviation = block.norm() / len(block) ** 0.5
    return (1 / deviation.clamp_min(1e-6)).expand(block.shape[1])


def _principal_axes(rows: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """Axes [F, k] and their variances, largest first. Flat directions are left out."""
    with seeded(0, rows.device):
        axes = torch.svd_lowrank(rows, q=min(most + 32, *rows.shape), niter=2)[2]
    # Within the subspace that was found, the axes are made exact, so that the codes are exactly white.
    projected = (rows @ axes).double()
    variances, turn = torch.linalg.eigh(projected.T @ projected / len(rows))
    variances, turn = variances.flip(0)[:most].float(), turn.flip(1)[:, :most].float()
    kept = variances > NO_VARIANCE
    return axes @ turn[:, kept], variances[kept]


def _shares(variances: Tensor, total: float) -> Tensor:
    """What is left of each direction under noise of one strength, chosen so that the shares add up to `total`."""
    if not len(variances):
        return variances
    total = min(total, MOST_SIGNAL * len(variances))
    values = variances.double().cpu().numpy()
    noise = brentq(lambda noise: (values / (values + noise)).sum() - total, 0, values.sum() / total, xtol=1e-14)
    return variances / (variances + noise)
