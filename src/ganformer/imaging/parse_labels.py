"""The 12 parse labels, and masks that hold them. Left and right are merged, as in the thesis."""

from enum import IntEnum
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from ganformer.errors import require


class Label(IntEnum):
    BACKGROUND = 0
    SKIN = 1
    NOSE = 2
    EYES = 3
    BROWS = 4
    EARS = 5
    MOUTH = 6
    UPPER_LIP = 7
    LOWER_LIP = 8
    NECK = 9
    HAIR = 10
    CLOTHES = 11


LABEL_NAMES = [label.name.lower() for label in Label]
IGNORED = 255
PALETTE = np.zeros((256, 3), np.uint8)
PALETTE[: len(Label)] = [
    (40, 40, 48), (240, 190, 150), (240, 130, 40), (40, 110, 230), (120, 70, 30), (250, 220, 60),
    (255, 255, 255), (220, 40, 60), (250, 120, 190), (150, 200, 90), (140, 80, 200), (30, 170, 170),
]  # fmt: skip
PALETTE[IGNORED] = (128, 128, 128)

MaskValues = Literal["ganformer", "celebamask", "facesynthetics"]
# Our label for each stored value. Glasses, hats and earrings are ignored; a beard is skin, and a necklace is neck.
SCHEMES: dict[MaskValues, list[int]] = {
    "ganformer": list(range(len(Label))),
    "celebamask": [0, 1, 2, IGNORED, 3, 3, 4, 4, 5, 5, 6, 7, 8, 10, IGNORED, IGNORED, 9, 9, 11],
    "facesynthetics": [0, 1, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9, 10, 1, 11, IGNORED, IGNORED, IGNORED],
}


def mask_image(labels: np.ndarray) -> Image.Image:
    """A palette image: its values are the labels, and a viewer shows them in colour."""
    image = Image.fromarray(labels.astype(np.uint8))
    image.putpalette(PALETTE.tobytes())
    return image


def read_mask(image: Image.Image, resolution: int, values: MaskValues, name: str) -> np.ndarray:
    """Labels [H, W] of the central square, from stored numbers or from our palette's colours."""
    image = ImageOps.fit(image, (resolution, resolution), Image.Resampling.NEAREST)
    stored = np.asarray(image)
    if image.mode not in ("L", "I", "I;16"):
        colours = np.asarray(image.convert("RGB"))
        known = [*range(len(Label)), IGNORED]
        matches = (colours[:, :, None] == PALETTE[known]).all(3)
        if matches.any(2).all():  # Colours come first, because an editor may reorder a palette.
            return np.array(known, np.uint8)[matches.argmax(2)]
        if image.mode != "P":
            require((colours == colours[..., :1]).all(), f"mask {name} has colours that are not those of the labels")
            stored = colours[..., 0]
    scheme = SCHEMES[values]
    unknown = stored[(stored >= len(scheme)) & (stored != IGNORED)]
    require(
        not unknown.size,
        f"mask {name} holds {unknown[:1].tolist()}, but {values} masks end at {len(scheme) - 1}; set mask_values",
    )
    return np.array(scheme + [IGNORED] * (256 - len(scheme)), np.uint8)[stored]
