"""What the page shows of a checkpoint, and the command that makes the same picture."""

import hashlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

import ganformer

CHECKPOINTS_AT_ONCE = 6


@dataclass(frozen=True)
class Photo:
    """What is left of an upload: its name, its latent, and an editor that is tuned to it.

    Attributes:
        ends: For each control, the photo's own value, and the move of its latent to each end of the range.
    """

    name: str
    w: Tensor
    editor: ganformer.Editor
    resembles: bool
    ends: dict[str, tuple[float, list[Tensor]]]


@dataclass
class View:
    """Where one visitor has put the sliders.

    Attributes:
        photo: If there is one, it stands in for the seed.
        other: The seed that gives the styles from `cut` on, if that is set, and the `parts`.
        values: Those controls that have been moved.
        moves: How far along each direction, by its folder.
    """

    seed: int = 0
    truncation: float = 1.0
    chosen_class: str | None = None
    photo: Photo | None = None
    other: int = 1
    cut: int | None = None
    parts: list[str] = field(default_factory=list)
    values: dict[str, float] = field(default_factory=dict)
    moves: dict[str, float] = field(default_factory=dict)
    overlay: str | None = None

    @property
    def classes(self) -> list[str]:
        return [self.chosen_class] if self.chosen_class and not self.photo else []

    @property
    def changes(self) -> ganformer.Changes:
        moves = [f"{folder}={amount:g}" for folder, amount in self.moves.items() if amount]
        return ganformer.Changes(self.other if self.cut else None, self.cut, moves, self.overlay)

    @property
    def settings(self) -> dict[str, str]:
        examples = {"+".join(self.parts): f"@{self.other}"} if self.parts else {}
        return examples | {name: f"{value:g}" for name, value in self.values.items()}


class Model:
    """A checkpoint, with the options that it was opened with. Visitors share it, and it remembers nothing of them."""

    def __init__(
        self,
        ckpt_path: str,
        directions: Sequence[str] = (),
        controls: str | None = None,
        segmenter: str | None = None,
        device: str = "cpu",
    ) -> None:
        self.ckpt_path = ckpt_path
        self.controls = controls
        self.segmenter = segmenter
        self.generator = ganformer.load_generator(ckpt_path, device)
        self._editor = cache(self._new_editor)
        self._opened = lru_cache(CHECKPOINTS_AT_ONCE)(self._open)
        editor = self._editor()
        self.directions = {folder: editor.direction(folder).attribute for folder in directions}
        self.ranges = editor.ranges
        self.overlays = editor.overlays
        self.draw(View(overlay=next(iter(self.overlays), None)))  # A wrong segmenter shows before the page does.

    @property
    def checkpoints(self) -> list[Path]:
        """Of its run, as they are now."""
        return ganformer.run_checkpoints(self.ckpt_path)

    def draw(self, view: View) -> tuple[Image.Image, dict[str, float]]:
        """The picture, and the values that its face has."""
        editor = view.photo.editor if view.photo else self._editor(*view.classes)
        w = view.photo.w if view.photo else editor.seeds([view.seed], view.truncation)
        w = editor.change(w, view.changes, view.truncation)
        w = editor.set(w, **view.settings)
        values = {name: float(value) for name, value in editor.values(w).items()}
        (face,) = editor.draw(w, view.overlay)
        return Image.fromarray(face), values | view.values

    def sketch(self, view: View, photo: Photo) -> Image.Image:
        """Nearly what `draw` gives, in one pass. Setting a photo's values takes several, too many for a slider."""
        w = photo.w
        for name, value in view.values.items():
            own, moves = photo.ends[name]
            side = int(value > own)
            w = w + moves[side] * (value - own) / (self.ranges[name][side] - own or 1)
        w = photo.editor.change(w, view.changes, view.truncation)
        w = photo.editor.set(w, **replace(view, values={}).settings)
        return Image.fromarray(photo.editor.draw(w, view.overlay)[0])

    def command(self, view: View) -> str:
        changes = view.changes
        face = ["--photos", _not_a_flag(view.photo.name)] if view.photo else ["--seeds", str(view.seed)]
        words = ["edit" if view.photo else "generate", "--ckpt_path", self.ckpt_path, *face, *_drawing_flags(view)]
        if changes.mix is not None:
            words += ["--mix", str(changes.mix), "--cut", str(changes.cut)]
        if changes.move:
            words += ["--move", *changes.move]
        if view.settings:
            words += ["--set", *(f"{name}={value}" for name, value in view.settings.items())]
        if view.values and self.controls:
            words += ["--controls", self.controls]
        if view.overlay:
            words += ["--overlay", view.overlay]
        if view.overlay == "masks" and self.segmenter:
            words += ["--segmenter", self.segmenter]
        return _command(words)

    def project(self, name: str, content: bytes) -> Photo:
        """As `edit --photos` does."""
        (record,) = self._editor().project({name: content})
        w = record["w"][None].to(self.generator.device)
        editor = self._editor().for_photo(record)
        ends = {
            control: (float(own), [editor.set(w, **{control: end}) - w for end in self.ranges[control]])
            for control, own in editor.values(w).items()
        }
        return Photo(name, w, editor, record["resembles"], ends)

    def draw_from(self, checkpoint: Path, view: View, count: int) -> tuple[list[Image.Image], str]:
        """The faces of `count` seeds from the view's on, and their command."""
        seeds = range(view.seed, view.seed + count)
        editor = ganformer.Editor(self._opened(checkpoint, checkpoint.stat().st_mtime_ns).of_classes(view.classes))
        faces = editor.draw(editor.seeds(seeds, view.truncation))
        words = ["generate", "--ckpt_path", str(checkpoint), "--seeds", f"{seeds[0]}-{seeds[-1]}"]
        return list(map(Image.fromarray, faces)), _command(words + _drawing_flags(view))

    def _new_editor(self, *classes: str) -> ganformer.Editor:
        return ganformer.Editor(self.generator.of_classes(classes), self.controls, self.segmenter)

    def _open(self, checkpoint: Path, version: int) -> Any:
        """Its generator. `version` is for the cache, since a run that goes on replaces its last checkpoint."""
        return ganformer.load_generator(checkpoint, self.generator.device)


def _drawing_flags(view: View) -> list[str]:
    flags = [] if view.truncation == 1 else ["--truncation", f"{view.truncation:g}"]
    return [*flags, "--classes", *view.classes] if view.classes else flags


def _not_a_flag(name: str) -> str:
    return f"./{name}" if name.startswith("-") else name


def _command(words: list[str]) -> str:
    """A folder belongs to one job, so each command names its own."""
    tag = hashlib.sha256(ascii(words).encode()).hexdigest()[:6]
    return shlex.join(["ganformer", *words, "--out", f"studio-{tag}"])
