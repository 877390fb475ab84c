"""Real images for GAN training."""

import itertools
import math
import os
import signal
import sys
from collections.abc import Generator, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from ganformer.data.classes import ClassImages
from ganformer.data.image_sets import TOY, ImageSet, describe, open_images
from ganformer.data.labelled_sets import LabelledSet, Sample
from ganformer.errors import require, require_positive
from ganformer.imaging.alignment import Template
from ganformer.imaging.decoding import UnreadableImage
from ganformer.progress import report


@lru_cache(maxsize=2)
def _epoch_order(count: int, seed: int, epoch: int) -> tuple[np.ndarray, np.ndarray]:
    """The images of one pass, and which of them are mirrored."""
    random = np.random.default_rng([seed, epoch])
    return random.permutation(count), random.random(count) < 0.5


class ImageStream(Dataset[dict[str, Any]]):
    """An endless shuffle, in which the image at each position follows from the seed alone.

    That is what lets a run resume exactly, on any number of devices. An item is a whole batch.
    """

    def __init__(self, images: ImageSet | LabelledSet, seed: int, mirror: bool) -> None:
        self.images = images
        self.seed = seed
        self.mirror = mirror

    def __getitem__(self, positions: range) -> dict[str, Any]:
        unreadable: dict[int, str] = {}
        return _batch([self._sample(position, unreadable) for position in positions], unreadable)

    def _sample(self, position: int, unreadable: dict[int, str]) -> Sample | None:
        epoch, place = divmod(position, len(self.images))
        order, mirrored = _epoch_order(len(self.images), self.seed, epoch)
        for index in itertools.chain(order[place:], order[:place]):  # The next in line stands in for a bad file.
            if sample := _read(self.images, int(index), unreadable):
                flipped = self.mirror and bool(mirrored[place])
                if flipped:
                    sample["images"] = sample["images"][:, ::-1]
                return sample | {"mirrored": np.array(flipped)}
        return None


class ImageBatches(Dataset[dict[str, Any]]):
    """The images at the given indices, without the unreadable ones. An item is a whole batch."""

    def __init__(self, images: ImageSet | LabelledSet) -> None:
        self.images = images

    def __getitem__(self, indices: list[int]) -> dict[str, Any]:
        unreadable: dict[int, str] = {}
        return _batch([_read(self.images, index, unreadable) for index in indices], unreadable)


def _read(images: ImageSet | LabelledSet, index: int, unreadable: dict[int, str]) -> Sample | None:
    if index not in unreadable:
        try:
            item = images[index]
            sample = item if isinstance(item, dict) else {"images": item}
            if isinstance(images, ClassImages):
                sample["labels"] = np.array(images.labels[index])
            return sample | {"indices": np.array(index)}
        except UnreadableImage as error:
            unreadable[index] = str(error)
    return None


def _batch(samples: list[Sample | None], unreadable: dict[int, str]) -> dict[str, Any]:
    """Pictures become uint8 [B, 3, H, W]. A batch with no readable sample has no "images"."""
    read = [sample for sample in samples if sample]
    stacks = {name: torch.from_numpy(np.stack([sample[name] for sample in read])) for name in (read or [{}])[0]}
    batch = {name: stack.permute(0, 3, 1, 2) if stack.ndim == 4 else stack for name, stack in stacks.items()}
    return {**batch, "unreadable": list(unreadable.values())}


class Epochs:
    """An endless loader, cut into epochs for the stock callbacks that act between them. Its workers live on.

    It is no DataLoader, so Lightning leaves alone the order, which is already shared out among the ranks.
    """

    def __init__(self, loader: DataLoader[dict[str, Any]], length: int) -> None:
        def batches() -> Generator[dict[str, Any]]:
            yield from loader

        self._batches = batches()
        self._length = length

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return itertools.islice(self._batches, self._length)

    def close(self) -> None:
        """Ends the workers. They ignore SIGTERM, so left to the interpreter's exit they would hang it."""
        self._batches.close()


def _outlive_sigterm(_: int) -> None:
    # A scheduler signals every process of a job; the trainer needs its workers until it has saved.
    for number in (signal.SIGTERM, getattr(signal, "SIGUSR1", signal.SIGTERM)):
        signal.signal(number, signal.SIG_IGN)


