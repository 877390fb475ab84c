"""Putting an edited face back into its photo."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ganformer.predictors.aligner import Aligner

FADE = 0.2  # The share of the face's side over which it blends into the photo.


@dataclass
class Place:
    """An upright photo, and the `transform` [2, 3] from its face's square, 0 to 1, to its pixels."""

    photo: Image.Image
    transform: Tensor

    @classmethod
    def find(cls, photo: Image.Image, aligner: Aligner | None) -> Self:
        """With no aligner, the central square."""
        if aligner is not None:
            aligned = aligner(photo)
            return cls(aligned.photo, aligned.transform)
        side = min(photo.size)
        return cls(photo, torch.tensor([[side, 0, (photo.width - side) / 2], [0, side, (photo.height - side) / 2]]))

    def pasted(self, face: np.ndarray) -> Image.Image:
        square = torch.cat([self.transform, torch.tensor([[0.0, 0, 1]])])
        # Pillow's warp does not average, so a face that must shrink is shrunk first.
        size = min(len(face), max(round(float(self.transform[:, 0].norm())), 2))
        to_face = (size * square.double().inverse()[:2]).flatten().tolist()

        def warped(picture: Image.Image) -> Image.Image:
            return picture.transform(self.photo.size, Image.Transform.AFFINE, to_face, Image.Resampling.BICUBIC)

        from_edge = np.minimum(np.arange(size), np.arange(size)[::-1]) / size
        ramp = np.sin(np.pi / 2 * (from_edge / FADE).clip(max=1)) ** 2
        opacity = Image.fromarray((255 * np.outer(ramp, ramp)).round().astype(np.uint8))
        picture = Image.fromarray(face).resize((size, size), Image.Resampling.LANCZOS)
        return Image.composite(warped(picture), self.photo, warped(opacity))
