"""Judges made of ImageNet features, for domains that have no recogniser, and for artistic style."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.predictors.base import Predictor
from ganformer.predictors.extractors import TimmExtractor
from ganformer.predictors.perceptual import VGG16, Lpips
from ganformer.predictors.weights import timm_record

STYLE_STAGES = 4


class TimmFeatures(Predictor):
    """A timm model's last features as an embedding. The paper tells dogs apart with ResNet-18's."""

    def __init__(self, model: str | None = None) -> None:
        super().__init__()
        self.extractor = TimmExtractor(model or "resnet18.a1_in1k")
        self.record = timm_record(self.extractor.name)

    def forward(self, images: Tensor) -> Tensor:
        return F.normalize(self.extractor((images + 1) * 127.5)[:, : self.extractor.feature_count])


class Style(Predictor):
    """The Gram matrices of VGG16's relu1_2, 2_2, 3_3 and 4_3 (Johnson et al. 2016), flattened."""

    record = VGG16

    def __init__(self, weights: str | Path | None = None) -> None:
        super().__init__()
        self.vgg = Lpips(weights)
        del self.vgg.stages[STYLE_STAGES:]

    def forward(self, images: Tensor) -> Tensor:
        levels = (level.flatten(1, 2) for level in self.vgg.activations(images))
        return torch.cat([(level.mT @ level / level[0].numel()).flatten(1) for level in levels], dim=1)
