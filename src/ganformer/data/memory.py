"""Photos that a Python program hands over, served as those of a folder are."""

import hashlib
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ganformer.data.collection import ImageCollection
from ganformer.errors import UserError, require
from ganformer.imaging.decoding import UnreadableImage, decode, upright
from ganformer.imaging.pixels import to_pil

Photos = str | Path | bytes | Image.Image | Tensor | np.ndarray | Sequence[Any] | Mapping[str, Any]


class MemoryCollection(ImageCollection):
    """A mapping names its photos; other photos are numbered, and a file keeps its path as its name."""

    def __init__(self, photos: Mapping[str, Any]) -> None:
        require(photos, "there are no photos")
        self.photos = {str(name): _as_image(photo, name) for name, photo in photos.items()}
        self.names = list(self.photos)
        self.versions = {name: _digest(photo) for name, photo in self.photos.items()}

    @property
    def origin(self) -> str:
        return f"memory-{self.fingerprint()}"

    def bundled_table(self) -> None:
        return None

    def read(self, name: str, shortest_side: int | None = None, *, raw: bool = False) -> Image.Image:
        return self.photos[name]


def open_photos(photos: Photos | ImageCollection) -> ImageCollection:
    if isinstance(photos, ImageCollection):
        return photos
    if isinstance(photos, str | Path):
        return ImageCollection(photos)
    if isinstance(photos, Mapping):
        return MemoryCollection(photos)
    one = isinstance(photos, Image.Image | bytes) or (isinstance(photos, Tensor | np.ndarray) and photos.ndim == 3)
    listed: Any = [photos] if one else photos
    names = [str(photo) if isinstance(photo, str | Path) else f"{place:06d}" for place, photo in enumerate(listed)]
    return MemoryCollection(dict(zip(names, listed, strict=True)))


def _as_image(photo: Any, name: str) -> Image.Image:
    if isinstance(photo, str | Path):
        files = ImageCollection(photo)
        require(len(files) == 1, f"{photo} is not one image")
        return files.read(files.names[0])
    if isinstance(photo, bytes):
        try:
            return decode(io.BytesIO(photo))
        except UnreadableImage as error:
            raise UserError(f"cannot read photo {name}: {error}") from error
    if isinstance(photo, Image.Image):
        return upright(photo.copy())
    if isinstance(photo, np.ndarray):
        require(
            photo.dtype == np.uint8 and photo.shape[2:] == (3,), f"the array of photo {name} must be uint8 [H, W, 3]"
        )
        return Image.fromarray(photo)
    require(
        isinstance(photo, Tensor) and photo.ndim == 3 and len(photo) == 3,
        f"photo {name} must be a path, a file's bytes, a PIL image, a uint8 array [H, W, 3] or a tensor [3, H, W]",
    )
    require(
        photo.dtype == torch.uint8 or float(photo.abs().max()) < 4,
        f"the tensor of photo {name} must be uint8, or floats in about [-1, 1]",
    )
    return to_pil(photo[None])[0]


def _digest(photo: Image.Image) -> str:
    return f"{photo.width}-{hashlib.sha256(photo.tobytes()).hexdigest()[:16]}"
