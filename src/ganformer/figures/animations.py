"""Pictures that move."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from PIL import Image

from ganformer.artifacts.atomic import atomic_file

Animation = Literal["gif", "webp"]
FRAME_MILLISECONDS = 80  # A GIF counts in hundredths of a second.


def there_and_back[Frame](frames: Sequence[Frame]) -> list[Frame]:
    """So that a sweep repeats without a jump."""
    return [*frames, *frames[-2:0:-1]]


def encoded(frames: Sequence[Image.Image], kind: str, milliseconds: int | list[int] = FRAME_MILLISECONDS) -> bytes:
    """A file that repeats for ever. A GIF has 256 colours in each frame, and a WebP file loses nothing."""
    file = io.BytesIO()
    frames[0].save(file, kind, save_all=True, append_images=frames[1:], duration=milliseconds, loop=0, lossless=True)
    return file.getvalue()


def save_animation(frames: Sequence[Image.Image], path: Path) -> None:
    """In the format that the suffix names."""
    with atomic_file(path) as file:
        file.write(encoded(frames, path.suffix[1:]))
