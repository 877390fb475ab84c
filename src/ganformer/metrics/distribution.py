"""Distances between two sets of features [N, F]. The features are extracted once, and serve all of them."""

import warnings
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torchmetrics import Metric
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.inception import InceptionScore
from torchmetrics.image.kid import KernelInceptionDistance

from ganformer.latents.seeds import seeded
from ganformer.progress import progress_bar

CHUNK = 1024


class _Extracted(nn.Identity):
    """Takes the place of torchmetrics' own network."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.num_features = count


def _compare(metric: Metric, real: Tensor, fake: Tensor) -> Tensor:
    metric.to(real.device)
    for features, is_real in ((real, True), (fake, False)):
        for chunk in features.split(CHUNK):
            metric.update(chunk, real=is_real)
    with seeded(0):
        return metric.compute()


def frechet_distance(real: Tensor, fake: Tensor) -> float:
    return float(_compare(FrechetInceptionDistance(_Extracted(real.shape[1]), sync_on_compute=False), real, fake))


def kernel_distance(real: Tensor, fake: Tensor) -> float:
    """The mean over 100 subsets of 1,000, or of all there are."""
    size = min(1000, len(real), len(fake))
    with warnings.catch_warnings(action="ignore"):  # It warns that it keeps the features, which we hold anyway.
        metric = KernelInceptionDistance(_Extracted(real.shape[1]), subset_size=size, sync_on_compute=False)
    return float(_compare(metric, real, fake)[0])


def inception_score(logits: Tensor) -> float:
    with warnings.catch_warnings(action="ignore"), seeded(0):
        metric = InceptionScore(nn.Identity(), splits=min(10, len(logits) // 2), sync_on_compute=False)
        metric.update(logits.double())
        return float(metric.compute()[0])


def _distance_rows(rows: Tensor, columns: Tensor) -> Iterator[Tensor]:
    with progress_bar("Finding neighbours", len(rows)) as bar:
        for chunk in rows.split(CHUNK):
            yield torch.cdist(chunk, columns)
            bar.update(len(chunk))


def manifold_coverage(reference: Tensor, probes: Tensor, neighbours: int = 3) -> float:
    """The share of `probes` inside some reference point's ball, which reaches its third neighbour.

    With real references this is precision, and with fake ones recall (Kynkaanniemi et al. 2019).
    """
    rank = min(neighbours + 1, len(reference))  # The nearest point is the point itself.
    radii = torch.cat([row.topk(rank, largest=False).values[:, -1] for row in _distance_rows(reference, reference)])
    return float(torch.cat([(row <= radii).any(1) for row in _distance_rows(probes, reference)]).double().mean())


def trimmed_mean(values: Tensor) -> float:
    """The mean between the 1st and 99th percentiles, as perceptual path length is reported."""
    low, high = values.quantile(0.01, interpolation="lower"), values.quantile(0.99, interpolation="higher")
    return float(values[(values >= low) & (values <= high)].double().mean())
