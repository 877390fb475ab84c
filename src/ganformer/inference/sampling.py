"""Images for many seeds or latents, a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ganformer.imaging.pixels import from_uint8, to_arrays, to_uint8
from ganformer.latents.seeds import latents_for_seeds
from ganformer.networks.generator import Generator, Noise
from ganformer.networks.segmenter import Segmenter
from ganformer.predictors.base import Reader
from ganformer.predictors.perceptual import Lpips
from ganformer.progress import progress_bar

PATH_STEP = 1e-4


def default_batch_size(generator: Generator) -> int:
    """As many images as keep the largest feature map near a size that suits the device."""
    config = generator.config
    largest = max(config.channels(size) * size**2 for size in config.block_resolutions)
    return min(
        max(2 ** (27 if generator.device.type == "cuda" else 21) // largest, 1), generator.batch_limit or 256, 256
    )


def seed_batches(seeds: Sequence[int], batch_size: int) -> Iterator[Sequence[int]]:
    return (seeds[start : start + batch_size] for start in range(0, len(seeds), batch_size))


def map_seeds(generator: Generator, seeds: Sequence[int], truncation: float = 1.0) -> Tensor:
    return generator.map(latents_for_seeds(seeds, generator.latent_shape).to(generator.device), truncation)


def render(generator: Generator, w: Tensor, batch_size: int | None = None, noise: Noise = "constant") -> np.ndarray:
    """uint8 images [B, H, W, 3] of W or W+."""
    with torch.no_grad(), full_precision():
        parts = w.split(batch_size or default_batch_size(generator))
        return np.concatenate([to_arrays(generator.synthesize(part, noise)) for part in parts])


def judge_latents(generator: Generator, w: Tensor, predictors: Sequence[Reader]) -> list[Tensor]:
    """What each predictor says of the faces of w, as they would be saved."""
    results = []
    with torch.no_grad(), full_precision(), progress_bar("Judging", len(w), delay=5) as bar:
        for part in w.split(min(default_batch_size(generator), 64)):
            images = from_uint8(to_uint8(generator.synthesize(part)))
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
