"""Directions in W that change one attribute (thesis section IV-A2, after Colbois et al. 2021)."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor

from ganformer.artifacts.fitted import load_fitted, save_fitted
from ganformer.errors import require
from ganformer.latents.gaussian import Gaussian

DIRECTION_FILE = "direction.pt"
SINGULAR_COMPONENTS = 8
FitMethod = Literal["svm", "svd"]


@dataclass(frozen=True)
class Direction:
    """A line through W. A face's position on it is 0 when neutral, and 1 when it shows the attribute fully.

    Attributes:
        step: The move [k, d] from position 0 to 1.
        normal: A latent's position is its product with this, less `origin`.
        variations: For the SVD method, how the pairs' moves vary: [n, k, d], each one standard deviation long.
        verdict: Whether its images were seen to change the attribute.
    """

    attribute: str
    step: Tensor
    normal: Tensor
    origin: float
    variations: Tensor
    verdict: Literal["works", "failed", "unverified"] = "unverified"

    def position(self, w: Tensor) -> Tensor:
        """[B]; for W+, the mean over styles."""
        return (w * self.normal.to(w)).sum((-2, -1)).reshape(len(w), -1).mean(1) - self.origin

    def move(self, w: Tensor, scale: float | Tensor) -> Tensor:
        return w + torch.as_tensor(scale).to(w).view(-1, *[1] * (w.ndim - 1)) * self.step.to(w)

    def rescaled(self, zero: float, one: float) -> Self:
        """The same line, with its 0 and 1 at these present positions."""
        span = one - zero
        return replace(self, step=self.step * span, normal=self.normal / span, origin=(self.origin + zero) / span)

    def save(self, folder: Path, generator_hash: str, name: str = DIRECTION_FILE) -> None:
        save_fitted(folder / name, "direction", {"direction": asdict(self)}, generator_hash)


def load_direction(path: str | Path, generator_hash: str) -> Direction:
    """From the file or its folder. It must belong to the generator, and must not have failed."""
    direction = Direction(**load_fitted(path, "direction", generator_hash)["direction"])
    return require_working(direction, f"the direction {path}")


def require_working(direction: Direction, name: str) -> Direction:
    require(direction.verdict != "failed", f"{name} failed to change {direction.attribute}; fit it again")
    return direction


def neutralise(w: Tensor, directions: Sequence[Direction]) -> Tensor:
    """Brings w to position 0 on all the directions at once; one after another, each would undo a little of the last."""
    if not directions:
        return w
    coupling = torch.tensor([[float((a.normal * b.step).sum()) for b in directions] for a in directions]).to(w)
    amounts = (
        torch.stack([direction.position(w) for direction in directions], dim=1)
        @ torch.linalg.pinv(coupling, rtol=1e-2).T
    )
    for direction, amount in zip(directions, amounts.T, strict=True):
        w = direction.move(w, -amount)
    return w


class Subspace:
    """White coordinates of the components that a direction may move, from `mapped`, a sample of W.

    A step is a move in W and a normal is a reading of it, so the two convert with opposite powers of the scales.
    """

    def __init__(self, mapped: Tensor, components: Sequence[int] | None, nuisances: Sequence[Direction]) -> None:
        count = mapped.shape[1]
        chosen = list(range(count) if components is None else components)
        require(max(chosen) < count, f"the components are 0 to {count - 1}, the last being the global latent")
        self.chosen = torch.tensor(chosen, device=mapped.device)
        self.prior = Gaussian.fit(mapped[:, self.chosen])
        self.mean = mapped.mean(0)
        normals = [self.white_normal(other.normal) for other in nuisances]
        self.nuisances = torch.stack(normals, dim=1) if normals else mapped.new_zeros(len(self.prior.scales), 0)

    def whiten(self, w: Tensor) -> Tensor:
        return self.prior.whiten(w.to(self.mean)[..., self.chosen, :])

    def white_step(self, step: Tensor) -> Tensor:
        return self.whiten(step.to(self.mean) + self.mean)

    def white_normal(self, normal: Tensor) -> Tensor:
        return normal.to(self.mean)[self.chosen].flatten() @ self.prior.axes.T * self.prior.scales

    def step(self, move: Tensor) -> Tensor:
        return self._in_w(move * self.prior.scales)

    def normal(self, reading: Tensor) -> Tensor:
        return self._in_w(reading / self.prior.scales)

    def without_nuisances(self, move: Tensor) -> Tensor:
        """The part of a move that changes no position on the nuisance directions."""
        return move - self.nuisances @ (torch.linalg.pinv(self.nuisances) @ move)

    def _in_w(self, along_axes: Tensor) -> Tensor:
        full = along_axes.new_zeros(*along_axes.shape[:-1], *self.mean.shape)
        full[..., self.chosen, :] = (along_axes @ self.prior.axes).unflatten(-1, (len(self.chosen), -1))
        return full


@dataclass
class Examples:
    """Latents [N, k, d] without and with the attribute. Row i of both belongs to `people[i]`."""

    base: Tensor
    target: Tensor
    people: Sequence[object]


def fit_line(
    attribute: str,
    examples: Examples,
    mapped: Tensor,
    method: FitMethod = "svm",
    components: Sequence[int] | None = None,
    nuisances: Sequence[Direction] = (),
) -> tuple[Direction, np.ndarray]:
    """Also returns the confusion matrix [true, predicted] over five folds that share no person.

    The fit is in the whitened coordinates of `mapped`, a sample of W. W itself is so thin in most directions that a
    step along its own normal leaves the faces, which is how the thesis got 99.6% accuracy from a useless direction.
    """
    from sklearn.model_selection import GroupKFold

    space = Subspace(mapped.cpu(), components, nuisances)
    base, target = space.whiten(examples.base), space.whiten(examples.target)
    confusion = np.zeros((2, 2), int)
    people = np.unique(np.array(examples.people, str), return_inverse=True)[1]
    for train, test in GroupKFold(min(5, people.max() + 1)).split(people, groups=people):
        normal, threshold = _separate(base[train], target[train], method)
        confusion += [np.bincount((u[test] @ normal > threshold).long(), minlength=2) for u in (base, target)]

    normal = _separate(base, target, method)[0]
    move = space.without_nuisances(normal)
    require(move.norm() >= 0.05 * normal.norm(), f"nothing is left of {attribute} once those directions are removed")
    zero, one = (float((u @ normal).mean()) for u in (base, target))
    require(one > zero, f"the latents with and without {attribute} do not differ")
    move, normal = move * (one - zero) / (move @ normal), normal / (one - zero)

    variations = base[:0]
    if method == "svd":  # Thesis Eq. 1, on the pairs' differences.
        differences = target - base
        _, values, vectors = torch.linalg.svd(
            (differences - differences.mean(0)) / (len(base) - 1) ** 0.5, full_matrices=False
        )
        variations = (values[:, None] * vectors)[:SINGULAR_COMPONENTS]
    reading = space.normal(normal)
    origin = float((examples.base.cpu() * reading).sum((1, 2)).mean())
    return Direction(attribute, space.step(move), reading, origin, space.step(variations)), confusion


def _separate(base: Tensor, target: Tensor, method: FitMethod) -> tuple[Tensor, float]:
    """A normal, and the value of its product above which a latent counts as showing the attribute."""
    from sklearn.svm import LinearSVC

    if method == "svd":
        normal = (target - base).mean(0)
        return normal, float((base + target).mean(0) @ normal / 2)
    both = torch.cat([base, target])
    centre = both.mean(0)
    # A wide margin: with more dimensions than faces, a narrow one separates anything, and means nothing.
    svm = LinearSVC(C=1 / len(both), class_weight="balanced", dual=False)
    svm.fit((both - centre).numpy(), [0] * len(base) + [1] * len(target))
    normal = torch.from_numpy(svm.coef_[0]).to(base)
    return normal, float(centre @ normal - svm.intercept_[0])
