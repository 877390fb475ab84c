"""The faces of an identity database: from a candidate's number to its files."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ganformer.artifacts.databases import image_name
from ganformer.figures.sheets import save_png
from ganformer.imaging.alignment import TEMPLATES, crop, crop_transform
from ganformer.imaging.parse_labels import mask_image
from ganformer.imaging.pixels import to_arrays
from ganformer.inference.sampling import default_batch_size, full_precision
from ganformer.latents.directions import Direction, neutralise
from ganformer.latents.seeds import latents_for_seeds
from ganformer.networks.generator import Generator
from ganformer.networks.segmenter import Segmenter
from ganformer.networks.synthesis import Trace
from ganformer.predictors.base import Predictor

BATCHES_WAITING = 8


@dataclass
class DatabaseFaces:
    """`segmenter` and `landmarks` are there if masks and ArcFace crops are wanted."""

    generator: Generator
    directions: Sequence[Direction]
    scales: Sequence[float]
    seed: int
    truncation: float
    segmenter: Segmenter | None = None
    landmarks: Predictor | None = None

    @property
    def variations(self) -> list[tuple[str, float]]:
        return [
            ("neutral", 0),
            *((direction.attribute, scale) for direction in self.directions for scale in self.scales),
        ]

    @property
    def folders(self) -> list[str]:
        return ["images", *["masks"] * (self.segmenter is not None), *["arcface"] * (self.landmarks is not None)]

    def neutral(self, candidates: Sequence[int]) -> Tensor:
        z = latents_for_seeds([(self.seed, candidate) for candidate in candidates], self.generator.latent_shape)
        return neutralise(self.generator.map(z.to(self.generator.device), self.truncation), self.directions)

    def latents(self, candidates: Sequence[int]) -> Tensor:
        """[identities, variations, k, d]."""
        w = self.neutral(candidates)
        return torch.stack(
            [w, *(direction.move(w, scale) for direction in self.directions for scale in self.scales)], dim=1
        )

    def write(self, latents: Tensor, first_identity: int, out: Path, pool: Executor) -> None:
        """Files are written by `pool` while the next faces are drawn."""
        names = [
            image_name(first_identity + row, column)
            for row in range(len(latents))
            for column in range(latents.shape[1])
        ]
        size, jobs = default_batch_size(self.generator), list[Future[None]]()

        def save(names: list[str], kinds: list[Sequence]) -> None:
            for folder, pictures in zip(self.folders, kinds, strict=True):
                for name, picture in zip(names, pictures, strict=True):
                    save_png(picture, out / folder / name)

        for start, w in zip(range(0, len(names), size), latents.flatten(0, 1).split(size), strict=True):
            jobs.append(pool.submit(save, names[start : start + size], self._pictures(w)))
            if len(jobs) > BATCHES_WAITING:
                jobs.pop(0).result()
        for job in jobs:
            job.result()

    @torch.no_grad()
    def _pictures(self, w: Tensor) -> list[Sequence]:
        trace = None if self.segmenter is None else Trace()
        with full_precision():
            images = self.generator.synthesize(w, trace=trace).clamp(-1, 1)
        kinds: list[Sequence] = [list(to_arrays(images))]
        if self.segmenter is not None and trace is not None:
            kinds.append([mask_image(labels) for labels in self.segmenter.masks(trace, images.shape[-1]).cpu().numpy()])
        if self.landmarks is not None:
            transform = crop_transform(self.landmarks(images).view(-1, 5, 2), TEMPLATES["arcface"])
            kinds.append(list(to_arrays(crop(images, transform, 112))))
        return kinds
