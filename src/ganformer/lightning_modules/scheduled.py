"""Training that is counted in images, because Lightning's own step counts every optimiser's steps."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from pytorch_lightning import LightningModule

from ganformer.artifacts.versions import stamp
from ganformer.errors import require, require_positive
from ganformer.latents.seeds import derive_seed, seed_device


class ScheduledModule(LightningModule, ABC):
    def __init__(self, kimg: float, seed: int) -> None:
        super().__init__()
        require_positive(kimg=kimg)
        require(seed >= 0, f"seed must not be negative, not {seed}")
        self.total_kimg, self.seed = kimg, seed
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
        require(self.trainer.max_steps == -1, "training is counted in images: set kimg, not max_steps")
        self.batch_size = self.trainer.datamodule.batch_size  # type: ignore[attr-defined]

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

    def validation_step(self, batch: Any) -> None:
        """Callbacks do the measuring, when the loop ends, with the code that they also run in training."""

    test_step = validation_step

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["settings"] = {"model": self.settings(), "kimg": self.total_kimg, "seed": self.seed}
        checkpoint.update(stamp("checkpoint"), progress={"step": self.step, "images_seen": self.images_seen})

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        progress = checkpoint.get("progress", {"step": 0, "images_seen": 0})
        self.step, self.images_seen = progress["step"], progress["images_seen"]
