"""A conditional generator's classes: how users name them, and which one a seed stands for."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from ganformer.errors import require

Labels = Tensor | np.ndarray | int | str | Sequence[int | str]
LISTED = 12


def class_numbers(labels: Labels, classes: Sequence[str]) -> Tensor:
    """From numbers, or from names in any case. A text is a number only if no class is named like one."""
    if isinstance(labels, str):
        return class_numbers([labels], classes)[0]
    if isinstance(labels, Sequence):
        labels = np.array([_number(label, classes) if isinstance(label, str) else label for label in labels])
    numbers = torch.as_tensor(labels)
    require(numbers.ndim <= 1 and not numbers.is_floating_point(), "labels must be class numbers [B], not one-hot rows")
    require(((numbers >= 0) & (numbers < len(classes))).all(), f"class numbers must be from 0 to {len(classes) - 1}")
    return numbers.long()


def _number(text: str, classes: Sequence[str]) -> int:
    names = [name.casefold() for name in classes]
    wanted = text.strip().casefold()
    if wanted in names:
        return names.index(wanted)
    listing = ", ".join(classes[:LISTED]) + (", ..." if len(classes) > LISTED else "")
    is_number = wanted.isdecimal() and not any(map(str.isdecimal, names))
    require(is_number and int(wanted) < len(classes), f"there is no class {text!r}; the classes are {listing}")
    return int(wanted)


def class_places(seeds: Iterable[int | tuple[int, ...]]) -> Tensor:
    """A uniform number for each seed, which says nothing of its latent."""
    keys = (zlib.crc32(np.array(seed, "<u8").tobytes()) for seed in seeds)
    return torch.tensor([np.random.default_rng(key).random() for key in keys], dtype=torch.float64)
