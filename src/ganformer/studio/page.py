"""One visitor's page."""

import asyncio
import copy
from dataclasses import replace

from nicegui import background_tasks, ui

from ganformer.studio.checkpoint_panel import CheckpointPanel
from ganformer.studio.model import Model, View
from ganformer.studio.photo_panel import PhotoPanel
from ganformer.studio.sliders import Sliders
from ganformer.studio.widgets import MISTAKES, Message, Picture, command_line, png

# The face stays in sight while the sliders scroll: beside them, or on a phone above them.
FACE_COLUMN = "sticky top-0 z-10 items-center w-full md:w-[30rem] shrink-0 py-2 gap-2 bg-white dark:bg-[#121212]"


class Page:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.view = View()
        self.content = b""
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

    async def _draw(self) -> None:
        # The sliders go on changing the view while another thread draws.
        view = replace(self.view, values=copy.copy(self.view.values), moves=copy.copy(self.view.moves))
        try:
            face, values = await asyncio.to_thread(self.model.draw, view)
        except MISTAKES as mistake:
            self.message.explain(mistake)
            return
        self.content = await asyncio.to_thread(png, face)
        self.picture.show(self.content)
        self.message.text = ""
        self.command.text = self.model.command(view)
        self.sliders.show_values(values)
