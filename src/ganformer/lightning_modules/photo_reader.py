"""What frozen networks read from a photo, for its code."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganformer.errors import require
from ganformer.latents.codes import Encoder, Source, fit_encoder
from ganformer.latents.layout import IDENTITY
from ganformer.losses.anchored import Anchors
from ganformer.networks.config import GeneratorConfig
from ganformer.predictors.backbones import Backbones
from ganformer.predictors.base import has_gradients
from ganformer.predictors.extractors import load_extractor
from ganformer.predictors.panel import Panel

OPTION = "model.anchors.predictors"
THUMBNAIL, POOLED = 16, 4
VALUE_SIGNAL = 0.97  # Values, such as a pose, are few and should be followed closely.


class PhotoReader:
    """Values come first, then identity, then appearance: each is kept out of the later ones' codes."""

    def __init__(self, options: Anchors, generator: GeneratorConfig) -> None:
        self.options = options
        self.generator = generator
        self.backbones = Backbones(options.backbones, generator.resolution)
        self.panel = Panel(dict(options.predictors), OPTION)
        self.parts = sorted(options.predictors, key=lambda part: (part == IDENTITY, generator.parts[part], part))
        predictors = {member.part: member.predictor for member in self.panel.members}
        self.recogniser = predictors.get(IDENTITY)
        self.networks = nn.ModuleList([self.backbones, *predictors.values()])
        require(options.matched != "inception", "anchors.matched needs gradients, which `inception` does not give")
        self.matched = load_extractor(options.matched) if options.matched else None

    def check_gradients(self) -> None:
        require(
            self.recogniser is None or has_gradients(self.recogniser),
            f"the recogniser in `{OPTION}=` has no gradients: it can judge, but not steer",
        )

    def blocks(self, images: Tensor) -> list[Tensor]:
        """One block [B, F] for each of `parts`, and then those of the appearance."""
        readings = self.panel(images)
        maps = [F.adaptive_avg_pool2d(images, THUMBNAIL)]
        maps += [F.adaptive_avg_pool2d(level, POOLED) for level in self.backbones(images, only_leading=True)]
        return [readings[part] for part in self.parts] + [level.flatten(1) for level in maps]

    def __call__(self, images: Tensor) -> Tensor:
        return torch.cat(self.blocks(images), dim=1)

    def fit(self, blocks: list[Tensor], labels: Tensor | None) -> Encoder:
        coordinates = torch.arange(self.generator.latent_dim, device=blocks[0].device)
        free = torch.ones_like(coordinates, dtype=torch.bool)
        sources = []
        for part, block in zip(self.parts, blocks, strict=False):
            own = self.generator.layout.slices[part]
            free[own] = False
            signal = self.options.identity_signal if part == IDENTITY else VALUE_SIGNAL
            sources.append(Source([block], coordinates[own], signal, is_identity=part == IDENTITY))
        appearance = blocks[len(self.parts) :]
        sources.append(Source(appearance, coordinates[free], self.options.appearance_signal, by_variance=True))
        return fit_encoder(sources, len(coordinates), labels, len(self.generator.classes))
