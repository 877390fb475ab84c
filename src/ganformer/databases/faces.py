"""The faces of a database whose identities all have the same variations."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.control.controller import Controller
from ganformer.databases.identities import Identities
from ganformer.latents.directions import Direction, neutralise
from ganformer.latents.layout import IDENTITY
from ganformer.latents.seeds import latents_for_seeds
from ganformer.latents.settings import Setting
from ganformer.networks.generator import Generator
from ganformer.sampling.rendering import seed_classes

Variation = tuple[str, float | None]  # An attribute, and its scale.
NEUTRAL: Variation = ("neutral", 0)


@dataclass
class DatabaseFaces:
    """Every identity starts from `reference`."""

    controller: Controller
    reference: Setting
    settings: Sequence[Setting]
    directions: Sequence[Direction]
    scales: Sequence[float]
    seed: int
    truncation: float

    @property
    def generator(self) -> Generator:
        return self.controller.generator

    @property
    def identity_mask(self) -> Tensor:
        """The coordinates [k, d] that decide who a face is: its identity part, or else all of them."""
        generator = self.generator
        if IDENTITY in generator.config.parts:
            return generator.config.layout.mask([IDENTITY], generator.device)
        return torch.ones(generator.latent_shape, dtype=torch.bool, device=generator.device)

    @property
    def variations(self) -> list[Variation]:
        return [
            NEUTRAL,
            *((direction.attribute, scale) for direction in self.directions for scale in self.scales),
            *((setting.title, None) for setting in self.settings),
        ]

    @property
    def value_names(self) -> list[str]:
        return list(dict.fromkeys(name for setting in (self.reference, *self.settings) for name in setting.ranges))

    def described(self, identity: Identities) -> list[tuple[Variation, dict[str, float]]]:
        """For each image of one identity: its variation, and those of `value_names` that were set."""
        face = (self.seed, identity.numbers[0])
        base = self.values_of(self.reference, face)
        changes = [base | self.values_of(setting, face) for setting in self.settings]
        return list(zip(self.variations, [base] * (len(self.variations) - len(changes)) + changes, strict=True))

    def values_of(self, setting: Setting, face: object) -> dict[str, float]:
        return {name: values[0] for name, values in self.controller.drawn(setting, [face]).items()}

    def z(self, identities: Identities) -> Tensor:
        """A shift turns the latent and keeps its length, so that it stays as typical as it was."""
        generator = self.generator
        z = latents_for_seeds(self._seeds(identities), generator.latent_shape).to(generator.device)
        if identities.shifts is None:
            return z
        mask = self.identity_mask
        own = z[:, mask]
        return z.masked_scatter(mask, F.normalize(own + identities.shifts.to(z)) * own.norm(dim=1, keepdim=True))

    def neutral(self, identities: Identities) -> Tensor:
        return self.controller.apply(
            self.neutralised(self.z(identities), identities), self.reference, self._seeds(identities)
        )

    def labels(self, identities: Identities) -> Tensor | None:
        """All the images of an identity have its class."""
        return seed_classes(self.generator, self._seeds(identities))

    def neutralised(self, z: Tensor, identities: Identities) -> Tensor:
        return neutralise(self.mapped(z, identities), self.directions)

    def mapped(self, z: Tensor, identities: Identities) -> Tensor:
        return self.generator.map(z, self.truncation, self.labels(identities))

    def latents(self, identities: Identities) -> Tensor:
        """[identities, variations, k, d]."""
        w = self.neutral(identities)
        moved = [direction.move(w, scale) for direction in self.directions for scale in self.scales]
        changed = [self.controller.apply(w, setting, self._seeds(identities)) for setting in self.settings]
        return torch.stack([w, *moved, *changed], dim=1)

    def picked(self, identities: Identities, images: Sequence[int]) -> Tensor:
        """[identities, k, d]: one image of each."""
        return self.latents(identities)[range(len(identities)), list(images)]

    def _seeds(self, identities: Identities) -> list[tuple[int, int]]:
        return [(self.seed, number) for number in identities.numbers]
