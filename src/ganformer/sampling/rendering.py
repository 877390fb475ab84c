"""Images for many seeds or latents, a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from torch import Tensor

from ganformer.imaging.pixels import from_uint8, to_arrays, to_uint8
from ganformer.latents.classes import class_places
from ganformer.latents.seeds import UNSEEN_SEEDS, latents_for_seeds
from ganformer.networks.generator import Generator, Noise
from ganformer.networks.segmenter import Segmenter
from ganformer.predictors.base import Reader
from ganformer.predictors.detector import shared_detection
from ganformer.predictors.perceptual import Lpips
from ganformer.progress import progress_bar
from ganformer.sampling.batches import default_batch_size, in_batches
from ganformer.sampling.ranks import ALL_RANKS, ALONE

PATH_STEP = 1e-4
PRIOR_SAMPLES, MAPPED_AT_ONCE = 10_000, 1000
_JUDGES = ContextVar("judges", default=ALONE)


def seed_classes(generator: Generator, seeds: Sequence[int] | Sequence[tuple[int, ...]]) -> Tensor | None:
    """The class that each seed draws, if the generator has any."""
    return generator.classes_at(class_places(seeds)) if generator.config.classes else None


def map_seeds(generator: Generator, seeds: Sequence[int], truncation: float = 1.0) -> Tensor:
    parts = []
    for batch in in_batches(seeds, MAPPED_AT_ONCE):
        z = latents_for_seeds(batch, generator.latent_shape).to(generator.device)
        parts.append(generator.map(z, truncation, seed_classes(generator, batch)))
    return torch.cat(parts)


def unseen_latents(generator: Generator, count: int, first: int = 0) -> Tensor:
    """Faces that nothing is ever fitted to."""
    return map_seeds(generator, range(UNSEEN_SEEDS + first, UNSEEN_SEEDS + first + count))


@torch.no_grad()
def mapped_sample(generator: Generator, count: int = PRIOR_SAMPLES) -> Tensor:
    """The same latents in W every time; none of them belongs to a seed."""
    stream = torch.Generator().manual_seed(1)
    parts = []
    for z in torch.randn(count, *generator.latent_shape, generator=stream).split(MAPPED_AT_ONCE):
        labels = generator.classes_at(torch.rand(len(z), generator=stream, dtype=torch.float64))
        parts.append(generator.map(z.to(generator.device), labels=labels))
    return torch.cat(parts)


def render(generator: Generator, w: Tensor, batch_size: int | None = None, noise: Noise = "constant") -> np.ndarray:
    """uint8 images [B, H, W, 3] of W or W+."""
    with torch.no_grad(), full_precision():
        parts = w.split(batch_size or default_batch_size(generator))
        return np.concatenate([to_arrays(generator.synthesize(part, noise)) for part in parts])


@contextmanager
def judged_together() -> Iterator[None]:
    """Every rank runs the code inside this, and `judge_latents` shares its faces out among them."""
    token = _JUDGES.set(ALL_RANKS)
    try:
        yield
    finally:
        _JUDGES.reset(token)


def judge_latents(generator: Generator, w: Tensor, predictors: Sequence[Reader], visible: bool = True) -> list[Tensor]:
    """What each predictor says of the faces of w, as they would be saved."""
    ranks = _JUDGES.get()
    if ranks.count == 1 or len(w) < ranks.count:
        return _judge(generator, w, predictors, visible)
    w = ranks.from_first(w.detach().cpu().clone()).to(w.device)  # Each rank's own fit may have rounded differently.
    own = _judge(generator, w.tensor_split(ranks.count)[ranks.rank], predictors, visible)
    return [ranks.join(rows, w.device) for rows in own]


def _judge(generator: Generator, w: Tensor, predictors: Sequence[Reader], visible: bool) -> list[Tensor]:
    results = []
    with torch.no_grad(), full_precision(), progress_bar("Judging", len(w), visible, delay=5) as bar:
        for part in w.split(default_batch_size(generator, "judge")):
            images = from_uint8(to_uint8(generator.synthesize(part)))
            with shared_detection():
                results.append([predictor(images) for predictor in predictors])
            bar.update(len(part))
    return [torch.cat(parts) for parts in zip(*results, strict=True)]


def render_with_masks(generator: Generator, segmenter: Segmenter, w: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """One batch of uint8 images, and their labels [B, H, W], from one pass through the generator."""
    with torch.no_grad(), full_precision():
        images, trace = generator.trace(w)
        return to_arrays(images), segmenter.masks(trace, images.shape[-1]).byte().cpu().numpy()


@contextmanager
def full_precision() -> Iterator[None]:
    """Turns TF32 off, whose rounding would make results depend on the card and the batch size."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    before = cudnn.allow_tf32, matmul.allow_tf32
    cudnn.allow_tf32 = matmul.allow_tf32 = False
    try:
        yield
    finally:
        cudnn.allow_tf32, matmul.allow_tf32 = before


def path_steepness(generator: Generator, lpips: Lpips, seeds: Sequence[int]) -> Tensor:
    """LPIPS per squared step, at a random point of a random straight path in W, for each seed."""
    start, end = (map_seeds(generator, [2 * seed + side for seed in seeds]) for side in (0, 1))
    t = torch.tensor([np.random.default_rng(seed).random() for seed in seeds]).to(start).view(-1, 1, 1)
    with full_precision():
        here, there = (generator.synthesize(start.lerp(end, t + step)) for step in (0, PATH_STEP))
        return lpips(here, there) / PATH_STEP**2
