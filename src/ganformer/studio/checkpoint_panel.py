"""The same seeds, through the checkpoints of a run."""

import asyncio
import copy
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from nicegui import ui
from PIL import Image

from ganformer.studio.model import CHECKPOINTS_AT_ONCE, Model, View
from ganformer.studio.widgets import MISTAKES, Message, Picture, command_line, png

SEEDS = 3
Result = tuple[list[Image.Image], str] | Exception


class CheckpointPanel:
    """It opens no checkpoint until it is unfolded."""

    def __init__(self, model: Model, view: View, changed: Callable[[], None]) -> None:
        self.model = model
        self.view = view
        self.shown: object = None
        paths = model.checkpoints
        places = np.unique(np.linspace(0, len(paths) - 1, CHECKPOINTS_AT_ONCE).round().astype(int))
        self.fold = ui.expansion("Checkpoints side by side", on_value_change=changed).classes("w-full border rounded")
        with self.fold:
            names = {str(path): _title(path) for path in paths}
            self.chosen = ui.select(names, multiple=True, value=[str(paths[place]) for place in places], label="Shown")
            self.chosen.props(f"use-chips max-values={CHECKPOINTS_AT_ONCE}").classes("w-full").on_value_change(changed)
            self.progress = ui.linear_progress(show_value=False)
            self.columns = ui.row().classes("w-full no-wrap overflow-x-auto items-start")

    async def refresh(self) -> None:
        view = copy.copy(self.view)
        paths = sorted(map(Path, self.chosen.value))
        wanted = paths, view.seed, view.truncation, view.classes
        if not self.fold.value or wanted == self.shown:
            return
        self.shown = wanted
        self.progress.visible = True
        results = []
        for done, path in enumerate(paths):
            self.progress.value = done / len(paths)
            results.append(await self._drawn(path, view))
        self.progress.visible = False
        with self.columns.clear():
            for path, result in zip(paths, results, strict=True):
                _column(path, result)

    async def _drawn(self, path: Path, view: View) -> Result:
        try:
            return await asyncio.to_thread(self.model.draw_from, path, view, SEEDS)
        except MISTAKES as mistake:
            return mistake


def _column(path: Path, result: Result) -> None:
    with ui.column().classes("checkpoint w-36 shrink-0 gap-1"):
        ui.label(_title(path)).classes("font-medium")
        if isinstance(result, Exception):
            Message().explain(result)
            return
        faces, command = result
        for face in faces:
            Picture(f"A face from {_title(path)}").show(png(face))
        command_line().text = command


def _title(path: Path) -> str:
    numbered = re.fullmatch(r"([0-9]+\.[0-9]+)kimg", path.stem)
    return f"{float(numbered[1]):g} kimg" if numbered else path.stem
