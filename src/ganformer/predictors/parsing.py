"""The published face parser, and what can be read off any parser's masks."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.errors import require
from ganformer.imaging.labelled_sets import HAIR_COLUMNS
from ganformer.imaging.parse_labels import LABEL_NAMES, SCHEMES, Label
from ganformer.imaging.pixels import resize
from ganformer.predictors.base import Predictor
from ganformer.predictors.weights import WeightsRecord, extra_module


class SegFormer(Predictor):
    record = WeightsRecord(
        "segformer",
        "jonathandinu/face-parsing",
        "model.safetensors",
        "RGB with ImageNet's mean and deviation, at 512 px",
        "trained on CelebAMask-HQ; non-commercial",
    )
    outputs = (*LABEL_NAMES, "ignored")
    merge: Tensor

    def __init__(self, weights: str | Path | None = None) -> None:
        super().__init__()
        network = extra_module("transformers", "segformer").SegformerForSemanticSegmentation
        with self.record.loading():
            self.network = network.from_pretrained(
                self.record.local_folder(weights) or self.record.source, use_safetensors=True
            )
        ours = torch.tensor(SCHEMES["celebamask"]).clamp_max(len(LABEL_NAMES))
        require(self.network.config.num_labels == len(ours), "this SegFormer does not have CelebAMask-HQ's 19 labels")
        self.register_buffer("merge", F.one_hot(ours).float())

    def forward(self, images: Tensor) -> Tensor:
        mean, deviation = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        logits = self.network(((resize(images, 512) + 1) / 2 - mean) / deviation).logits
        return resize(torch.einsum("bchw,cl->blhw", logits.softmax(1), self.merge), images.shape[-1])


class MaskReading(Predictor):
    def __init__(self, parser: Predictor) -> None:
        super().__init__()
        self.parser, self.record = parser, parser.record

    def weights(self, images: Tensor, label: Label) -> Tensor:
        """[B, 1, H, W], summing to 1; NaN where the label covers under 1% of the image."""
        with torch.no_grad():
            mask = self.parser(images)[:, label, None]
        share = mask.mean((2, 3), keepdim=True)
        return mask / (share.where(share >= 0.01, torch.nan) * mask[0].numel())


class HairColour(MaskReading):
    """The mean RGB of the hair, from 0 to 1; NaN for a bald head."""

    outputs = HAIR_COLUMNS

    def forward(self, images: Tensor) -> Tensor:
        return (self.weights(images, Label.HAIR) * (images + 1) / 2).sum((2, 3))


class Shading(MaskReading):
    """The skin's mean grey, and how it rises from left to right: the relative change per standard deviation of x."""

    outputs = ("light", "brightness")

    def forward(self, images: Tensor) -> Tensor:
        weights, grey = self.weights(images, Label.SKIN), (images.mean(1, keepdim=True) + 1) / 2

        def mean(values: Tensor) -> Tensor:
            return (weights * values).sum((2, 3), keepdim=True)

        x = torch.linspace(-1, 1, images.shape[-1]).to(images)
        x = x - mean(x)
        return torch.cat([mean(x * grey) / (mean(x**2).sqrt() * mean(grey)), mean(grey)], dim=1).flatten(1)
