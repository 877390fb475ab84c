"""What the measuring callbacks share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, Literal, TypeVar, cast

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from ganformer.artifacts.checkpoints import UNMEASURED
from ganformer.callbacks.run_logger import run_logger
from ganformer.lightning_modules.scheduled import ScheduledModule
from ganformer.progress import report

Stage = Literal["fit", "validate", "test"]
Module = TypeVar("Module", bound=ScheduledModule)


def scheduled(module: LightningModule) -> ScheduledModule:
    assert isinstance(module, ScheduledModule)
    return module


class Periodic(Callback, ABC, Generic[Module]):
    """Measures every `every_kimg` and at the end of training, and in `validate` and `test`.

    Attributes:
        scores: The numbers of the last measurement, on rank 0.
    """

    every_kimg: float | None
    scores: Mapping[str, float] = {}

    @abstractmethod
    def measure(self, trainer: Trainer, module: Module, /, stage: Stage) -> None: ...

    @abstractmethod
    def rehearse(self, trainer: Trainer, module: Module, /) -> None:
        """Does enough of the work, before training, to meet a missing file or too little memory."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self.every_kimg:
            return
        module, cut_short = cast(Module, pl_module), (run_logger(trainer).folder / UNMEASURED).exists()
        with torch.no_grad():
            if trainer.strategy.broadcast(cut_short) and module.step and module.passed(self.every_kimg):
                self.measure(trainer, module, "fit")
            else:
                self.rehearse(trainer, module)

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        if self.every_kimg and (scheduled(pl_module).passed(self.every_kimg) or trainer.should_stop):
            with torch.no_grad():
                self.measure(trainer, cast(Module, pl_module), "fit")

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.measure(trainer, cast(Module, pl_module), "validate")

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.measure(trainer, cast(Module, pl_module), "test")

    def usual_predictor(self, trainer: Trainer) -> str:
        """Toy faces have predictors that need no download; for other faces, the user chooses."""
        return "toy" if getattr(trainer.datamodule, "path", None) == "toy" else "none"  # type: ignore[attr-defined]

    def publish(self, trainer: Trainer, group: str, scores: Mapping[str, float]) -> None:
        self.scores, kimg = scores, scheduled(trainer.lightning_module).kimg
        if scores and trainer.is_global_zero:
            run_logger(trainer).log_scalars(kimg, {f"{group}/{name}": value for name, value in scores.items()})
            report(f"{kimg:g} kimg: " + ", ".join(f"{name} {value:.4g}" for name, value in scores.items()))
