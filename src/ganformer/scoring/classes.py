"""Which real and generated images are compared, for each class of a conditional generator."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ganformer.networks.generator import Generator
from ganformer.sampling.rendering import seed_classes

FEWEST_IMAGES = 10
MOST_CLASSES = 100  # Each costs a matrix square root, which for Inception's features takes seconds.


def rows_by_class(
    generator: Generator, seeds: Sequence[int], images: Any, indices: Tensor
) -> Iterator[tuple[str, Tensor, Tensor]]:
    """A class's name, and its places among `indices` and among `seeds`. Classes are matched by name."""
    real_classes = getattr(images, "classes", [])
    drawn = seed_classes(generator, seeds)
    if drawn is None or not 0 < len(real_classes) <= MOST_CLASSES:
        return
    labels = torch.from_numpy(images.labels)[indices]
    for number, name in enumerate(generator.config.classes):
        if name not in real_classes:
            continue
        real_rows = (labels == real_classes.index(name)).nonzero()[:, 0]
        fake_rows = (drawn.cpu() == number).nonzero()[:, 0]
        if min(len(real_rows), len(fake_rows)) >= FEWEST_IMAGES:
            yield name, real_rows, fake_rows
