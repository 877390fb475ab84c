"""The pieces that the page's panels share."""

import base64
import io
import math
from collections.abc import Callable

from nicegui import ui
from PIL import Image

from ganformer.errors import UserError, with_flags

# What a visitor can put right. A file can also vanish while the page is open.
MISTAKES = (UserError, OSError)


def png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=1)
    return file.getvalue()


class Picture(ui.element):
    """Its pixels travel inside the page, so they have no file and no address."""

    def __init__(self, description: str) -> None:
        super().__init__("img")
        self.props["alt"] = description
        self.classes("w-full aspect-square rounded")

    def show(self, content: bytes) -> None:
        self.props["src"] = f"data:image/png;base64,{base64.b64encode(content).decode()}"


class Message(ui.label):
    def __init__(self) -> None:
        super().__init__()
        self.props("role=alert").classes("text-negative empty:hidden")

    def explain(self, mistake: Exception | str) -> None:
        text = with_flags(str(mistake))
        self.text = text[:1].upper() + text[1:]


class Slider:
    """With its name and its number. `moved` hears only of what the visitor does."""

    def __init__(
        self, name: str, ends: tuple[float, float], step: float, value: float, moved: Callable[[float], None]
    ) -> None:
        self.moved = moved
        self.placing = False
        self.decimals = max(math.ceil(-math.log10(step)), 0)
        with ui.row().classes("w-full items-center no-wrap gap-3"):
            ui.label(name).classes("w-24 shrink-0 break-words")
            self.track = ui.slider(min=ends[0], max=ends[1], step=step, value=value, on_change=self._changed)
            self.number = ui.label().classes("w-10 shrink-0 text-right tabular-nums")
        self.track.props["aria-label"] = name
        self.place(value)

    def place(self, value: float) -> None:
        self.placing = True
        self.track.value = value
        self.placing = False
        self._show(value)

    def _changed(self) -> None:
        if not self.placing:
            value = self.track.value or 0
            self._show(value)
            self.moved(value)

    def _show(self, value: float) -> None:
        self.number.text = f"{value:z.{self.decimals}f}"


def section(title: str) -> ui.card:
    with ui.card().props("flat bordered").classes("w-full gap-2") as card:
        ui.label(title).props("role=heading aria-level=2").classes("font-medium text-base")
    return card


def command_line() -> ui.label:
    return ui.label().classes("command font-mono text-xs break-words select-all opacity-80 w-full")
