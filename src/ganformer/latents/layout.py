"""Latents with named parts (GAN-Control, Table 1), and batches in which pairs of faces share one part."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Literal

import torch
from torch import Tensor

from ganformer.errors import require

Pairing = Literal["dense", "paper"]
IDENTITY = "identity"
OTHER = "other"


def runs(lengths: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(lengths, initial=0))]


class Layout:
    """Each part owns a slice of the global latent and, in a GANformer, some whole components.

    Unless `order` says otherwise, parts lie alphabetically, so that a config's lines can be in any order.
    """

    def __init__(self, sizes: Mapping[str, int], components: Mapping[str, int], order: Iterable[str] = ()) -> None:
        self.names = list(order) or sorted(sizes)
        self.slices = dict(zip(self.names, runs(sizes[name] for name in self.names), strict=True))
        self.components = dict(zip(self.names, runs(components.get(name, 0) for name in self.names), strict=True))
        self.shape = (sum(components.values()) + 1, sum(sizes.values()))

    def mask(self, names: Iterable[str], device: torch.device | None = None) -> Tensor:
        """Which coordinates [k, d] belong to these parts."""
        mask = torch.zeros(self.shape, dtype=torch.bool, device=device)
        for name in names:
            require(name in self.names, f"there is no part {name!r}; the parts are {', '.join(self.names)}")
            mask[self.components[name]] = mask[-1, self.slices[name]] = True
        return mask

    def take(self, w: Tensor, name: str) -> Tensor:
        """One part of latents [..., k, d], as [..., n]."""
        return torch.cat([w[..., self.components[name], :].flatten(-2), w[..., -1, self.slices[name]]], dim=-1)

    def put(self, w: Tensor, name: str, part: Tensor) -> Tensor:
        """W or W+ with one part replaced by [B, n], in every style."""
        placed = w.new_zeros(len(part), *self.shape)
        mask = self.mask([name], w.device)
        placed[:, mask] = part
        return torch.where(mask, placed if w.ndim == 3 else placed[:, None], w)

    def swap(self, w: Tensor, examples: Tensor, names: Iterable[str]) -> Tensor:
        """Latents with these parts taken from `examples` (Fig. 2). An example in W serves every style of W+."""
        examples = examples[:, None] if examples.ndim < w.ndim else examples
        return torch.where(self.mask(names, w.device), examples, w)


def pair_sources(count: int, names: list[str], pairing: Pairing) -> dict[str, Tensor]:
    """For each part, the face that each face of a batch takes it from. No two faces share more than one part.

    `paper` gives identity two pairs and each other part one. `dense` pairs the whole batch anew for each part, as
    the rounds of a tournament do, which gives several times the pairs from the same images.
    """
    faces = torch.arange(count)
    if pairing == "paper":
        turns = [*names, IDENTITY] if IDENTITY in names else names
        require(count >= 2 * len(turns), f"the paper's pairing of these parts needs a batch of {2 * len(turns)}")
        owners = [turns[face // 2 % len(turns)] for face in range(count)]
        return {name: faces - faces % 2 * torch.tensor([owner == name for owner in owners]) for name in names}
    rounds = count - 1 + count % 2
    require(
        count >= 3 and len(names) <= rounds,
        f"pairing {len(names)} parts needs a batch of at least {max(len(names) | 1, 3)}, not {count}",
    )
    sources = {}
    for turn, name in enumerate(names):
        partners = (2 * turn - faces) % rounds
        if count > rounds:  # The last face plays whoever would sit the round out.
            partners[-1] = turn
        sources[name] = torch.minimum(faces, partners)
    return sources
