"""The photos of a list of pairs, framed for a recogniser."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.artifacts.background import read_ahead
from ganformer.data.memory import Photos, open_photos
from ganformer.errors import require
from ganformer.imaging.decoding import UnreadableImage
from ganformer.imaging.pixels import from_arrays
from ganformer.latents.seeds import parse_numbers
from ganformer.predictors.base import Reader
from ganformer.progress import progress_bar
from ganformer.projection.framing import aligner_for
from ganformer.verification.pairs import read_pairs

BATCH = 32
NO_MATCH = -1.0
Batch = dict[str, np.ndarray]


class PairedFaces:
    """`problems` names the photos that gave no face. Their pairs do not match, as in a real system."""

    def __init__(self, photos: Photos, pairs: str | Path | None, folds: str | None) -> None:
        self.files = open_photos(photos)
        self.pairs = read_pairs(pairs, self.files.origin, self.files.names)
        if folds:
            wanted = set(parse_numbers(folds, "folds"))
            last = self.pairs[-1].fold
            require(min(wanted) >= 1 and max(wanted) <= last, f"`folds=` must be from 1 to {last}")
            self.pairs = [pair for pair in self.pairs if pair.fold in wanted]
        require(len({pair.mated for pair in self.pairs}) == 2, "the list needs both mated and non-mated pairs")
        self.names = sorted({name for pair in self.pairs for name in (pair.first, pair.second)})
        self.problems: dict[str, str] = {}

    def framed(self, framing: str, size: int) -> Iterator[Batch]:
        """The faces on that template or, for `none`, the photos' central squares."""
        aligner = None if framing == "none" else aligner_for(framing, size)

        def read(name: str) -> np.ndarray | UnreadableImage:
            try:
                if aligner is None:
                    return self.files.read_square(name, size)
                return aligner(self.files.read(name), central=True).image
            except UnreadableImage as error:
                return error

        faces = zip(self.names, read_ahead(read, self.names, ahead=BATCH), strict=True)
        with progress_bar("Reading the pairs' photos", len(self.names)) as bar:
            for own in batched(faces, BATCH):
                self.problems |= {name: str(face) for name, face in own if isinstance(face, UnreadableImage)}
                bar.update(len(own))
                if batch := {name: face for name, face in own if isinstance(face, np.ndarray)}:
                    yield batch

    @torch.no_grad()
    def scores(self, batches: Iterable[Batch], readers: Sequence[Reader], device: torch.device) -> list[np.ndarray]:
        """For each reader, the cosine of every pair."""
        embeddings: list[dict[str, Tensor]] = [{} for _ in readers]
        for batch in batches:
            faces = from_arrays(np.stack(list(batch.values()))).to(device)
            for reader, own in zip(readers, embeddings, strict=True):
                own.update(zip(batch, F.normalize(reader(faces).float()).cpu(), strict=True))
        require(embeddings[0], "none of the photos gives a face; for crops that are aligned, set `align=` to none")
        return [self._cosines(own) for own in embeddings]

    def _cosines(self, embeddings: Mapping[str, Tensor]) -> np.ndarray:
        scores = np.full(len(self.pairs), NO_MATCH)
        for place, pair in enumerate(self.pairs):
            if pair.first in embeddings and pair.second in embeddings:
                scores[place] = embeddings[pair.first] @ embeddings[pair.second]
        require(np.isfinite(scores).all(), "the recogniser gives embeddings that are not numbers")
        return scores
