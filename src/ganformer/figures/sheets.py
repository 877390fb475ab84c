"""Images laid out side by side."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps, PngImagePlugin

from ganformer.artifacts.atomic import atomic_file

GAP = 2
WIDE_TILE = 128  # Room for a title such as hair_colour=#553311.


def grid(images: np.ndarray, columns: int | None = None, min_tile: int = 64) -> Image.Image:
    """Tiles uint8 images [N, H, W, 3] row by row, enlarging tiny ones so that they can be seen."""
    columns = columns or math.ceil(math.sqrt(len(images)))
    tile = max(images.shape[1], min_tile)
    step = tile + GAP
    sheet = Image.new("RGB", (columns * step - GAP, math.ceil(len(images) / columns) * step - GAP), "white")
    for index, image in enumerate(images):
        row, column = divmod(index, columns)
        sheet.paste(Image.fromarray(image).resize((tile, tile), Image.Resampling.NEAREST), (column * step, row * step))
    return sheet


def titled_grid(images: np.ndarray, titles: Sequence[str], min_tile: int = 96) -> Image.Image:
    """A grid with a title over each column."""
    height = 16 + 14 * max(title.count("\n") for title in titles)
    sheet = ImageOps.expand(grid(images, len(titles), min_tile), (0, height, 0, 0), "white")
    for column, title in enumerate(titles):
        ImageDraw.Draw(sheet).text((column * (max(images.shape[1], min_tile) + GAP) + 2, 2), title, "black")
    return sheet


def cross_table(row_heads: np.ndarray, column_heads: np.ndarray, cells: np.ndarray) -> Image.Image:
    """A grid of `cells` [rows * columns, H, W, 3], with its sources down the left and along the top."""
    top = np.concatenate([np.full_like(cells[:1], 255), column_heads])
    body = np.concatenate([row_heads[:, None], cells.reshape(len(row_heads), -1, *cells.shape[1:])], axis=1)
    return grid(np.concatenate([top, *body]), columns=len(top))


def save_png(image: Image.Image | np.ndarray, path: Path, notes: dict[str, str] | None = None) -> None:
    info = PngImagePlugin.PngInfo()
    for name, text in (notes or {}).items():
        info.add_text(name, text)
    with atomic_file(path) as file:
        # Level 1 writes several times faster than the default, and photographs come out barely larger.
        (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
            file, "PNG", compress_level=1, pnginfo=info
        )
