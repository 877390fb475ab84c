"""GAN-Control's mapping: each named part of Z makes its own part of W, and sees no other."""

from dataclasses import replace
from typing import cast

import torch
from torch import Tensor, nn

from ganformer.networks.config import GeneratorConfig
from ganformer.networks.mapping import Mapping

REAL_VALUES, OWN_SHARE = 2048, 0.1


class PartMapping(Mapping):
    """A part's components are made from its slice of the global latent, and at first only faintly from their own z.

    An attribute has a few degrees of freedom. With dozens of inputs, most of training goes into ignoring the rest.
    """

    def __init__(self, config: GeneratorConfig, components: int, size: int) -> None:
        super().__init__(config, components, size)
        self.spread = nn.Linear(size, components * config.latent_dim) if components else None
        self.own_share = nn.Parameter(torch.full((), OWN_SHARE)) if components else None

    def map_both(
        self, local_z: Tensor, global_z: Tensor, embeddings: Tensor | None, labels: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        if self.spread is not None and self.own_share is not None:
            local_z = self.spread(global_z).view_as(local_z) + self.own_share * local_z
        return super().map_both(local_z, global_z, embeddings, labels)


class ValueMapping(Mapping):
    """For the end-to-end ablation: a part made from attribute values, which its z picks among real faces' values."""

    values: Tensor

    def __init__(self, config: GeneratorConfig, components: int, size: int, value_count: int) -> None:
        super().__init__(replace(config, classes=[]), components, size)  # Its values alone decide it.
        self.shapes = (components, config.latent_dim), (1, size)
        self.embed = nn.Linear(value_count, components * config.latent_dim + size)
        self.register_buffer("values", torch.randn(REAL_VALUES, value_count))

    def picked(self, global_z: Tensor) -> Tensor:
        return self.values[(torch.special.ndtr(global_z[:, 0, 0]) * REAL_VALUES).long().clamp_max(REAL_VALUES - 1)]

    def encode(self, values: Tensor, embeddings: Tensor | None) -> tuple[Tensor, Tensor]:
        codes = self.embed((values - self.values.mean(0)) / (self.values.std(0) + 1e-12))
        local_z, global_z = codes.tensor_split([-self.shapes[1][1]], dim=1)
        return super().map_both(local_z.unflatten(1, self.shapes[0]), global_z[:, None], embeddings, None)

    def map_both(
        self, local_z: Tensor, global_z: Tensor, embeddings: Tensor | None, labels: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        return self.encode(self.picked(global_z), embeddings)


class PartMappings(nn.Module):
    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self.layout = config.layout
        # A list, because a part may have the name of one of a module's own attributes.
        self.parts = nn.ModuleList()
        for name in self.layout.names:
            shape = config.part_components.get(name, 0), config.parts[name]
            values = config.part_values.get(name)
            self.parts.append(ValueMapping(config, *shape, values) if values else PartMapping(config, *shape))

    def __getitem__(self, name: str) -> Mapping:
        return cast(Mapping, self.parts[self.layout.names.index(name)])

    def forward(self, z: Tensor, embeddings: Tensor | None, labels: Tensor | None) -> Tensor:
        mapped = [
            self[name].map_both(z[:, rows], z[:, -1:, self.layout.slices[name]], self._own(embeddings, name), labels)
            for name, rows in self.layout.components.items()
        ]
        local_w, global_w = zip(*mapped, strict=True)
        return torch.cat([*local_w, torch.cat(global_w, dim=2)], dim=1)

    def picked(self, z: Tensor, name: str) -> Tensor:
        """The values that z stands for, in a part that is made from values."""
        return cast(ValueMapping, self[name]).picked(z[:, -1:, self.layout.slices[name]])

    def encode(self, name: str, values: Tensor, embeddings: Tensor | None) -> Tensor:
        """That part of W, flat."""
        mapped = cast(ValueMapping, self[name]).encode(values, self._own(embeddings, name))
        return torch.cat([half.flatten(1) for half in mapped], dim=1)

    def _own(self, embeddings: Tensor | None, name: str) -> Tensor | None:
        return None if embeddings is None else embeddings[self.layout.components[name]]
