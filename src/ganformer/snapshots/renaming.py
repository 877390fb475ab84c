"""Finds the official tensor behind each of ours."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ganformer.errors import UserError
from ganformer.networks.config import DiscriminatorConfig, GeneratorConfig

# A pattern for our tensor's name, and a function from the pattern's groups to its value.
Rule = tuple[str, Callable[..., Tensor]]
Source = Callable[[str], Tensor]
# How our names begin. The groups are a block's number, and a layer's place in it.
AT_LAYER = r"synthesis\.blocks\.(\d+)\.layers\.(\d)\."
AT_RGB = r"synthesis\.blocks\.(\d+)\.to_rgb\."


@dataclass
class Snapshot:
    """An official snapshot's settings, and a source of weights for each of its networks. Some have no discriminator."""

    program: str
    generator_config: GeneratorConfig
    discriminator_config: DiscriminatorConfig
    generator: Source
    generator_ema: Source
    discriminator: Source | None


class Tensors(dict[str, Tensor]):
    def layer(self, prefix: str) -> tuple[Tensor, Tensor]:
        return self[f"{prefix}weight"], self[f"{prefix}bias"]

    def __missing__(self, name: str) -> Tensor:
        raise UserError(f"it lacks the tensor {name}")


def source_from(rules: Sequence[Rule]) -> Source:
    def look_up(name: str) -> Tensor:
        for pattern, value in rules:
            if match := re.fullmatch(pattern, name):
                return value(*match.groups())
        raise UserError(f"it has nothing that corresponds to {name}")

    return look_up


def layer_number(block: str, position: str) -> int:
    """Counted through the whole network, whose first block has only one layer."""
    return max(2 * int(block) - 1 + int(position), 0)


def mean_rules(config: GeneratorConfig, mean: Tensor) -> list[Rule]:
    """The official programs have one mean, for every component and every class."""
    count = len(config.classes)
    return [
        ("w_mean", lambda: mean.expand(config.components + 1, -1)),
        ("class_means", lambda: mean.expand(count, config.components + 1, -1)),
        ("class_shares", lambda: torch.full([count], 1 / count)),
    ]


def matching_discriminator(config: GeneratorConfig) -> DiscriminatorConfig:
    """For a file that holds none."""
    return DiscriminatorConfig(config.resolution, config.channel_base, config.channel_max)
