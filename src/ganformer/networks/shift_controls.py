"""Controls that move a face until it has the values that are asked for."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ganformer.latents.gaussian import Gaussian
from ganformer.networks.controls import Controls, l1_where_known, mlp

# The share of what is still missing that each round makes up. Looking at a picture is dear, so takes fewer.
ROUNDS_BY_READER, ROUNDS_BY_SIGHT = [0.5] * 10, [0.8, 0.7, 0.5, 0.4, 0.3]
LONGEST_MOVE = 3.5  # In white coordinates, for one deviation of a value.
IDENTITY_COST = 10  # How much dearer a move is along the axis that changes identity most.


class ShiftControls(Controls):
    """For attributes that have no part to themselves, such as an anchored generator's age and smile.

    Attributes:
        global_only: Whether values are read from the global latent alone, as where the components derive from it.
        moves: For each value, the move [k, d] that on average raises it by a deviation, leaves the others as they are,
            and changes the face least.
        predictors: By part, the names of those that labelled the faces, if all of them are in the package.
    """

    moves: Tensor

    def __init__(self, columns: dict[str, list[str]], latent_shape: tuple[int, int], global_only: bool) -> None:
        super().__init__(columns, latent_shape)
        self.global_only = global_only
        self.predictors: dict[str, Any] = {}
        size = latent_shape[1] if global_only else latent_shape[0] * latent_shape[1]
        self.linear = nn.Linear(size, len(self.names))
        self.rest = nn.Sequential(nn.Dropout(0.1), mlp(size, len(self.names)))
        self.register_buffer("moves", torch.zeros(len(self.names), *latent_shape))

    def fit_moves(self, w: Tensor, values: Tensor, identities: Tensor) -> None:
        """In closed form, from linear fits in white coordinates. `identities` may have no columns.

        A value that hardly varies apart from earlier ones, as roll does from yaw in levelled faces, is left to follow
        them. Holding it would make their moves so long that they spoil the face.
        """
        features = self._features(self._standard_w(w))[:, None]
        u = Gaussian.fit(features).whiten(features).double()
        slopes = u.T @ self._standard_values(values).double() / len(u)
        cost = torch.eye(u.shape[1]).to(u)
        if identities.shape[1]:
            likeness = u.T @ identities.double() / len(u)
            cost += IDENTITY_COST * likeness @ likeness.T / torch.linalg.matrix_norm(likeness, 2).square()
        cheap = torch.linalg.solve(cost, slopes)
        kept: list[int] = []
        for value in range(len(self.names)):
            if _white_moves(cheap, slopes, [*kept, value]).norm(dim=1).max() <= LONGEST_MOVE:
                kept.append(value)
        to_w = u.T @ (w - self.w_mean).flatten(1).double() / len(u)
        self.moves.zero_()
        if kept:
            self.moves[kept] = (_white_moves(cheap, slopes, kept) @ to_w).unflatten(1, self.w_mean.shape).to(w)
        self.unresponsive = [name for value, name in enumerate(self.names) if value not in kept]

    def write(self, w: Tensor, values: Tensor, parts: Sequence[str]) -> Tensor:
        wanted = self.read(w)
        for part in parts:
            wanted[:, self.spans[part]] = values[:, self.spans[part]]
        return self.steer(w, wanted, self.read, ROUNDS_BY_READER)

    def steer(self, w: Tensor, wanted: Tensor, read: Callable[[Tensor], Tensor], rounds: Sequence[float]) -> Tensor:
        """Moves faces until `read` gives the `wanted` values."""
        for share in rounds:
            shift = torch.einsum("bc,ckd->bkd", ((wanted - read(w)) / self.value_scale).nan_to_num(), self.moves)
            w = w + share * (shift if w.ndim == 3 else shift[:, None])
        return w

    def loss(self, w: Tensor, values: Tensor, identities: Tensor) -> Tensor:
        known = values.isfinite().all(1)
        return l1_where_known(self._read(self._standard_w(w)), self._standard_values(values), known)

    def _read(self, standard_w: Tensor) -> Tensor:
        features = self._features(standard_w)
        return self.linear(features) + self.rest(features)

    def _features(self, standard_w: Tensor) -> Tensor:
        return standard_w[:, -1] if self.global_only else standard_w.flatten(1)


def _white_moves(cheap: Tensor, slopes: Tensor, values: list[int]) -> Tensor:
    """A row for each of these values: the cheapest move that raises it by 1, and none of the others."""
    return torch.linalg.pinv(slopes[:, values].T @ cheap[:, values], rtol=1e-12) @ cheap[:, values].T
