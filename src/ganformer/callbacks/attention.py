"""The attention analysis, through training."""

import torch
from pytorch_lightning import LightningModule, Trainer

from ganformer.callbacks.base import Periodic, Stage
from ganformer.callbacks.logs import log_image, log_table
from ganformer.errors import require_positive
from ganformer.lightning_modules.gan import GAN
from ganformer.metrics.attention import AttentionStatistics
from ganformer.predictors.roles import optional_predictor
from ganformer.sampling.ranks import ALL_RANKS
from ganformer.segmentation.attention import count_attention, describe_attention


class AttentionMaps(Periodic[GAN]):
    """What `ganformer attention` shows. A StyleGAN2 has no attention, and is passed over.

    Args:
        every_kimg: Time between analyses; null turns them off.
        parser: A parser, for correlations with parts of the face; by default toy for toy faces, faces for photos that
            `prepare` aligned, and otherwise none.
        samples: Faces behind the statistics.
    """

    group = "attention"

    def __init__(self, every_kimg: float | None = 500, parser: str | None = None, samples: int = 500) -> None:
        require_positive(samples=samples)
        self.every_kimg = every_kimg
        self.parser_name = parser
        self.samples = samples

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        name = self.parser_name or self.usual_predictor(trainer)
        self.parser = optional_predictor("parser", name) if self.every_kimg else None

    def rehearse(self, trainer: Trainer, gan: GAN) -> None:
        if gan.generator.config.components:
            self._count(trainer, gan, min(gan.sampling_batch * trainer.world_size, self.samples))

    def measure(self, trainer: Trainer, gan: GAN, stage: Stage) -> dict[str, float] | None:
        if not (gan.generator.config.components and self.every_kimg):
            return None
        statistics = self._count(trainer, gan, self.samples)
        if not trainer.is_global_zero:
            return None
        analysis = describe_attention(gan.generator_ema, statistics, range(4))
        for name, picture in analysis.pictures.items():
            log_image(trainer, gan.kimg, f"attention/{name}", picture)
        for name, table in analysis.tables.items():
            log_table(trainer, gan.kimg, f"attention/{name}", *table)
        return analysis.summary

    def _count(self, trainer: Trainer, gan: GAN, samples: int) -> AttentionStatistics:
        parser = None if self.parser is None else self.parser.to(gan.device)
        with torch.autocast(gan.device.type, enabled=False):
            return count_attention(gan.generator_ema, parser, range(samples), gan.sampling_batch, ALL_RANKS)
