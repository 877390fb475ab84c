"""What a network reads from real images: the one way in which they are read, shared out and cached."""

from collections.abc import Callable, Iterator
from itertools import batched

import numpy as np
import torch
from torch import Tensor, nn

from ganformer.artifacts.background import read_ahead
from ganformer.artifacts.cache import read_cache, write_cache
from ganformer.artifacts.tensor_files import weights_hash
from ganformer.data.image_sets import ImageSet, random_subset
from ganformer.errors import require
from ganformer.imaging.decoding import UnreadableImage
from ganformer.imaging.pixels import from_arrays
from ganformer.predictors.base import Reader
from ganformer.progress import progress_bar, report
from ganformer.sampling.ranks import ALONE, Ranks


def report_skipped(problem: str) -> None:
    report(f"Skipping {problem}")


class RealImages:
    """A set of images, and how to go through it. `skip` hears of each unreadable file."""

    def __init__(
        self,
        images: ImageSet,
        device: torch.device,
        batch_size: int = 32,
        ranks: Ranks = ALONE,
        skip: Callable[[str], None] = report_skipped,
    ) -> None:
        self.images = images
        self.device = device
        self.batch_size = batch_size
        self.ranks = ranks
        self.skip = skip

    @torch.no_grad()
    def read(self, reader: Reader, title: str, limit: int | None = None) -> tuple[Tensor, Tensor]:
        """Of all images, or `limit` at random: the indices that could be read, and the readings, on the CPU."""
        own = self.ranks.share(random_subset(len(self.images), limit))
        indices: list[int] = []
        parts = []
        if self.device.type == "cpu":  # Threads would only take cores from the network.
            decoded: Iterator[np.ndarray | None] = map(self._decoded, own)
        else:
            decoded = read_ahead(self._decoded, own, ahead=self.batch_size)
        with progress_bar(title, len(own), self.ranks.first) as bar:
            for batch in batched(zip(own, decoded, strict=True), self.batch_size):
                pictures = {index: picture for index, picture in batch if picture is not None}
                if pictures:
                    indices += pictures
                    parts.append(reader(from_arrays(np.stack(list(pictures.values()))).to(self.device)).cpu())
                bar.update(len(batch))
        widths = self.ranks.join(torch.tensor([parts[0].shape[1] if parts else 0]), self.device)
        readings = self.ranks.join(torch.cat([torch.empty(0, int(widths.max())), *parts]), self.device)
        require(len(readings) >= 2, "fewer than two of the real images can be read")
        return self.ranks.join(torch.tensor(indices, dtype=torch.long), self.device), readings

    def cached(
        self, network: nn.Module, name: str, reader: Reader, limit: int | None, title: str = "Reading the real images"
    ) -> tuple[Tensor, Tensor]:
        """The same, from the cache if every rank finds it there. `reader` must depend on `network` alone."""
        chosen = random_subset(len(self.images), limit)
        key = ("readings", self.images.fingerprint(), len(chosen), name, weights_hash(network.state_dict()))
        stored = read_cache(key)
        left_out = set(chosen) - set(stored["indices"].tolist()) if stored else ()
        if any(self._decoded(index) is not None for index in left_out):  # It was only out of reach at the time.
            stored = None
        missing = self.ranks.join(torch.tensor([int(stored is None)]), self.device)
        if stored is not None and not missing.any():
            return stored["indices"], stored["readings"]
        indices, readings = self.read(reader, title, limit)
        write_cache(key, {"indices": indices, "readings": readings})
        return indices, readings

    def _decoded(self, index: int) -> np.ndarray | None:
        try:
            return self.images[index]
        except UnreadableImage as error:
            self.skip(str(error))
            return None
