"""The training set as a recogniser sees it: the yardstick for "different people" and for "too close"."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ganformer.data.image_sets import FileImages, ImageSet, ToyImages
from ganformer.data.labelled_sets import labels_for
from ganformer.errors import require
from ganformer.imaging.toy_attributes import PHOTOS_PER_IDENTITY
from ganformer.metrics.strangers import stranger_score
from ganformer.metrics.verification import faces_for, nearest, pair_scores, threshold_among
from ganformer.predictors.base import Predictor
from ganformer.predictors.presence import require_suited
from ganformer.scoring.real_images import RealImages

BASELINE_FACES, MOST_FACES = 2000, 20_000
STEADY_ERRORS = 30
LEAK_QUANTILE = 0.95
RARER = 30  # A pair that strangers make this many times less often than a false match is taken for one person.


@dataclass
class RealFaces:
    """Where the data names no identities, each face counts as its own person."""

    names: list[str]
    people: Tensor
    embeddings: Tensor
    images: ImageSet

    def stranger_score(self, rate: float) -> float:
        part = self._spread(BASELINE_FACES)
        return stranger_score(pair_scores(self.embeddings[part], self.people[part])[1], rate)

    def match_threshold(self, false_match_rate: float) -> float | None:
        """None if the faces are too few to show that rate."""
        part = self._spread(min(max(faces_for(false_match_rate, STEADY_ERRORS), BASELINE_FACES), MOST_FACES))
        ceiling = self._ceiling(false_match_rate / RARER)
        return threshold_among(self.embeddings[part], self.people[part], false_match_rate, ceiling)

    @cached_property
    def baseline(self) -> np.ndarray:
        """For a spread of real faces, the score of the nearest face that is not known to be the same person."""
        part = self._spread(BASELINE_FACES)
        return nearest(self.embeddings[part], self.embeddings, self.people[part], self.people)[0].numpy()

    def leak_threshold(self) -> float:
        """Among many faces, some stranger always matches. Too close is closer than strangers nearly ever come."""
        measured = float(np.quantile(self.baseline, LEAK_QUANTILE))
        return min(measured, self._ceiling((1 - LEAK_QUANTILE) / len(self.names)))

    def _ceiling(self, rate: float) -> float:
        """Only of toy faces is it certain who is who. Any other set may hold a person twice, whatever its labels."""
        return math.inf if isinstance(self.images, ToyImages) else self.stranger_score(rate)

    def _spread(self, count: int) -> slice:
        return slice(None, None, max(len(self.names) // count, 1))


def real_faces(real: RealImages, recogniser: Predictor, limit: int | None = None) -> RealFaces:
    """All of the set, or `limit` of them at random; cached."""
    images = real.images
    require_suited(recogniser, images)
    title = "Reading the training faces" + ("" if limit else ", once (--training_faces reads fewer)")
    indices, embeddings = real.cached(recogniser, recogniser.record.name, recogniser, limit, title)
    if isinstance(images, ToyImages):
        names = [f"toy face {index}" for index in indices.tolist()]
        return RealFaces(names, indices // PHOTOS_PER_IDENTITY, embeddings, images)
    if not isinstance(images, FileImages):
        return RealFaces([f"image {index}" for index in indices.tolist()], indices, embeddings, images)
    names = [images.files.names[index] for index in indices.tolist()]
    table = labels_for(images.files, None)
    known = {}
    if table and "identity" in table.columns:
        known = dict(zip(table.texts("file"), table.texts("identity"), strict=True))
    people = np.unique([known.get(name) or f"file {name}" for name in names], return_inverse=True)[1]
    require(people.max() > 0, f"{images.files.origin} shows only one person")
    return RealFaces(names, torch.from_numpy(people), embeddings, images)
