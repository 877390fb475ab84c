"""The predictors that read a controlled model's attributes."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import cast, get_args

import torch
from torch import Tensor, nn

from ganformer.errors import require
from ganformer.latents.layout import IDENTITY
from ganformer.predictors.base import Predictor
from ganformer.predictors.detector import shared_detection
from ganformer.predictors.roles import REQUIRED, Columns, Role, load_attributes, load_predictor, trusted_name

PredictorNames = dict[str, str | list[str]]  # A part may have several: the paper has two recognisers for dogs.


def listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


def renamed(names: PredictorNames, change: Callable[[str], str]) -> PredictorNames:
    return {part: change(own) if isinstance(own, str) else list(map(change, own)) for part, own in names.items()}


def trusted_names(names: PredictorNames, option: str) -> PredictorNames:
    """Names from a file. One that would import code is left for the user to give again."""
    return renamed(names, lambda name: trusted_name(name, option) or REQUIRED)


def _as_typed(names: str | list[str]) -> str:
    return names if isinstance(names, str) else f"'[{', '.join(names)}]'"


@dataclass(frozen=True)
class Member:
    """`label` is the part's name, with a number if the part has several predictors."""

    label: str
    part: str
    predictor: Predictor


def _own_columns(part: str, name: str) -> Predictor:
    """For a part that is no known role: the output with the part's name, or else all outputs."""
    predictor = load_attributes(name)
    return Columns(predictor, [part]) if part in predictor.outputs else predictor


class Panel:
    """Not a module, so that its frozen networks stay out of checkpoints. One that serves several parts runs once.

    Attributes:
        columns: The names of the values of each part that has any; identity and style have none.
    """

    def __init__(self, names: PredictorNames, option: str) -> None:
        """`option` is where the user names these predictors, for the message when one is missing."""
        missing = [part for part, given in names.items() if REQUIRED in listed(given)]
        require(
            not missing,
            f"we cannot supply a predictor of {' or '.join(missing)} for these images. Train one with "
            "`ganformer fit -c predictor --data.path LABELLED --data.kind regressor --run_dir RUN` (for identity, "
            "--data.kind embedder), or subclass ganformer.Predictor; then put its run folder or class in place of "
            f"`{REQUIRED}` in "
            + " ".join(f"`{option}.{part}=` {_as_typed(names[part])}" for part in missing)
            + ". In training, `none` leaves a part uncontrolled",
        )
        self.members: list[Member] = []
        networks: dict[str, Predictor] = {}
        for part in sorted(names):
            for number, name in enumerate(listed(names[part]), start=1):
                known = part in get_args(Role)
                predictor = load_predictor(cast(Role, part), name) if known else _own_columns(part, name)
                if isinstance(predictor, Columns):
                    predictor.whole = networks.setdefault(name, predictor.whole)
                self.members.append(Member(part if number == 1 else f"{part}_{number}", part, predictor))
        self.labels = [member.label for member in self.members]
        self.columns = {
            member.part: list(member.predictor.outputs)
            for member in self.members
            if member.label == member.part and member.predictor.outputs
        }
        named = [name for own in self.columns.values() for name in own]
        twice = {name for name in named if named.count(name) > 1}
        require(not twice, f"two parts both read {', '.join(sorted(twice))}; each value must belong to one part")

    def to(self, device: torch.device) -> "Panel":
        nn.ModuleList(member.predictor for member in self.members).to(device)
        return self

    def values(self, images: Tensor) -> Tensor:
        """All the `columns`, side by side."""
        return torch.cat(list(self(images, self.columns).values()), dim=1)

    def identities(self, images: Tensor) -> Tensor:
        return self(images, [IDENTITY])[IDENTITY]

    def __call__(
        self, images: Tensor, labels: Container[str] | None = None, dtype: torch.dtype = torch.float32
    ) -> dict[str, Tensor]:
        """Float32 readings [B, D], by label. The networks that allow it run in `dtype`."""
        results: dict[Predictor, Tensor] = {}
        readings = {}
        members = [member for member in self.members if labels is None or member.label in labels]
        with shared_detection():
            for member in members:
                own = member.predictor
                network, chosen = (own.whole, own.indices) if isinstance(own, Columns) else (own, slice(None))
                if network not in results:
                    results[network] = network.in_precision(images, dtype)
                readings[member.label] = results[network][:, chosen]
        return readings
