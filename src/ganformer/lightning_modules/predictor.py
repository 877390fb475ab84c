"""Training a predictor."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.artifacts.tensor_files import load_weights, with_prefix
from ganformer.errors import require, require_positive
from ganformer.imaging.jitter import Jitter, Move, degraded, tinted
from ganformer.imaging.pixels import from_uint8
from ganformer.latents.seeds import seeded
from ganformer.lightning_modules.scheduled import ScheduledModule
from ganformer.losses.supervised import identity_loss, mask_loss
from ganformer.networks.predictor import PredictorConfig, PredictorNetwork
from ganformer.predictors.weights import timm_record

WARM_UP = 0.05


class PredictorTraining(ScheduledModule):
    """A parser, classifier, regressor or embedder; the data decides which.

    Args:
        backbone: A timm model.
        pretrained: Start from its published weights.
        weights: A folder with those weights, instead of a download.
        widths: For a ResNet trained from scratch, the channels of its four stages.
        lr: AdamW's peak learning rate; it warms up, and then falls along a cosine.
        vary: Flip, move, zoom and tint the training images. A regressor's are not varied so, as its labels may
            describe just that. All kinds are trained with blur and noise, since they will judge generated images.
        max_zoom: The largest zoom of that variation.
        movement: A factor on its turns and shifts, and on how far it zooms out. Aligned faces need little.
        mirrored: For a regressor: the columns that change sign in a mirror, such as yaw. If this is given, its images
            are flipped at random, and shifted a little.
        kimg: Training stops after this many thousand images.
        seed: Decides the initial weights and the variation.
    """

    network: PredictorNetwork

    def __init__(
        self,
        backbone: str = "resnet18.a1_in1k",
        pretrained: bool = True,
        weights: str | None = None,
        widths: list[int] | None = None,
        lr: float = 0.002,
        vary: bool = True,
        max_zoom: float = 1.2,
        kimg: float = 20,
        seed: int = 0,
        movement: float = 1.0,
        mirrored: list[str] | None = None,
    ) -> None:
        super().__init__(kimg, seed)
        require_positive(lr=lr, max_zoom=max_zoom)
        require(not (widths and pretrained), "widths changes the backbone, so it needs pretrained to be false")
        self.backbone = backbone.removeprefix("timm/")
        self.pretrained = pretrained
        self.weights = weights
        self.widths = widths
        self.lr = lr
        self.vary = vary
        self.max_zoom = max_zoom
        require(0 <= movement <= 2, "movement must be from 0 to 2")
        self.movement = movement
        self.mirrored = mirrored

    def settings(self) -> dict[str, Any]:
        names = ("backbone", "pretrained", "weights", "widths", "lr", "vary", "max_zoom", "movement", "mirrored")
        return {name: getattr(self, name) for name in names}

    def network_config(self, data: Any) -> PredictorConfig:
        return PredictorConfig(data.kind, data.images.outputs, data.resolution, self.backbone, self.widths)

    def setup(self, stage: str) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        config = self.network_config(data)
        unknown = sorted({*(self.mirrored or ())} - {*config.outputs})
        require(not unknown, f"mirrored names {', '.join(unknown)}, but the columns are {', '.join(config.outputs)}")
        require(self.mirrored is None or config.kind == "regressor", "mirrored is for a regressor")
        if hasattr(self, "network"):
            known = self.network.config
            require(
                (known.kind, known.outputs) == (config.kind, config.outputs),
                f"the checkpoint predicts {known.outputs}, not {config.outputs}",
            )
            return
        record = timm_record(self.backbone)
        with seeded(self.seed), record.loading():
            self.network = PredictorNetwork(config, self.pretrained, record.local_file(self.weights))
        if config.kind == "regressor":
            numbers = torch.from_numpy(data.images.numbers())
            self.network.target_mean.copy_(numbers.mean(0))
            self.network.target_deviation.copy_(numbers.std(0, correction=0).clamp_min(1e-6))

    def on_train_start(self) -> None:
        super().on_train_start()
        signs = [-1.0 if name in (self.mirrored or ()) else 1.0 for name in self.network.config.outputs]
        self._mirror_signs = torch.tensor(signs, device=self.device)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), self.lr, weight_decay=0.02)

    def training_step(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        self.begin_step(len(batch["images"]))
        progress = (self.images_seen + self.batch_size / 2) / (self.total_kimg * 1000)
        rate = self.lr * min(progress / WARM_UP, 1) * (1 + math.cos(math.pi * min(progress, 1))) / 2
        self.trainer.optimizers[0].param_groups[0]["lr"] = rate
        loss = self.loss(batch)
        self.end_step()
        self.log_step({"loss": loss})
        return {"loss": loss}

    def loss(self, batch: dict[str, Any]) -> Tensor:
        kind = self.network.config.kind
        with torch.autocast(self.device.type, enabled=False):
            images, targets = self._varied(*self._inputs(batch))
        outputs = self.network(images)
        if kind == "regressor":
            return ((outputs - targets).abs() / self.network.target_deviation).mean()
        if kind == "parser":
            return mask_loss(outputs, targets)
        return F.cross_entropy(outputs, targets) if kind == "classifier" else identity_loss(outputs, targets)

    def _inputs(self, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        images, targets = batch["images"], batch["targets"]
        if "partners" in batch:
            images = torch.cat([images, batch["partners"]])
            targets = targets.repeat(2)
        return from_uint8(images), targets

    def _varied(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        kind = self.network.config.kind
        if self.vary and kind != "regressor":
            move = Move(images, self.movement, self.max_zoom)
            images = move(images)
            if kind == "parser":
                targets = move(targets[:, None].float(), "nearest")[:, 0].long()
            images = tinted(images)
        if self.mirrored is not None:
            flipped = torch.rand(len(images), 1, device=images.device) < 0.5
            images = Jitter(images).shifted(torch.where(flipped[..., None, None], images.flip(3), images))
            targets = torch.where(flipped, self._mirror_signs * targets, targets)
        return degraded(images), targets

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["predictor"] = asdict(self.network.config)

    def load_for_evaluation(self, checkpoint: dict[str, Any], source: str | Path) -> None:
        self.network = PredictorNetwork(PredictorConfig(**checkpoint["predictor"]))
        load_weights(self.network, with_prefix(checkpoint["state_dict"], "network"), source)
