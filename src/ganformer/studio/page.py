"""One visitor's page."""

import asyncio
import copy
from contextlib import suppress
from dataclasses import replace

from nicegui import background_tasks, ui

from ganformer.studio.checkpoint_panel import CheckpointPanel
from ganformer.studio.model import Model, View
from ganformer.studio.photo_panel import PhotoPanel
from ganformer.studio.sliders import Sliders
from ganformer.studio.widgets import MISTAKES, Message, Picture, command_line, png

SETTLING_SECONDS = 0.15  # A slider must rest this long before a sketch gives way to the picture itself.
# The face stays in sight while the sliders scroll: beside them, or on a phone above them.
FACE_COLUMN = "sticky top-0 z-10 items-center w-full md:w-[30rem] shrink-0 py-2 gap-2 bg-white dark:bg-[#121212]"


class Page:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.view = View()
        self.content = b""
        self.changes = 0
        with ui.column().classes("w-full max-w-6xl mx-auto"):
            title = ui.label(f"ganformer studio: {model.ckpt_path}")
            title.props("role=heading aria-level=1").classes("text-xl break-all")
            with ui.element().classes("w-full flex flex-col md:flex-row flex-nowrap items-start gap-x-6"):
                with ui.column().classes(FACE_COLUMN):
                    self._result()
                with ui.column().classes("w-full min-w-0 gap-3 py-2"):
                    self.sliders = Sliders(model, self.view, self.refresh)
                    PhotoPanel(model, self.view, self.refresh)
            self.checkpoints = CheckpointPanel(model, self.view, self.refresh) if len(model.checkpoints) > 1 else None
        self.refresh()

    def refresh(self) -> None:
        """While one picture is drawn, only the last request waits, so a dragged slider builds no queue."""
        self.changes += 1
        if self._sketches:
            background_tasks.create_lazy(self._sketch(), name=f"sketch of {id(self)}")
        background_tasks.create_lazy(self._draw(), name=f"face of {id(self)}")
        if self.checkpoints:
            background_tasks.create_lazy(self.checkpoints.refresh(), name=f"checkpoints of {id(self)}")

    def _result(self) -> None:
        self.picture = Picture("The face").classes("max-w-[30vh] md:max-w-[62vh]")
        self.message = Message()
        self.command = command_line()
        with ui.row().classes("gap-2"):
            ui.button("Copy command", on_click=lambda: ui.clipboard.write(self.command.text)).props("flat dense")
            ui.button("Download", on_click=lambda: ui.download.content(self.content, "face.png")).props("flat dense")

    @property
    def _sketches(self) -> bool:
        return bool(self.view.photo and self.view.values)

    def _still_view(self) -> View:
        """The sliders go on changing the view while another thread draws."""
        return replace(self.view, values=copy.copy(self.view.values), moves=copy.copy(self.view.moves))

    async def _sketch(self) -> None:
        view = self._still_view()
        if view.photo is None:
            return
        shown = self.content
        with suppress(*MISTAKES):  # The picture itself follows, and explains them.
            sketch = await asyncio.to_thread(self.model.sketch, view, view.photo)
            if self.content is shown:
                self.picture.show(png(sketch))

    async def _draw(self) -> None:
        changes = self.changes
        if self._sketches:
            await asyncio.sleep(SETTLING_SECONDS)
            if changes != self.changes:
                return
        view = self._still_view()
        try:
            face, values = await asyncio.to_thread(self.model.draw, view)
        except MISTAKES as mistake:
            self.message.explain(mistake)
            return
        if self._sketches and changes != self.changes:  # It would cover a newer sketch.
            return
        self.content = await asyncio.to_thread(png, face)
        self.picture.show(self.content)
        self.message.text = ""
        self.command.text = self.model.command(view)
        self.sliders.show_values(values)
