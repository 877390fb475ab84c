"""A predictor of one framing, for faces in another."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.imaging.alignment import TEMPLATES, crop, crop_transform
from ganformer.predictors.base import Predictor


class Reframed(Predictor):
    """Faces on the template `given` all lie alike, so one fixed crop brings them to `wanted`, with no detector."""

    inward: Tensor
    outward: Tensor

    def __init__(self, whole: Predictor, given: str, wanted: str) -> None:
        super().__init__()
        self.whole = whole
        self.record = replace(whole.record, name=f"{whole.record.name}@{given}")
        self.outputs = whole.outputs
        self.framing = wanted
        self.framed_size = whole.framed_size
        inward = crop_transform(TEMPLATES[given][None], TEMPLATES[wanted])
        square = torch.cat([inward[0], torch.tensor([[0.0, 0.0, 1.0]])])
        self.register_buffer("inward", inward, persistent=False)
        self.register_buffer("outward", square.inverse()[None, :2], persistent=False)

    def read_framed(self, faces: Tensor) -> Tensor:
        return self.whole(faces)

    def forward(self, images: Tensor) -> Tensor:
        """A parser's result gains a last label, to be ignored, for what lies outside the crop."""
        count = len(images)
        result = self.whole(crop(images, self.inward.expand(count, -1, -1), self.framed_size))
        if result.ndim == 2:
            return result
        inside = crop(result, self.outward.expand(count, -1, -1), images.shape[-1], padding="zeros")
        return torch.cat([inside, F.relu(1 - inside.sum(1, keepdim=True))], dim=1)
