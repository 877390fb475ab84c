"""One picture through a training run of any length, in bounded memory."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from ganformer.figures.animations import encoded

MOST_FRAMES, LARGEST_SIDE, CAPTION_HEIGHT = 40, 544, 16
FRAME_MILLISECONDS, LAST_FRAME_MILLISECONDS = 200, 1500


def evenly_spread(times: Iterable[float]) -> list[float]:
    """At most MOST_FRAMES of them, with the first and the last."""
    kept: list[float] = []
    for time in sorted(times):
        kept.append(time)
        if len(kept) > MOST_FRAMES:
            del kept[min(range(1, MOST_FRAMES), key=lambda place: kept[place + 1] - kept[place - 1])]
    return kept


class TimeLapse:
    """`frames` are by kimg, and `seen` counts those that were left out too."""

    def __init__(self) -> None:
        self.frames: dict[float, Image.Image] = {}
        self.seen = 0

    def resume(self, files: Mapping[float, Path]) -> None:
        for kimg in evenly_spread(files):
            with suppress(OSError), Image.open(files[kimg]) as picture:  # A lost frame is no reason to stop a run.
                self.add(kimg, picture.convert("RGB"))
        self.seen = len(files)

    def add(self, kimg: float, picture: Image.Image) -> None:
        if max(picture.size) > LARGEST_SIDE:
            picture = ImageOps.contain(picture, (LARGEST_SIDE, LARGEST_SIDE))
        self.frames[round(kimg, 3)] = picture
        self.frames = {time: self.frames[time] for time in evenly_spread(self.frames)}
        self.seen += 1

    def gif(self) -> bytes:
        size = self.frames[max(self.frames)].size  # A resumed run may show another number of seeds.
        frames = []
        for kimg, picture in self.frames.items():
            frames.append(ImageOps.expand(picture.resize(size), (0, CAPTION_HEIGHT, 0, 0), "white"))
            ImageDraw.Draw(frames[-1]).text((2, 2), f"{kimg:g} kimg", "black")
        return encoded(frames, "gif", [FRAME_MILLISECONDS] * (len(frames) - 1) + [LAST_FRAME_MILLISECONDS])
