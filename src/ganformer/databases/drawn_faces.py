"""The faces of a database in which every image is drawn by itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ganformer.databases.faces import NEUTRAL, DatabaseFaces, Variation
from ganformer.databases.identities import Identities
from ganformer.latents.layout import OTHER
from ganformer.latents.seeds import latents_for_seeds

DRAWN: Variation = ("drawn", None)
FULL_ATTEMPTS = 4  # Later ones stay ever closer to the identity's first face.
FIRST_FACE = 12  # The attempt that is that face itself.
Key = tuple[int, int, int, int]  # The database's seed, the candidate, the image and the attempt.


@dataclass
class DrawnFaces(DatabaseFaces):
    """An image follows from its key, and so never from how many there are.

    Attributes:
        spread: How much of the latent is drawn anew: all of it at 1, and above that more widely than in training.
        kept: The coordinates [k, d] that are not.
        other_truncation: A further truncation of the part named `other`, if there is one.
    """

    images: int
    spread: float
    kept: Tensor
    other_truncation: float

    @property
    def variations(self) -> list[Variation]:
        return [NEUTRAL] + [DRAWN] * (self.images - 1)

    @property
    def value_names(self) -> list[str]:
        return super().value_names + self._position_names

    def described(self, identity: Identities) -> list[tuple[Variation, dict[str, float]]]:
        images = range(self.images)
        unmoved = dict.fromkeys(self._position_names, 0.0)
        first = self.values_of(self.reference, (self.seed, identity.numbers[0])) | unmoved
        rows = []
        for key in self._keys(identity[[0] * self.images], images):
            if key[-1] == FIRST_FACE:
                rows.append((NEUTRAL, first))
                continue
            positions, setting = self._choices(key)
            values = self.values_of(self.settings[setting], key) if self.settings else {}
            rows.append((DRAWN, values | dict(zip(self._position_names, positions, strict=True))))
        return rows

    def mapped(self, z: Tensor, identities: Identities) -> Tensor:
        w = super().mapped(z, identities)
        if self.other_truncation == 1:
            return w
        plainer = self.generator.truncate(w, self.other_truncation, self.labels(identities))
        return self.generator.config.layout.swap(w, plainer, [OTHER])

    def latents(self, identities: Identities) -> Tensor:
        """Candidates have only their first face."""
        if identities.attempts is None:
            return self.neutral(identities)[:, None]
        return torch.stack([self.picked(identities, [image] * len(identities)) for image in range(self.images)], dim=1)

    def picked(self, identities: Identities, images: Sequence[int]) -> Tensor:
        keys = self._keys(identities, images)
        own = self.z(identities)
        fresh = latents_for_seeds(keys, self.generator.latent_shape).to(own)
        share = own.new_tensor([self.spread * _strength(key) for key in keys]).view(-1, 1, 1)
        mixed = (1 - share.square()).clamp_min(0).sqrt() * own + share * fresh
        w = self.neutralised(torch.where(self.kept, own, mixed), identities)
        positions, settings = zip(*map(self._choices, keys), strict=True)
        for direction, amounts in zip(self.directions, torch.tensor(positions).T, strict=True):
            w = direction.move(w, amounts)
        for number, setting in enumerate(self.settings):
            if rows := [row for row, chosen in enumerate(settings) if chosen == number]:
                w[rows] = self.controller.apply(w[rows], setting, [keys[row] for row in rows])
        if rows := [row for row, key in enumerate(keys) if key[-1] == FIRST_FACE]:
            w[rows] = self.neutral(identities[rows])
        return w

    @property
    def _position_names(self) -> list[str]:
        return [f"{direction.attribute}_position" for direction in self.directions]

    def _keys(self, identities: Identities, images: Sequence[int]) -> list[Key]:
        assert identities.attempts is not None
        attempts = identities.attempts[range(len(identities)), list(images)].tolist()
        return [(self.seed, *rest) for rest in zip(identities.numbers, images, attempts, strict=True)]

    def _choices(self, key: Key) -> tuple[list[float], int]:
        """A position on each direction, and the number of a setting."""
        random = np.random.default_rng(key)
        positions = random.uniform(min(0, *self.scales), max(0, *self.scales), len(self.directions))
        return (positions * _strength(key)).tolist(), int(random.random() * len(self.settings))


def _strength(key: Key) -> float:
    return min((FIRST_FACE - key[-1]) / (FIRST_FACE - FULL_ATTEMPTS + 1), 1.0)
