"""Uploading a photo, and projecting it."""

import asyncio
from collections.abc import Callable

from nicegui import events, ui

import ganformer
from ganformer.studio.model import Model, Photo, View
from ganformer.studio.widgets import MISTAKES, Message, section

MAX_UPLOAD = 64 * 2**20


class PhotoPanel:
    message: Message

    def __init__(self, model: Model, view: View, changed: Callable[[], None]) -> None:
        self.model = model
        self.view = view
        self.changed = changed
        self.stage = ""
        self.share = 0.0
        with section("Your photo"):
            ui.label("It stays on this machine, and is never written to disk.").classes("text-xs opacity-80")
            self.upload = ui.upload(label="Drop a photo, or choose one", auto_upload=True, max_file_size=MAX_UPLOAD)
            self.upload.props("flat bordered").classes("w-full").on_upload(self._project)
            self.upload.on_rejected(lambda: self.message.explain(f"give one photo of at most {MAX_UPLOAD >> 20} MiB"))
            with ui.column().classes("w-full gap-1") as self.progress:
                ui.label().bind_text_from(self, "stage")
                ui.linear_progress(show_value=False, size="8px").bind_value_from(self, "share")
            self.progress.visible = False
            self.message = Message()
            self.forget = ui.button("Back to the seed", on_click=lambda: self._show(None)).props("flat")
            self.forget.visible = False

    async def _project(self, event: events.UploadEventArguments) -> None:
        self.message.text = ""
        self._note("Reading the photo", 0)
        self.progress.visible = True
        self.upload.disable()
        try:
            with ganformer.watch_progress(self._note):
                self._show(await asyncio.to_thread(self.model.project, event.file.name, await event.file.read()))
        except MISTAKES as mistake:
            self.message.explain(mistake)
        finally:
            self.progress.visible = False
            self.upload.enable()
            self.upload.reset()

    def _note(self, stage: str, share: float) -> None:
        self.stage = stage
        self.share = share

    def _show(self, photo: Photo | None) -> None:
        self.view.photo = photo
        self.forget.visible = photo is not None
        self.message.text = ""
        if photo and not photo.resembles:
            self.message.explain("this generator cannot draw that photo; the face shown is the nearest that was found")
        self.changed()
