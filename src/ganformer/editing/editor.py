"""A generator, with all that was fitted to it."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ganformer.artifacts.tensor_files import weights_hash
from ganformer.control.controller import controller_for
from ganformer.data.memory import Photos
from ganformer.errors import UserError, require
from ganformer.figures.attention import component_colours, overlaid
from ganformer.imaging.parse_labels import PALETTE
from ganformer.imaging.pixels import to_arrays
from ganformer.latents.directions import Direction, load_direction
from ganformer.latents.mixing import mix_styles
from ganformer.latents.seeds import MAX_SEED
from ganformer.metrics.attention import dominant_components
from ganformer.networks.generator import Generator, Noise
from ganformer.networks.segmenter import Segmenter
from ganformer.projection.job import project
from ganformer.projection.projector import Space
from ganformer.projection.results import Projections
from ganformer.projection.store import Record
from ganformer.projection.tuning import tuned
from ganformer.sampling.batches import default_batch_size
from ganformer.sampling.loading import companion_of
from ganformer.sampling.rendering import full_precision, map_seeds, render
from ganformer.segmentation.attention import attention_maps
from ganformer.segmentation.files import load_segmenter

MASKS = "masks"
USUAL_TUNING = 20


@dataclass(frozen=True)
class Changes:
    """What is done to every face alike.

    Args:
        mix: A seed, whose styles replace each face's own from `cut` on.
        cut: The styles before this one stay; by default half. In a mixing table, they or the components before it
            come from the row.
        move: Moves along directions, each as FOLDER=AMOUNT, where 1 is the way from neutral to the full attribute.
        overlay: Lay colours over the face: masks, or the components that one layer attends to, as layer3.
    """

    mix: int | None = None
    cut: int | None = None
    move: Sequence[str] = ()
    overlay: str | None = None

    def __post_init__(self) -> None:
        require(self.mix is None or 0 <= self.mix <= MAX_SEED, f"`mix=` must be a seed, from 0 to {MAX_SEED}")
        require(not isinstance(self.move, str), "move takes a list, not one string")

    @property
    def moves(self) -> list[tuple[str, float]]:
        return [_move(text) for text in self.move]


def _move(text: str) -> tuple[str, float]:
    folder, _, written = text.rpartition("=")
    try:
        amount = float(written)
    except ValueError:
        amount = math.nan
    if not folder or not math.isfinite(amount):
        raise UserError(f"cannot read the move {text!r}: write a direction's folder and an amount, as smile/=0.5")
    return folder, amount


class Editor:
    """Changes a generator's faces, and draws them.

    Args:
        generator: From `load_generator`.
        controls: The folder from `ganformer control`, if it is not the one beside the checkpoint.
        segmenter: The folder from `ganformer segment`, likewise.
        extrapolate: Allow values that training never saw.
    """

    def __init__(
        self,
        generator: Generator,
        controls: str | Path | None = None,
        segmenter: str | Path | None = None,
        extrapolate: bool = False,
    ) -> None:
        self.generator = generator
        self.controller = controller_for(generator, controls, extrapolate)
        self._named = {"controls": controls, "segmenter": segmenter}
        self._directions: dict[str, Direction] = {}
        self._painter = generator
        self._noise: Noise = "constant"

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The values that can be set, if any."""
        if not self._has("controls"):
            return {}
        unresponsive = self.controller.controls.unresponsive
        return {name: ends for name, ends in self.controller.ranges.items() if name not in unresponsive}

    @cached_property
    def overlays(self) -> list[str]:
        """The names of those that `draw` can lay over a face."""
        return [MASKS, *self._layers] if self._has("segmenter") else self._layers

    @cached_property
    def segmenter(self) -> Segmenter:
        return load_segmenter(self.generator, self._named["segmenter"])

    def direction(self, folder: str | Path) -> Direction:
        if str(folder) not in self._directions:
            self._directions[str(folder)] = load_direction(folder, self.generator.fingerprint())
        return self._directions[str(folder)]

    def seeds(self, seeds: Sequence[int], truncation: float = 1.0) -> Tensor:
        """Their latents in W."""
        return map_seeds(self.generator, seeds, truncation)

    def project(
        self, photos: Photos, space: Space | None = None, tuning: int = USUAL_TUNING, out: str | Path | None = None
    ) -> Projections:
        """By the method that suits editing best: tuned, and in the space `parts` if the generator has any."""
        usual = "parts" if self.generator.config.parts else "w"
        return project(self.generator, photos, space=space or usual, tuning=tuning, out=out)

    def for_photo(self, record: Record) -> Self:
        """The editor of one projection's latent: it draws with that record's tuning and noise maps, if it has any."""
        own = copy.copy(self)
        painter = tuned(self.generator, record.get("tuning"))
        noise: Noise = [level.to(painter.device) for level in record.get("noise") or ()] or "constant"
        own._painter = painter
        own._noise = noise
        own.controller = self.controller.looking_through(lambda w: painter.synthesize(w, noise).clamp(-1, 1))
        return own

    def change(self, w: Tensor, changes: Changes, truncation: float = 1.0) -> Tensor:
        """Mixes, and then moves. `truncation` is that of the seed that is mixed in."""
        if changes.mix is not None:
            other = self.seeds([changes.mix], truncation)
            w = mix_styles(w, other, self._cut(changes), self.generator.style_count)
        for folder, amount in changes.moves:
            w = self.direction(folder).move(w, amount)
        return w

    def set(self, w: Tensor, **values: float | str | Tensor) -> Tensor:
        """As a controller's `set`."""
        return self.controller.set(w, **values) if values else w

    def values(self, w: Tensor) -> dict[str, Tensor]:
        """For each of `ranges`, what these faces have."""
        if not self.ranges:
            return {}
        read = dict(zip(self.controller.controls.names, self.controller.read(w).unbind(1), strict=True))
        return {name: read[name] for name in self.ranges}

    def draw(self, w: Tensor, overlay: str | None = None, batch_size: int | None = None) -> np.ndarray:
        """uint8 images [B, H, W, 3]."""
        if overlay is None:
            return render(self._painter, w, batch_size, self._noise)
        parts = w.split(batch_size or default_batch_size(self.generator))
        return np.concatenate([self._overlaid(part, overlay) for part in parts])

    def record(self, changes: Changes) -> dict[str, Any]:
        """What an output folder must remember of them. A mistake in them shows here, before anything is written."""
        moves = [[weights_hash({"step": self.direction(folder).step}), amount] for folder, amount in changes.moves]
        if changes.overlay is not None:
            self._require_overlay(changes.overlay)
        return {
            "mix": None if changes.mix is None else [changes.mix, self._cut(changes)],
            "move": moves or None,
            "overlay": changes.overlay,
            "overlay_segmenter": weights_hash(self.segmenter.state_dict()) if changes.overlay == MASKS else None,
        }

    @property
    def _layers(self) -> list[str]:
        config = self.generator.config
        maps = attention_maps(self.generator) if config.components else []
        return [f"layer{layer}.{head}" if config.attention.heads > 1 else f"layer{layer}" for layer, head, _ in maps]

    def _has(self, kind: str) -> bool:
        return bool(self._named[kind] or (self.generator.checkpoint and companion_of(self.generator, kind).exists()))

    def _cut(self, changes: Changes) -> int:
        count = self.generator.style_count
        cut = count // 2 if changes.cut is None else changes.cut
        require(0 < cut < count, f"cut must be from 1 to {count - 1}")
        return cut

    def _require_overlay(self, overlay: str) -> None:
        known = overlay == MASKS or overlay in self._layers
        require(known, f"there is no overlay {overlay!r}; this model has {', '.join(self.overlays) or 'none'}")

    @torch.no_grad()
    def _overlaid(self, w: Tensor, overlay: str) -> np.ndarray:
        self._require_overlay(overlay)
        with full_precision():
            images, trace = self._painter.trace(w, noise=self._noise)
        size = images.shape[-1]
        if overlay == MASKS:
            colours = PALETTE[self.segmenter.masks(trace, size).cpu().numpy()]
        else:
            winners = dominant_components(trace.attention, size)[:, self._layers.index(overlay)]
            colours = component_colours(self.generator.config.components)[winners.cpu().numpy()]
        return overlaid(to_arrays(images), colours)
