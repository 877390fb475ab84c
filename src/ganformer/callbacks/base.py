"""What the measuring callbacks share."""

from abc import ABC, abstractmethod
from typing import Any, Literal

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from ganformer.lightning_modules.gan import GAN

Stage = Literal["fit", "validate", "test"]


def as_gan(module: LightningModule) -> GAN:
    assert isinstance(module, GAN)
    return module


class Periodic(Callback, ABC):
    """Measures the averaged generator every `every_kimg` and at the end of training, and in `validate` and `test`."""

    every_kimg: float | None

    @abstractmethod
    def measure(self, trainer: Trainer, gan: GAN, stage: Stage) -> None: ...

    @abstractmethod
    def rehearse(self, trainer: Trainer, gan: GAN) -> None:
        """Does enough of the work, before training, to meet a missing file or too little memory."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.every_kimg:
            with torch.no_grad():
                self.rehearse(trainer, as_gan(pl_module))

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        gan = as_gan(pl_module)
        if self.every_kimg and (gan.passed(self.every_kimg) or trainer.should_stop):
            with torch.no_grad():
                self.measure(trainer, gan, "fit")

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.measure(trainer, as_gan(pl_module), "validate")

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.measure(trainer, as_gan(pl_module), "test")
