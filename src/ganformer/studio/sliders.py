"""A control for each thing that a checkpoint can change."""

import math
import random
from collections.abc import Callable
from functools import partial
from typing import Any

from nicegui import ui

from ganformer.studio.model import Model, View
from ganformer.studio.widgets import Slider, section

LARGEST_SEED = 2**32 - 16  # Leaves room for the seeds that follow it among the checkpoints.
RANDOM_SEEDS = 100_000
NO_OVERLAY, ANY_CLASS = "none", "as in training"


class Sliders:
    """They write to `view`, and then call `changed`."""

    def __init__(self, model: Model, view: View, changed: Callable[[], None]) -> None:
        self.model = model
        self.view = view
        self.changed = changed
        self.values: dict[str, Slider] = {}
        self.moves: list[Slider] = []
        self._face()
        if model.ranges or model.directions:
            self._attributes()
        self._mixing()
        if model.overlays:
            self._overlays()

    def show_values(self, values: dict[str, float]) -> None:
        """A control that has not been moved stands where the face is."""
        for name, slider in self.values.items():
            if name not in self.view.values:
                slider.place(values[name])

    def _face(self) -> None:
        with section("Face"):
            with ui.row().classes("w-full items-center no-wrap"):
                seed = self._seed_field("Seed", "seed")
                ui.button("Random", on_click=lambda: seed.set_value(random.randrange(RANDOM_SEEDS))).props("flat")
            Slider("Truncation", (0, 1.5), 0.05, self.view.truncation, partial(self._put, "truncation"))
            if classes := self.model.generator.config.classes:
                choices = dict(enumerate([ANY_CLASS, *classes]))
                chosen = [None, *classes]
                select = ui.select(choices, label="Class", value=0).classes("w-full")
                select.on_value_change(lambda event: self._put("chosen_class", chosen[event.value]))

    def _attributes(self) -> None:
        with section("Attributes"):
            for name, (low, high) in self.model.ranges.items():
                step = 10 ** math.floor(math.log10((high - low) / 30))
                moved = partial(self._put_in, self.view.values, name)
                self.values[name] = Slider(name.replace("_", " "), (low, high), step, low, moved)
            for folder, attribute in self.model.directions.items():
                moved = partial(self._put_in, self.view.moves, folder)
                self.moves.append(Slider(f"more {attribute}", (-1.5, 1.5), 0.05, 0, moved))
            ui.button("Reset", on_click=self._reset).props("flat")

    def _mixing(self) -> None:
        count = self.model.generator.style_count

        def take_styles(number: float) -> None:
            self._put("cut", count - int(number) if number else None)

        with section("Mixing"):
            self._seed_field("Other seed", "other")
            Slider("Its finest styles", (0, count - 1), 1, 0, take_styles)
            with ui.row().classes("gap-x-4 gap-y-0"):
                for part in self.model.generator.config.parts:
                    ui.checkbox(part, on_change=partial(self._take_part, part)).props("dense")

    def _overlays(self) -> None:
        def chosen(event: Any) -> None:
            self._put("overlay", None if event.value == NO_OVERLAY else event.value)

        with section("Attention and masks"):
            choices = ui.radio([NO_OVERLAY, *self.model.overlays], value=NO_OVERLAY, on_change=chosen)
            choices.props("inline dense").classes("leading-8")

    def _seed_field(self, title: str, name: str) -> ui.number:
        def typed() -> None:
            if field.value is not None:
                self._put(name, min(max(int(field.value), 0), LARGEST_SEED))

        field = ui.number(title, value=getattr(self.view, name), min=0, max=LARGEST_SEED, precision=0, on_change=typed)
        return field.props("dense").classes("grow w-full")

    def _take_part(self, part: str, event: Any) -> None:
        others = [name for name in self.view.parts if name != part]
        self._put("parts", [*others, part] if event.value else others)

    def _reset(self) -> None:
        self.view.values.clear()
        self.view.moves.clear()
        for slider in self.moves:
            slider.place(0)
        self.changed()

    def _put(self, name: str, value: object) -> None:
        setattr(self.view, name, value)
        self.changed()

    def _put_in(self, numbers: dict[str, float], name: str, value: float) -> None:
        numbers[name] = value
        self.changed()
