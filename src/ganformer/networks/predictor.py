"""A timm backbone with a head for masks, classes, numbers or embeddings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganformer.data.labelled_sets import Kind
from ganformer.errors import require
from ganformer.imaging.pixels import resize

EMBEDDING_SIZE = 128


@dataclass
class PredictorConfig:
    """What a checkpoint needs to rebuild its predictor.

    Attributes:
        outputs: The names of the labels, classes or numbers.
        resolution: Images are resized to this.
        widths: For a ResNet trained from scratch, the channels of its four stages.
        embedding_size: For an embedder, the length of its vectors.
        dense_head: Whether the backbone ends at a stride of 16, in a `DenseHead`.
        with_mirror: Whether, except in training, an embedder averages a face with its mirror image.
    """

    kind: Kind
    outputs: list[str]
    resolution: int
    backbone: str
    widths: list[int] | None = None
    embedding_size: int = EMBEDDING_SIZE
    dense_head: bool = False
    with_mirror: bool = False


def _conv(in_channels: int, out_channels: int, kernel: int) -> nn.Sequential:
    conv = nn.Conv2d(in_channels, out_channels, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


class MaskHead(nn.Module):
    """Adds the backbone's maps from coarse to fine, and last the image itself, for sharp edges."""

    def __init__(self, channels: list[int], labels: int) -> None:
        super().__init__()
        width = min(channels[-1] // 3, 64)
        self.laterals = nn.ModuleList(nn.Conv2d(count, width, 1) for count in reversed(channels))
        self.merges = nn.ModuleList(_conv(width, width, 3) for _ in channels)
        self.narrow = nn.Conv2d(width, 16, 1)
        self.detail = nn.Conv2d(3, 16, 3, padding=1)
        self.output = nn.Sequential(nn.ReLU(), _conv(16, 16, 3), nn.Conv2d(16, labels, 1))

    def forward(self, maps: list[Tensor], images: Tensor) -> Tensor:
        x = None
        for level, lateral, merge in zip(reversed(maps), self.laterals, self.merges, strict=True):
            x = merge(
                lateral(level) if x is None else lateral(level) + F.interpolate(x, level.shape[2:], mode="bilinear")
            )
        return self.output(F.interpolate(self.narrow(x), images.shape[2:], mode="bilinear") + self.detail(images))


class VectorHead(nn.Module):
    """Pools to 2 x 2, not to a point: on a face, where a feature lies is half of what it means."""

    def __init__(self, channels: list[int], size: int) -> None:
        super().__init__()
        self.output = nn.Linear(4 * channels[-1], size)

    def forward(self, maps: list[Tensor], images: Tensor) -> Tensor:
        return self.output(F.adaptive_avg_pool2d(maps[-1], 2).flatten(1))


class DenseHead(nn.Module):
    """For aligned faces: reads a map of 4 x 4, and standardises what it gives, as ArcFace's networks do."""

    def __init__(self, channels: list[int], size: int) -> None:
        super().__init__()
        self.output = nn.Sequential(nn.Linear(16 * channels[-1], size), nn.BatchNorm1d(size, affine=False))

    def forward(self, maps: list[Tensor], images: Tensor) -> Tensor:
        return self.output(F.adaptive_avg_pool2d(maps[-1], 4).flatten(1))


class PredictorNetwork(nn.Module):
    """From images in [-1, 1] to mask logits, class logits, numbers in their own units, or unit embeddings."""

    pixel_scale: Tensor
    pixel_shift: Tensor
    target_mean: Tensor
    target_deviation: Tensor

    def __init__(self, config: PredictorConfig, pretrained: bool = False, weights: Path | None = None) -> None:
        import timm

        super().__init__()
        # timm would take a name with a prefix as a place to load from.
        require(
            ":" not in config.backbone and timm.is_model(config.backbone), f"{config.backbone!r} is not a timm model"
        )
        self.config = config
        options: dict[str, Any] = {"pretrained_cfg_overlay": weights and {"file": str(weights)}}
        if config.widths:
            options |= {"channels": tuple(config.widths), "stem_width": config.widths[0] // 2}
        if config.backbone.startswith(("vit_", "deit", "eva")):
            options["img_size"] = config.resolution
        if config.dense_head:
            options["out_indices"] = [-2]
        backbone: Any = timm.create_model(config.backbone, pretrained, features_only=True, **options)
        self.backbone = backbone
        channels = backbone.feature_info.channels()
        size = len(config.outputs) or config.embedding_size
        vector_head = DenseHead if config.dense_head else VectorHead
        self.head = MaskHead(channels, size) if config.kind == "parser" else vector_head(channels, size)
        mean, deviation = (torch.tensor(backbone.pretrained_cfg[name]).view(3, 1, 1) for name in ("mean", "std"))
        self.register_buffer("pixel_scale", 0.5 / deviation)
        self.register_buffer("pixel_shift", (0.5 - mean) / deviation)
        self.register_buffer("target_mean", torch.zeros(size))
        self.register_buffer("target_deviation", torch.ones(size))
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        if self.config.with_mirror and not self.training:
            return F.normalize(self._read(images) + self._read(images.flip(3)))
        return self._read(images)

    def _read(self, images: Tensor) -> Tensor:
        x = resize(images, self.config.resolution) * self.pixel_scale + self.pixel_shift
        x = x.contiguous(memory_format=torch.channels_last)
        result = self.head(self.backbone(x), x).float()
        if self.config.kind == "parser":
            return resize(result, images.shape[-1])
        return (
            F.normalize(result) if self.config.kind == "embedder" else result * self.target_deviation + self.target_mean
        )
