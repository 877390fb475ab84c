"""GAN-Control's second phase: label generated faces, and learn the way from their values back to W."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor

from ganformer.errors import require, require_positive
from ganformer.inference.calibration import mapped_sample
from ganformer.inference.control_files import build_controls
from ganformer.inference.sampling import judge_latents
from ganformer.latents.layout import IDENTITY
from ganformer.networks.generator import Generator
from ganformer.predictors.panel import Panel

BATCH, RATE = 256, 0.003
Examples = list[Tensor]  # W, values and identity embeddings.


@dataclass
class EncoderTraining:
    """How the encoders are trained.

    Args:
        samples: Generated faces to label.
        steps: Steps of Adam.
        seed: Decides the initial weights and the order of the faces.
    """

    samples: int = 10_000
    steps: int = 2000
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive(steps=self.steps)
        require(self.samples >= 16, "the encoders need at least 16 samples")


class ControlEncoders(LightningModule):
    """Labels its examples when it is made. An undivided generator gets the joint encoder of the NoDis ablation."""

    def __init__(self, generator: Generator, panel: Panel, options: EncoderTraining) -> None:
        super().__init__()
        require(panel.columns, "none of this model's parts has values to set; examples, such as identity=@7, need none")
        joint = not generator.config.parts
        require(not joint or IDENTITY in panel.labels, "the joint encoder needs an identity predictor")
        w = mapped_sample(generator, options.samples)
        values, *identities = judge_latents(generator, w, [panel.values, *[panel.identities] * joint])
        self.examples, self.options = [w, values, identities[0] if joint else values[:, :0]], options
        self.controls = build_controls(generator, panel.columns, self.examples[2].shape[1], options.seed)
        for part, span in self.controls.spans.items():
            require(values[:, span].isfinite().all(1).sum() >= 2, f"{part} cannot be read in the generated faces")
        self.controls.set_scales(w, values)

    def train_dataloader(self) -> Iterator[Examples]:
        stream = torch.Generator().manual_seed(self.options.seed)
        for _ in range(self.options.steps):
            rows = torch.randint(self.options.samples, (BATCH,), generator=stream)
            yield [tensor[rows] for tensor in self.examples]

    def training_step(self, batch: Examples) -> Tensor:
        return self.controls.loss(*batch)

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        optimizer = torch.optim.Adam(self.controls.parameters(), RATE, fused=True)
        decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, self.options.steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": decay, "interval": "step"}}

    def fit_in_place(self) -> None:
        """The same training for a callback, where a second Trainer would take over the first one's signals."""
        parts = self.configure_optimizers()
        optimizer, decay = parts["optimizer"], parts["lr_scheduler"]["scheduler"]  # type: ignore[index]
        with torch.enable_grad():
            for batch in self.train_dataloader():
                optimizer.zero_grad()
                self.training_step(batch).backward()
                optimizer.step()
                decay.step()
        self.controls.requires_grad_(False)
