"""A user's own DataLoader, made to serve wherever the package's data module does."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset
from torchvision.transforms.v2.functional import center_crop

from ganformer.errors import require
from ganformer.imaging.pixels import resize, to_arrays, to_uint8
from ganformer.latents.classes import class_numbers
from ganformer.progress import progress_bar, report

KEYS = ("images", "image", "pixel_values")
LABEL_KEYS = ("labels", "label")
PROBED_ITEMS = 64
SLACK = 0.2  # Resampling can overshoot a range a little.


def images_in(item: Any) -> Tensor:
    """The images of a batch or a data set's item: alone, first beside labels, or under a usual key."""
    if isinstance(item, Mapping):
        keys = [key for key in KEYS if key in item]
        require(keys, f"a batch that is a dict must hold its images as one of {', '.join(KEYS)}, not {list(item)}")
        item = item[keys[0]]
    elif isinstance(item, Sequence):
        item = item[0]
    require(isinstance(item, Tensor | np.ndarray), f"images must be tensors, not {type(item).__name__}")
    return torch.as_tensor(item)


def labels_in(item: Any, classes: Sequence[str]) -> Tensor:
    """Class numbers: second after the images, or under a usual key."""
    found: Any = None
    if isinstance(item, Mapping):
        found = next((item[key] for key in LABEL_KEYS if key in item), None)
    elif isinstance(item, Sequence) and len(item) > 1:
        found = item[1]
    require(found is not None, "a conditional GAN needs batches of (images, labels), or a dict with labels")
    return class_numbers(found, classes)


def value_range(images: Tensor) -> tuple[float, float]:
    """Black and white, for the three ways in which images are usually scaled."""
    low, high = float(images.min()), float(images.max())
    if not images.is_floating_point() or (low >= 0 and high > 8):
        require(low >= 0 and high <= 256, f"image values must be at most 255, but they reach {high:g}")
        return 0, 255
    require(
        low >= -1 - SLACK and high <= 1 + SLACK,
        f"images must be uint8, or floats in [0, 1] or [-1, 1], but they run from {low:.3g} to {high:.3g}; "
        "leave out any normalisation by ImageNet's statistics",
    )
    return (-1, 1) if low < -SLACK else (0, 1)


class PlainImages:
    """A data set's images, cropped to their central square and resized, as `ImageData` does with files."""

    def __init__(self, dataset: Any, resolution: int, classes: Sequence[str]) -> None:
        self.dataset = dataset
        self.classes = list(classes)
        self.resolution = resolution
        self.indexable = hasattr(dataset, "__len__") and not isinstance(dataset, IterableDataset)
        self._range: tuple[float, float] | None = None

    def standardised(self, images: Tensor) -> Tensor:
        """[B, 3, resolution, resolution] in [-1, 1]."""
        require(
            images.ndim == 4 and images.shape[1] in (1, 3),
            f"images must be [B, 3, H, W] or [B, 1, H, W], not {list(images.shape)}",
        )
        if self._range is None:  # Decided once, so that a bright batch of [-1, 1] is never taken for [0, 1].
            self._range = value_range(self._probe() if self.indexable else images)
        black, white = self._range
        square = center_crop((images.float() - black) * (2 / (white - black)) - 1, [min(images.shape[2:])])
        return resize(square, self.resolution).expand(-1, 3, -1, -1)

    def _probe(self) -> Tensor:
        places = range(0, len(self), max(len(self) // PROBED_ITEMS, 1))
        return torch.cat([images_in(self.dataset[place]).flatten() for place in places])

    def __len__(self) -> int:
        require(
            self.indexable, "real images are needed by number here, so the DataLoader's data set must have a length"
        )
        return len(self.dataset)

    def __getitem__(self, index: int) -> np.ndarray:
        return to_arrays(self.standardised(images_in(self.dataset[index])[None]))[0]

    @cached_property
    def labels(self) -> np.ndarray:
        places = progress_bar("Reading the labels", len(self), iterable=range(len(self)))
        return np.array([int(labels_in(self.dataset[place], self.classes)) for place in places])

    def fingerprint(self) -> str:
        return self._digest

    @cached_property
    def _digest(self) -> str:
        """With no files to go by, only the pixels tell two sets apart."""
        digest = hashlib.sha256()
        for index in progress_bar("Reading the images", len(self), iterable=range(len(self))):
            digest.update(self[index].tobytes())
        return digest.hexdigest()[:16]


class PlainData:
    path = "the DataLoader"
    mirror = False
    note_unreadable = staticmethod(report)

    def __init__(self, loader: Any, resolution: int, classes: Sequence[str]) -> None:
        self.resolution = resolution
        self.images = PlainImages(getattr(loader, "dataset", None), resolution, classes)

    def batches(self, indices: list[int], batch_size: int) -> Iterator[dict[str, Tensor]]:
        for start in range(0, len(indices), batch_size):
            own = indices[start : start + batch_size]
            items = [self.images.standardised(images_in(self.images.dataset[index])[None]) for index in own]
            yield {"images": to_uint8(torch.cat(items)), "indices": torch.tensor(own)}
