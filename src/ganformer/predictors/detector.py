"""Faces and their five landmarks, from kornia's YuNet."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.artifacts.unpickle import read_torch_file
from ganformer.data.labelled_sets import LANDMARK_COLUMNS
from ganformer.imaging.pixels import resize
from ganformer.predictors.base import Predictor
from ganformer.predictors.weights import WeightsRecord

ANCHOR_SIZES, ANCHOR_STEPS, VARIANCES = [[10, 16, 24], [32, 48], [64, 96], [128, 192, 256]], [8, 16, 32, 64], [0.1, 0.2]
PORTRAIT_SIZE, PORTRAIT_MARGIN = 128, 32
CONFIDENCE = 0.9  # Flat colour and noise reach 0.85; 98% of faces, in any pose, pass 0.93.

# For each detector's file and batch: the batch, which keeps its id from being used again, and what was found in it.
_FOUND: ContextVar[dict[tuple[Path, int], tuple[Tensor, tuple[Tensor, Tensor]]]] = ContextVar("found")


@contextmanager
def shared_detection() -> Iterator[None]:
    """Predictors that read one batch inside this look for its faces once between them. The batch must not change."""
    token = _FOUND.set({})
    try:
        yield
    finally:
        _FOUND.reset(token)


@lru_cache(maxsize=16)
def _anchors(height: int, width: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    from kornia.models.yunet.processors import PriorBox

    with torch.inference_mode(False):  # They outlive the call, and a later one may need gradients.
        return PriorBox(ANCHOR_SIZES, ANCHOR_STEPS, False, (height, width)).to(device, dtype)()


class YuNet(Predictor):
    """As a predictor, it gives the landmarks of a portrait's one face."""

    record = WeightsRecord("yunet", "kornia/yunet", "yunet_final.pth", "BGR from 0 to 255", "BSD-3-Clause")
    outputs = LANDMARK_COLUMNS

    def __init__(self, weights: str | Path | None = None) -> None:
        from kornia.models.yunet import YuNet as Network

        super().__init__()
        # kornia's FaceDetector insists on downloading, so its parts are used instead.
        self.network = Network("test", pretrained=False)
        self.file = self.record.hub_file(weights)
        with self.record.loading():
            self.network.load_state_dict(read_torch_file(self.file))
        self.eval().requires_grad_(False).to(memory_format=torch.channels_last)

    def candidates(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Scores [B, N] and points [B, N, 7, 2]: two corners of a box, then the landmarks, as shares of the image."""
        from kornia.models.yunet.processors import decode

        pixels = (images.flip(1) + 1) * 127.5
        found = self.network(pixels.contiguous(memory_format=torch.channels_last))
        anchors = _anchors(*images.shape[2:], images.device, images.dtype)
        points = decode(found["loc"].flatten(0, 1), anchors.repeat(len(images), 1), VARIANCES)
        return (found["conf"][..., 1] * found["iou"][..., 0].clamp(0, 1)).sqrt(), points.view(len(images), -1, 7, 2)

    def portrait(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The score [B] and points [B, 7, 2] of the likeliest face. The margin is for a face that fills the image."""
        found = _FOUND.get({})
        key = self.file, id(images)
        if key not in found:
            found[key] = images, self._likeliest(images)
        return found[key][1]

    @torch.no_grad()
    def _likeliest(self, images: Tensor) -> tuple[Tensor, Tensor]:
        scores, points = self.candidates(F.pad(resize(images, PORTRAIT_SIZE), [PORTRAIT_MARGIN] * 4))
        score, best = scores.max(1)
        padded = PORTRAIT_SIZE + 2 * PORTRAIT_MARGIN
        return score, (points[torch.arange(len(images)), best] * padded - PORTRAIT_MARGIN) / PORTRAIT_SIZE

    def forward(self, images: Tensor) -> Tensor:
        return self.portrait(images)[1][:, 2:].flatten(1)
