"""Training a face recogniser with a margin loss."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from ganformer.errors import require, require_positive
from ganformer.latents.seeds import seeded
from ganformer.lightning_modules.predictor import PredictorTraining
from ganformer.losses.supervised import arcface_loss, crowding_loss, identity_loss
from ganformer.networks.predictor import PredictorConfig


class Recogniser(PredictorTraining):
    """An embedder that learns to tell its training identities apart.

    From random weights, ArcFace's loss alone teaches almost nothing for a long time, as each centre is met so seldom.
    So each image must also pick out its partner in the batch, and ArcFace's weight and margin rise over the run.

    Args:
        margin: ArcFace's angle at the end, in radians.
        scale: What cosines are multiplied by to give logits.
        crowding_weight: The weight at the end of a loss that spreads people over more of the embedding's dimensions.
    """

    centres: nn.Parameter

    def __init__(self, margin: float = 0.3, scale: float = 24, crowding_weight: float = 10, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require(0 <= margin <= 1, "margin must be from 0 to 1 radian")
        require_positive(scale=scale)
        require(crowding_weight >= 0, "crowding_weight must not be negative")
        self.margin = margin
        self.scale = scale
        self.crowding_weight = crowding_weight

    def settings(self) -> dict[str, Any]:
        own = {"margin": self.margin, "scale": self.scale, "crowding_weight": self.crowding_weight}
        return super().settings() | own

    def network_config(self, data: Any) -> PredictorConfig:
        return replace(super().network_config(data), dense_head=True, with_mirror=True)

    def setup(self, stage: str) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        require(data.kind == "embedder", f"a recogniser is an embedder; set `data.kind=` to that, not {data.kind}")
        super().setup(stage)
        if stage != "fit":
            return
        with seeded(self.seed):
            self.centres = nn.Parameter(0.01 * torch.randn(data.images.people, self.network.config.embedding_size))

    def loss(self, batch: dict[str, Any]) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):
            images, identities = self._varied(*self._inputs(batch))
        embeddings = self.network(images)
        progress = min(self.kimg / self.total_kimg, 1)
        with torch.autocast(self.device.type, enabled=False):
            by_centres = arcface_loss(embeddings, self.centres, identities, progress * self.margin, self.scale)
            crowding = self.crowding_weight * crowding_loss(embeddings, identities)
            return identity_loss(embeddings, identities) + progress * (by_centres + crowding)
