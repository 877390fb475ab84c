"""What the measuring callbacks share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any, Literal, cast

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.trainer.states import TrainerFn

from ganformer.artifacts.checkpoints import UNMEASURED
from ganformer.callbacks.logs import log_scalars
from ganformer.callbacks.run_folder import state_folder
from ganformer.datamodules.images import ImageData
from ganformer.lightning_modules.scheduled import ScheduledModule
from ganformer.predictors.roles import usual_predictor
from ganformer.progress import report, watch_progress
from ganformer.sampling.rendering import judged_together

SHOWN_SCORES = 12
Stage = Literal["fit", "validate", "test"]


def scheduled(module: LightningModule) -> ScheduledModule:
    assert isinstance(module, ScheduledModule)
    return module


class Periodic[Module: ScheduledModule](Callback, ABC):
    """Measures every `every_kimg` and at the end of training, and in `validate` and `test`.

    If a stock callback monitors one of its scores, it also measures whenever that callback looks.

    Attributes:
        group: Its scores are logged as GROUP/NAME.
        scores: The numbers of the last measurement.
    """

    group: str
    every_kimg: float | None
    scores: Mapping[str, float] = {}
    _measured_step: int | None = None

    @abstractmethod
    def measure(self, trainer: Trainer, module: Module, /, stage: Stage) -> Mapping[str, float] | None:
        """Logs any pictures and tables, and returns the scores. Only rank 0's result counts."""

    @abstractmethod
    def rehearse(self, trainer: Trainer, module: Module, /) -> None:
        """Does enough of the work, before training, to meet a missing file or too little memory."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        module = cast(Module, pl_module)
        self._measured_step = module.step
        if not self.every_kimg:
            return
        cut_short = trainer.strategy.broadcast((state_folder(trainer) / UNMEASURED).exists())
        if cut_short and module.step and module.passed(self.every_kimg):
            self._publish(trainer, "fit")
        else:
            with torch.no_grad():
                self.rehearse(trainer, module)

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        due = self.every_kimg and (scheduled(pl_module).passed(self.every_kimg) or _stopping(trainer))
        intervals = [getattr(watcher, "_every_n_train_steps", 0) for watcher in self._watchers(trainer)]
        if due or any(interval and trainer.global_step % interval == 0 for interval in intervals):
            self._publish(trainer, "fit")

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._serve_watchers(trainer)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != TrainerFn.FITTING:
            self._publish(trainer, "validate")
        elif not trainer.sanity_checking:
            self._serve_watchers(trainer)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._publish(trainer, "test")

    @contextmanager
    def on_all_ranks(self, trainer: Trainer) -> Iterator[None]:
        """For a study that every rank runs, in float32: they share the judging, and only the first draws bars."""
        bars = nullcontext() if trainer.is_global_zero else watch_progress(lambda *_: None)
        with torch.autocast(trainer.lightning_module.device.type, enabled=False), judged_together(), bars:
            yield

    def usual_predictor(self, trainer: Trainer) -> str:
        data = trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(data, ImageData):
            return usual_predictor(getattr(data, "path", None))
        return usual_predictor(data.path, framing=data.description()["framing"])

    def _watchers(self, trainer: Trainer) -> list[Callback]:
        callbacks = trainer.callbacks  # type: ignore[attr-defined]
        return [other for other in callbacks if str(getattr(other, "monitor", "")).startswith(f"{self.group}/")]

    def _serve_watchers(self, trainer: Trainer) -> None:
        """They would fail on a missing score, and take a stale one for a lack of progress."""
        by_epoch = [watcher for watcher in self._watchers(trainer) if not getattr(watcher, "_every_n_train_steps", 0)]
        if by_epoch and self._measured_step != scheduled(trainer.lightning_module).step:
            self._publish(trainer, "fit")

    def _publish(self, trainer: Trainer, stage: Stage) -> None:
        module = cast(Module, trainer.lightning_module)
        with torch.no_grad():
            self.scores = trainer.strategy.broadcast(self.measure(trainer, module, stage) or {})
        self._measured_step = module.step
        if not self.scores:
            return
        log_scalars(trainer, module.kimg, {f"{self.group}/{name}": value for name, value in self.scores.items()})
        if trainer.is_global_zero:
            shown = list(self.scores.items())[:SHOWN_SCORES]
            report(f"{module.kimg:g} kimg: " + ", ".join(f"{name} {value:.4g}" for name, value in shown))


def _stopping(trainer: Trainer) -> bool:
    """Whether this step is the last, by kimg or by one of Lightning's own limits."""
    last_epoch = trainer.current_epoch + 1 == trainer.max_epochs
    return trainer.should_stop or trainer.global_step == trainer.max_steps or (last_epoch and trainer.is_last_batch)