class ImageData(LightningDataModule):
    """A folder or zip of images, read in place, or the built-in toy faces.

    Args:
        path: The folder or zip, or `toy`.
        resolution: Images are cropped to their central square and resized to this.
        batch_size: Images per step, over all devices.
        mirror: Flip half of the images left to right.
        workers: Loading processes per device; by default up to 8 for a GPU, and none for the CPU.
        seed: Decides the order of the images.
        framing: The template that the faces lie on, if `prepare` did not align them. The model remembers it.
        classes: Train a conditional GAN on this column of the labels, or on `folder` names; `auto` takes the only one.
        labels: A table with a file column; by default the labels.csv or dataset.json among the images.
    """

    def __init__(
        self,
        path: str = TOY,
        resolution: int = 256,
        batch_size: int = 32,
        mirror: bool = True,
        workers: int | None = None,
        seed: int = 0,
        framing: Template | None = None,
        classes: str | None = None,
        labels: str | None = None,
    ) -> None:
        super().__init__()
        require_positive(batch_size=batch_size)
        require((workers or 0) >= 0, "workers must not be negative")
        self.path = TOY if path == TOY else str(Path(path).expanduser().resolve())
        self.resolution = resolution
        self.batch_size = batch_size
        self.mirror = mirror
        self.workers = workers
        self.seed = seed
        self.framing = framing
        self.classes = None if classes == "none" else classes
        require(not self.classes or path != TOY, "the built-in toy faces have no classes; give `data.path=`")
        self.labels = labels and str(Path(labels).expanduser().resolve())
        self.unreadable: set[str] = set()
        self._epochs: Epochs | None = None

    @cached_property
    def images(self) -> ImageSet | LabelledSet:
        if self.classes:
            return ClassImages(self.path, self.resolution, self.classes, self.labels)
        require(not self.labels, "`data.labels=` is for a conditional GAN; `data.classes=` names its column")
        return open_images(self.path, self.resolution)

    @property
    def class_names(self) -> list[str]:
        return self.images.classes if isinstance(self.images, ClassImages) else []

    def description(self) -> dict[str, Any]:
        """What a run remembers of its images."""
        described = describe(self.images)
        if isinstance(self.images, ClassImages):
            described["contents"] += self.images.labelling()
        return described | {"framing": self.framing or described["framing"]}

    def train_dataloader(self) -> Epochs:
        assert self.trainer is not None
        ranks, rank = self.trainer.world_size, self.trainer.global_rank
        require(self.batch_size % ranks == 0, f"batch_size {self.batch_size} does not divide among {ranks} devices")
        starts = itertools.count(cast(int, self.trainer.lightning_module.images_seen), self.batch_size)
        positions = (range(start + rank, start + self.batch_size, ranks) for start in starts)
        loader = self._loader(ImageStream(self.images, self.seed, self.mirror), positions)
        self._epochs = Epochs(loader, math.ceil(len(self.images) / self.batch_size))
        return self._epochs

    def teardown(self, stage: str) -> None:
        if self._epochs is not None:
            self._epochs.close()

    def on_exception(self, exception: BaseException) -> None:
        self.teardown("fit")

    def val_dataloader(self) -> DataLoader[Any]:
        """One empty step: the quality callback reads the images itself, and only when their features are not cached."""
        return DataLoader([0])  # type: ignore[arg-type]

    test_dataloader = val_dataloader

    def batches(
        self, indices: list[int], batch_size: int, images: LabelledSet | None = None
    ) -> Iterator[dict[str, Any]]:
        """The readable ones among `indices`, of the training images unless others are given."""
        groups = [indices[start : start + batch_size] for start in range(0, len(indices), batch_size)]
        for batch in self._loader(ImageBatches(images or self.images), groups):
            for problem in batch["unreadable"]:
                self.note_unreadable(problem)
            if "images" in batch:
                yield batch

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if isinstance(batch, dict):
            for problem in batch["unreadable"]:
                self.note_unreadable(problem)
            require("images" in batch, f"none of the {len(self.images)} images in {self.path} can be read")
        return batch

    def note_unreadable(self, problem: str) -> None:
        if problem not in self.unreadable:
            self.unreadable.add(problem)
            report(f"Skipping {problem} ({len(self.unreadable)} unreadable so far)")

    def _loader(self, dataset: Dataset[dict[str, Any]], batches: Any) -> DataLoader[dict[str, Any]]:
        on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        workers = self.workers
        if workers is None:  # On the CPU, a worker would only take a core from training.
            workers = min(8, (os.cpu_count() or 1) // self.trainer.num_devices) if self.trainer and on_gpu else 0
        # Python's default would import PyTorch anew in each worker, and run a user's script again.
        can_fork = workers > 0 and sys.platform == "linux"
        return DataLoader(
            dataset,
            batch_size=None,
            sampler=batches,
            num_workers=workers,
            multiprocessing_context="fork" if can_fork else None,
            pin_memory=on_gpu,
            worker_init_fn=_outlive_sigterm,
        )
