"""Networks whose features stand for an image when two sets of images are compared."""

import io
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganformer.artifacts.unpickle import read_torch_file
from ganformer.predictors.timm_models import create_timm, split_name
from ganformer.predictors.weights import WeightsRecord

INCEPTION = WeightsRecord(
    "inception",
    "https://github.com/toshas/torch-fidelity/releases/tag/v0.2.0",
    "weights-inception-2015-12-05-6726825d.pth",
    "8-bit RGB, TensorFlow's bilinear resize to 299 px without antialiasing",
    "Apache-2.0",
)
SUMMARY_DEPTHS = (4 / 12, 7 / 12, 10 / 12, 1)


class Extractor(nn.Module, ABC):
    name: str
    feature_count: int
    class_count: int = 0

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor:
        """From uint8 [B, 3, H, W] to features, followed by class logits: [B, feature_count + class_count]."""

    def summaries(self, images: Tensor) -> Tensor:
        """For a loss: one or more views of the features of images in [-1, 1], as [B, groups, feature_count]."""
        return self((images + 1) * 127.5)[:, None, : self.feature_count]


class Inception(Extractor):
    """The 2015 Inception network of the published FID protocol."""

    name, feature_count, class_count = INCEPTION.name, 2048, 1008

    def __init__(self, weights: str | Path | None = None) -> None:
        from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3, FeatureExtractorInceptionV3

        super().__init__()
        path = INCEPTION.local_file(weights) or Path(torch.hub.get_dir(), "checkpoints", INCEPTION.filename)
        with INCEPTION.loading():
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                torch.hub.download_url_to_file(URL_INCEPTION_V3, str(path), hash_prefix=path.stem.split("-")[-1])
            state = read_torch_file(path)
            # torch-fidelity unpickles its file without limits, so it gets one that we wrote from the bare tensors.
            checked = io.BytesIO()
            torch.save(dict(state), checked)
            checked.seek(0)
            self.network = FeatureExtractorInceptionV3("inception-v3-compat", ["2048", "logits_unbiased"], checked)

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat(self.network(images.contiguous()), dim=1)


class TimmExtractor(Extractor):
    """The pooled features of a timm model, on the whole image at the model's own size or, as MODEL@SIZE, another."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, weights: str | Path | None = None) -> None:
        import timm

        super().__init__()
        self.name = name.removeprefix("timm/")
        model, size = split_name(name)
        self.network: Any = create_timm(model, size, weights)
        self.network.to(memory_format=torch.channels_last)
        config = timm.data.resolve_model_data_config(self.network)
        self.size = (size, size) if size else config["input_size"][1:]
        self.feature_count = cast(int, self.network.head_hidden_size)
        self.class_count = cast(int, self.network.num_classes)
        self.register_buffer("mean", torch.tensor(config["mean"]).view(3, 1, 1) * 255)
        self.register_buffer("deviation", torch.tensor(config["std"]).view(3, 1, 1) * 255)

    def _inputs(self, images: Tensor) -> Tensor:
        resized = F.interpolate(images.float(), self.size, mode="bicubic", antialias=images.shape[-1] > self.size[-1])
        return ((resized.clamp(0, 255) - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last)

    def summaries(self, images: Tensor) -> Tensor:
        """Of a transformer: the mean patch at four depths, and the class token at the last two."""
        from timm.models import VisionTransformer

        if not (isinstance(self.network, VisionTransformer) and self.network.has_class_token):
            return super().summaries(images)
        depth = len(self.network.blocks)
        blocks = [round(share * depth) - 1 for share in SUMMARY_DEPTHS]
        levels: Any = self.network.forward_intermediates(
            self._inputs((images + 1) * 127.5), blocks, return_prefix_tokens=True, norm=True, intermediates_only=True
        )
        patches = [level.mean((2, 3)) for level, _ in levels]
        return torch.stack([*patches, *(tokens[:, 0] for _, tokens in levels[-2:])], dim=1)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.network.forward_features(self._inputs(images))
        features = self.network.forward_head(maps, pre_logits=True)
        return torch.cat([features, self.network.forward_head(maps)], dim=1) if self.class_count else features


class Pixels(Extractor):
    """The image at 8 x 8. It sees only colour and layout, but needs no download."""

    name, feature_count = "pixels", 3 * 8 * 8

    def forward(self, images: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(images.float() / 127.5 - 1, 8).flatten(1)


def load_extractor(name: str, weights: str | Path | None = None) -> Extractor:
    extractor = (
        Pixels() if name == "pixels" else Inception(weights) if name == "inception" else TimmExtractor(name, weights)
    )
    return extractor.eval().requires_grad_(False)
