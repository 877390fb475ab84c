"""Faces with the attribute values that the user asks for."""

import copy
import difflib
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ganformer.artifacts.tensor_files import weights_hash
from ganformer.control.files import load_controls
from ganformer.errors import UserError, require
from ganformer.latents.seeds import parse_numbers
from ganformer.latents.settings import COLOUR_COLUMNS, Setting, parse_settings
from ganformer.networks.controls import Controls
from ganformer.networks.generator import Generator
from ganformer.networks.part_mapping import PartMappings
from ganformer.networks.shift_controls import ROUNDS_BY_SIGHT, ShiftControls
from ganformer.predictors.panel import Panel
from ganformer.sampling.loading import load_generator
from ganformer.sampling.rendering import map_seeds

RARE = 0.001  # Values beyond this quantile count as never seen.
FAR = 0.15  # So do combinations that differ from every seen one by this share of the ranges.


class Controller:
    """`controls` gives the encoders, and is called only if a value is set: examples need none."""

    def __init__(self, generator: Generator, controls: Callable[[], Controls], extrapolate: bool = False) -> None:
        self.generator = generator
        self._controls = controls
        self._loaded: dict[str, Any] = {}  # Shared with its copies.
        self.extrapolate = extrapolate
        self.examples: dict[str, Tensor] = {}
        self.takes_photos = False  # If so, whoever projects them adds them to `examples`.
        self._draw: Callable[[Tensor], Tensor] | None = None

    @property
    def controls(self) -> Controls:
        if "controls" not in self._loaded:
            self._loaded["controls"] = self._controls()
        return self._loaded["controls"]

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """What each value may be set to, rounded outwards to about a hundredth of its range."""
        low, high = np.nanquantile(self.controls.seen.double().cpu().numpy(), [RARE, 1 - RARE], axis=0)
        per_unit = 10 ** -np.floor(np.log10((high - low) / 30 + 1e-12))
        ends = zip(np.floor(low * per_unit) / per_unit + 0, np.ceil(high * per_unit) / per_unit + 0, strict=True)
        return {name: (float(low), float(high)) for name, (low, high) in zip(self.controls.names, ends, strict=True)}

    def looking_through(self, draw: Callable[[Tensor], Tensor]) -> Self:
        """The same, for the latents of photos. They mislead a reader of W, so where it can it reads what is drawn."""
        looking = copy.copy(self)
        looking._draw = draw
        return looking

    def read(self, w: Tensor) -> Tensor:
        """The values [B, C] that faces have."""
        panel = self._panel()
        return panel.values(self._draw(w)) if self._draw and panel else self.controls.read(w)

    def set(self, w: Tensor, **values: float | str | Tensor) -> Tensor:
        """W or W+ with these values, as in `set(w, yaw=20, hair_colour="#553311")`. Truncate before, not after.

        A tensor [B] gives each face its own value.
        """
        self.generator.check_w(w)
        each = {name: value.to(w) for name, value in values.items() if isinstance(value, Tensor)}
        for name, value in each.items():
            require(value.shape in ((), (len(w),)), f"{name} must have shape [] or [{len(w)}], not {list(value.shape)}")
            require(value.isfinite().all(), f"{name} must be finite")
        texts = {name: f"{float(value.min())}:{float(value.max())}" for name, value in each.items()}
        settings = self.parse([f"{name}={value}" for name, value in (values | texts).items()])
        require(len(settings) == 1, "set takes one value for each name")
        return self.apply(
            w, settings[0], range(len(w)), {self._column(name.lower()): own for name, own in each.items()}
        )

    def parse(self, texts: Sequence[str]) -> list[Setting]:
        """Settings that this generator can follow."""
        return [self._checked(setting) for setting in parse_settings(texts)] if texts else []

    def record(self, settings: Sequence[Setting]) -> dict[str, Any]:
        """What an output folder must remember of them."""
        valued = any(setting.ranges for setting in settings)
        titles = [setting.title for setting in settings]
        return {"set": titles or None, "controls": weights_hash(self.controls.state_dict()) if valued else None}

    def drawn(self, setting: Setting, faces: Sequence[object]) -> dict[str, list[float]]:
        """Each face's values. A draw from a range follows from what the face is called, and not from its batch."""

        def share(face: object, name: str) -> float:
            return np.random.default_rng(zlib.crc32(ascii((face, setting.title, name)).encode())).random()

        return {
            name: [low + (high - low) * share(face, name) if high > low else low for face in faces]
            for name, (low, high) in setting.ranges.items()
        }

    def apply(
        self, w: Tensor, setting: Setting, faces: Sequence[object], exact: dict[str, Tensor] | None = None
    ) -> Tensor:
        """`exact` has each face's values, for ranges that are not to be drawn from."""
        for part, example in setting.examples.items():
            w = self.generator.config.layout.swap(w, self.example(example), [part])
        if setting.redrawn:
            strangers = map_seeds(self.generator, [zlib.crc32(ascii((face, "random")).encode()) for face in faces])
            w = self.generator.config.layout.swap(w, strangers, setting.redrawn)
        if not setting.ranges:
            return w
        values = self.read(w)
        for name, drawn in (self.drawn(setting, faces) | (exact or {})).items():
            values[:, self.controls.names.index(name)] = torch.as_tensor(drawn).to(values)
        if isinstance(self.controls, ShiftControls) and self._panel():
            return self.controls.steer(w, values, self.read, ROUNDS_BY_SIGHT)
        touched = [part for part, names in self.controls.columns.items() if setting.ranges.keys() & names]
        return self.write(w, values, touched)

    def write(self, w: Tensor, values: Tensor, parts: Sequence[str]) -> Tensor:
        """Without any check. A part that was trained end to end has its own encoder."""
        generator, mapping = self.generator, self.generator.mapping
        own = [part for part in parts if part in generator.config.part_values]
        for part in own:
            assert isinstance(mapping, PartMappings)
            code = mapping.encode(part, values[:, self.controls.spans[part]], generator.embeddings)
            w = mapping.layout.put(w, part, code)
        return self.controls.write(w, values, [part for part in parts if part not in own])

    def example(self, name: str) -> Tensor:
        """Untruncated, so that what it gives is the same at any truncation."""
        if name not in self.examples:
            require(name.isdecimal(), f"the example @{name} is neither a seed nor one of the photos being edited")
            self.examples[name] = map_seeds(self.generator, parse_numbers(name))
        return self.examples[name]

    def _panel(self) -> Panel | None:
        """The predictors that read what is drawn, if that is how values are read."""
        if self._draw is None or not isinstance(self.controls, ShiftControls) or not self.controls.predictors:
            return None
        if "panel" not in self._loaded:
            self._loaded["panel"] = Panel(self.controls.predictors, "predictors").to(self.generator.device)
        return self._loaded["panel"]

    def _checked(self, setting: Setting) -> Setting:
        if setting.replaced_parts:
            require(self.generator.config.parts, "this generator has no parts to draw anew or take from an example")
            self.generator.config.layout.mask(setting.replaced_parts)
        for example in setting.examples.values():
            if example.isdecimal() or not self.takes_photos:
                self.example(example)
        if not setting.ranges:
            return setting
        ranges = {self._column(name): ends for name, ends in setting.ranges.items()}
        require(len(ranges) == len(setting.ranges), f"{setting.title} sets one value under two names")
        if not self.extrapolate:
            for names in self.controls.columns.values():
                self._check_seen({name: ranges[name] for name in names if name in ranges}, setting.title)
        return replace(setting, ranges=ranges)

    def _column(self, name: str) -> str:
        columns = self.controls.columns
        known = {name.lower(): name for name in self.controls.names}
        name = columns[name][0].lower() if len(columns.get(name, ())) == 1 else name
        require(name not in columns or name in known, f"{name} is set through {', '.join(columns.get(name, ()))}")
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(known)}"
        require(name in known, f"this model cannot set {name}; {hint}")
        return known[name]

    def _check_seen(self, asked: dict[str, tuple[float, float]], title: str) -> None:
        insist = "`extrapolate=` allows it, but expect artefacts"
        for name in asked.keys() & self.controls.unresponsive:
            raise UserError(
                f"{title}: this model's {name} hardly follows what is asked; its faces may not vary in it or, in a "
                "controlled run, its part may need more of model.control.weights. `extrapolate=` tries anyway"
            )
        if tuple(asked) != COLOUR_COLUMNS:
            for name, (least, most) in asked.items():
                low, high = self.ranges[name]
                within = low <= least and most <= high
                require(within, f"{title}: training saw {name} from {low:g} to {high:g}; {insist}")
            return
        # Each channel of green hair is within its range, so a colour is checked as a whole.
        seen = self.controls.seen[:, [self.controls.names.index(name) for name in asked]].cpu()
        distances = (
            (seen - torch.tensor([sum(ends) / 2 for ends in asked.values()])).abs().amax(1).nan_to_num(torch.inf)
        )
        darkest, lightest, nearest = (
            _hex(seen[index])
            for index in (seen.sum(1).nan_to_num(9).argmin(), seen.sum(1).nan_to_num(-9).argmax(), distances.argmin())
        )
        require(
            distances.min() <= FAR,
            f"{title}: training saw hair from {darkest} to {lightest}, and nothing nearer than {nearest}; {insist}",
        )


def _hex(colour: Tensor) -> str:
    return "#" + bytes((colour.clamp(0, 1) * 255).round().int().tolist()).hex()


def controller_for(generator: Generator, controls: str | Path | None = None, extrapolate: bool = False) -> Controller:
    return Controller(generator, partial(load_controls, generator, controls), extrapolate)


def load_controller(
    checkpoint: str | Path,
    controls: str | Path | None = None,
    device: str | torch.device = "cpu",
    extrapolate: bool = False,
) -> Controller:
    """A checkpoint's generator, with the encoders that `ganformer control` put beside it or in `controls`."""
    return controller_for(load_generator(checkpoint, device), controls, extrapolate)
