"""Many faces in one picture, still or moving."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ganformer.editing.editor import Changes, Editor
from ganformer.errors import require
from ganformer.figures.animations import there_and_back
from ganformer.figures.sheets import WIDE_TILE, cross_table, grid, titled_grid
from ganformer.latents.mixing import mix_components, mix_styles, slerp
from ganformer.latents.seeds import latents_for_seeds
from ganformer.latents.settings import Setting
from ganformer.sampling.rendering import seed_classes

Sheet = Literal["grid", "interpolation", "style_mixing", "component_mixing"]
PathSpace = Literal["w", "z"]
MAX_SHEET_PIXELS = 2**28


@dataclass
class SeededFaces:
    """The faces of some seeds, all with the same changes."""

    editor: Editor
    seeds: list[int]
    truncation: float
    changes: Changes
    batch_size: int

    def latents(self, seeds: Sequence[int]) -> Tensor:
        return self._changed(self.editor.seeds(seeds, self.truncation))

    def draw(self, w: Tensor) -> np.ndarray:
        return self.editor.draw(w, self.changes.overlay, batch_size=self.batch_size)

    def grid(self) -> Image.Image:
        self._check_size(len(self.seeds))
        return grid(self.draw(self.latents(self.seeds)))

    def settings_table(self, settings: list[Setting]) -> Image.Image:
        """A row for each seed. Where settings take parts from examples, those stand on top (GAN-Control, Fig. 2)."""
        self._check_size((len(self.seeds) + 1) * (len(settings) + 1), WIDE_TILE)
        controller = self.editor.controller
        w = self.latents(self.seeds)
        cells = torch.stack([controller.apply(w, setting, self.seeds) for setting in settings], dim=1)
        if all(len({*setting.examples.values()}) == 1 for setting in settings):
            examples = torch.cat([controller.example(next(iter(setting.examples.values()))) for setting in settings])
            return cross_table(*map(self.draw, (w, examples, cells.flatten(0, 1))))
        images = self.draw(torch.cat([w[:, None], cells], dim=1).flatten(0, 1))
        return titled_grid(images, ["original", *(setting.title.replace(" ", "\n") for setting in settings)], WIDE_TILE)

    def sweep(self, settings: list[Setting]) -> list[Image.Image]:
        """Frames of the grid of all seeds, through the settings and back."""
        require(len(settings) >= 2, "a sweep needs several values, as in yaw=-20:20:15")
        self._check_size(len(self.seeds) * len(settings))
        w = self.latents(self.seeds)
        return there_and_back([grid(self.draw(self.editor.controller.apply(w, one, self.seeds))) for one in settings])

    def interpolation(self, steps: int, space: PathSpace) -> Image.Image:
        """A row from each seed to the next."""
        return grid(self.draw(self._path(self.seeds, torch.linspace(0, 1, steps), space)), columns=steps)

    def round_trip(self, steps: int, space: PathSpace) -> list[Image.Image]:
        """Frames of one face that turns into each next seed's, and from the last into the first."""
        path = self._path([*self.seeds, self.seeds[0]], torch.arange(steps) / steps, space)
        return [grid(face[None]) for face in self.draw(path)]

    def mixing_table(self, sheet: Sheet) -> Image.Image:
        generator = self.editor.generator
        require(len(self.seeds) >= 2, f"a sheet of {sheet} needs at least 2 seeds")
        require(self.changes.mix is None, "a mixing table mixes its own seeds; leave out `mix=`")
        self._check_size((len(self.seeds) // 2 + 2) ** 2)
        positions = generator.style_count if sheet == "style_mixing" else generator.latent_shape[0]
        require(positions > 1, "this generator has no components to mix")
        cut = positions // 2 if self.changes.cut is None else self.changes.cut
        require(0 < cut < positions, f"cut must be from 1 to {positions - 1}")
        rows, columns = self.latents(self.seeds).tensor_split([len(self.seeds) // 2])
        pairs = rows.repeat_interleave(len(columns), 0), columns.repeat(len(rows), 1, 1)
        mixed = mix_styles(*pairs, cut, positions) if sheet == "style_mixing" else mix_components(*pairs, cut)
        return cross_table(*map(self.draw, (rows, columns, mixed)))

    def _path(self, seeds: list[int], shares: Tensor, space: PathSpace) -> Tensor:
        """The latents at these shares of the way from each seed to the next."""
        generator = self.editor.generator
        require(len(self.seeds) >= 2, "an interpolation needs at least 2 seeds")
        self._check_size(len(self.seeds) * len(shares))
        if space == "w":
            ends = self.editor.seeds(seeds, self.truncation)
        else:
            ends = latents_for_seeds(seeds, generator.latent_shape).to(generator.device)
        start = ends[:-1].repeat_interleave(len(shares), 0)
        end = ends[1:].repeat_interleave(len(shares), 0)
        t = shares.to(ends).repeat(len(seeds) - 1)
        if space == "w":
            return self._changed(start.lerp(end, t[:, None, None]))
        labels = seed_classes(generator, seeds)
        require(labels is None or len(labels.unique()) == 1, "a path in Z stays in one class; give `classes=` one")
        label = None if labels is None else labels[0]
        return self._changed(generator.map(slerp(start, end, t), self.truncation, label))

    def _changed(self, w: Tensor) -> Tensor:
        return self.editor.change(w, self.changes, self.truncation)

    def _check_size(self, tiles: int, min_tile: int = 64) -> None:
        require(
            tiles * max(self.editor.generator.config.resolution, min_tile) ** 2 <= MAX_SHEET_PIXELS,
            f"this picture would pass {MAX_SHEET_PIXELS:,} pixels; give fewer seeds",
        )
