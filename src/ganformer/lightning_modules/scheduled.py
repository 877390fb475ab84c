"""Training that is counted in images, so that its schedules hold at any batch size."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from pytorch_lightning import LightningModule
from pytorch_lightning.loggers import WandbLogger
from torch import Tensor

from ganformer.artifacts.versions import stamp
from ganformer.errors import require, require_positive
from ganformer.latents.seeds import derive_seed, seed_device
from ganformer.sampling.devices import require_supported


class ScheduledModule(LightningModule, ABC):
    logs_each_step = True  # `Monitor` turns it off, and logs averages instead.

    def __init__(self, kimg: float, seed: int) -> None:
        super().__init__()
        require_positive(kimg=kimg)
        require(seed >= 0, f"seed must not be negative, not {seed}")
        self.total_kimg = kimg
        self.seed = seed
        self.step = self.images_seen = self.batch_size = 0

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The constructor's other arguments, as plain values."""

    @abstractmethod
    def load_for_evaluation(self, checkpoint: dict[str, Any], source: str | Path) -> None:
        """Takes the weights that `validate` scores."""

    @property
    def kimg(self) -> float:
        return self.images_seen / 1000

    @property
    def finished(self) -> bool:
        return self.kimg >= self.total_kimg

    def passed(self, every_kimg: float) -> bool:
        """Whether the last step crossed a multiple of `every_kimg`, or ended the training."""
        every = max(round(every_kimg * 1000), 1)
        return self.finished or self.images_seen // every > (self.images_seen - self.batch_size) // every

    def on_fit_start(self) -> None:
        require_supported(self.device)
        self.batch_size = getattr(self.trainer.datamodule, "batch_size", 0)  # type: ignore[attr-defined]
        for logger in self.loggers:
            if isinstance(logger, WandbLogger):  # W&B's own step would drop the rows that a resume logs again.
                logger.experiment.define_metric("*", step_metric="kimg")

    def on_train_start(self) -> None:
        """A finished run is resumed only for evaluations that were cut short."""
        self.trainer.should_stop |= self.finished

    def begin_step(self, images_here: int) -> None:
        """Random numbers follow from the seed, rank and step, so ranks differ and a resume needs no stored state."""
        self.batch_size = images_here * self.trainer.world_size
        seed_device(derive_seed(self.seed, self.global_rank, self.step), self.device)

    def end_step(self) -> None:
        self.step += 1
        self.images_seen += self.batch_size
        self.trainer.should_stop |= self.finished

    def log_step(self, report: dict[str, Tensor]) -> None:
        if self.logs_each_step:
            self.log_dict({"kimg": self.kimg, **report}, batch_size=1)

    def validation_step(self, batch: Any) -> None:
        """Callbacks do the measuring, when the loop ends, with the code that they also run in training."""

    test_step = validation_step

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["settings"] = {"model": self.settings(), "kimg": self.total_kimg, "seed": self.seed}
        if data := getattr(self.trainer.datamodule, "path", None):  # type: ignore[attr-defined]
            checkpoint["settings"]["data"] = {"path": str(data)}
        checkpoint.update(stamp("checkpoint"), progress={"step": self.step, "images_seen": self.images_seen})

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        progress = checkpoint.get("progress", {"step": 0, "images_seen": 0})
        self.step = progress["step"]
        self.images_seen = progress["images_seen"]
