"""From a database's latents to its picture files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ganformer.artifacts.background import background_writes
from ganformer.figures.sheets import save_png
from ganformer.imaging.alignment import TEMPLATES, crop, crop_transform
from ganformer.imaging.parse_labels import mask_image
from ganformer.imaging.pixels import to_arrays
from ganformer.networks.generator import Generator
from ganformer.networks.segmenter import Segmenter
from ganformer.networks.synthesis import Trace
from ganformer.predictors.base import Predictor
from ganformer.sampling.batches import default_batch_size, in_batches
from ganformer.sampling.rendering import full_precision

ARCFACE_SIZE = 112


def arcface_crops(images: Tensor, landmarks: Predictor) -> Tensor:
    return crop(images, crop_transform(landmarks(images).view(-1, 5, 2), TEMPLATES["arcface"]), ARCFACE_SIZE)


@dataclass
class Pictures:
    """`segmenter` and `landmarks` are there if masks and ArcFace crops are wanted."""

    generator: Generator
    segmenter: Segmenter | None = None
    landmarks: Predictor | None = None

    @property
    def folders(self) -> list[str]:
        folders = ["images"]
        if self.segmenter is not None:
            folders.append("masks")
        if self.landmarks is not None:
            folders.append("arcface")
        return folders

    def write(self, latents: Tensor, names: Sequence[str], out: Path) -> None:
        """A face that has all of its files already is passed over."""
        size = default_batch_size(self.generator)
        missing = [row for row, name in enumerate(names) if not all((out / f / name).exists() for f in self.folders)]

        def save(names: Sequence[str], kinds: list[Sequence]) -> None:
            for folder, pictures in zip(self.folders, kinds, strict=True):
                for name, picture in zip(names, pictures, strict=True):
                    save_png(picture, out / folder / name)

        with background_writes() as submit:
            for rows in in_batches(missing, size):
                submit(save, [names[row] for row in rows], self._drawn(latents[list(rows)]))

    @torch.no_grad()
    def _drawn(self, w: Tensor) -> list[Sequence]:
        trace = None if self.segmenter is None else Trace()
        with full_precision():
            images = self.generator.synthesize(w, trace=trace).clamp(-1, 1)
        kinds: list[Sequence] = [list(to_arrays(images))]
        if self.segmenter is not None and trace is not None:
            kinds.append([mask_image(labels) for labels in self.segmenter.masks(trace, images.shape[-1]).cpu().numpy()])
        if self.landmarks is not None:
            kinds.append(list(to_arrays(arcface_crops(images, self.landmarks))))
        return kinds
