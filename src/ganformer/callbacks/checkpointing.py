"""Saving: on schedule, at the end, and when the process is told to stop."""

import signal
import time
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins.io import TorchCheckpointIO

from ganformer.artifacts.atomic import write_text
from ganformer.artifacts.checkpoints import LAST_CHECKPOINT, UNMEASURED
from ganformer.artifacts.tensor_files import load_tensors, save_tensors
from ganformer.callbacks.base import scheduled
from ganformer.callbacks.monitor import Diverged
from ganformer.callbacks.poll import Poll
from ganformer.callbacks.run_folder import state_folder
from ganformer.errors import require_positive
from ganformer.lightning_modules.scheduled import ScheduledModule
from ganformer.progress import report

# Schedulers warn of a job's end with SIGUSR1, which Windows does not have.
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, getattr(signal, "SIGUSR1", signal.SIGTERM))


class AtomicCheckpointIO(TorchCheckpointIO):
    """Adds the run's settings, and never leaves a half-written file under a checkpoint's name."""

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        self.settings = settings

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        save_tensors(Path(path), "checkpoint", checkpoint | {"settings": checkpoint["settings"] | self.settings})

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        # Read, not mapped: the optimisers keep these tensors, and the file is about to be replaced.
        return load_tensors(Path(path), "checkpoint", mapped=False)


class Checkpointing(Callback):
    """Checkpoints.

    Args:
        every_kimg: Time between saves of checkpoints/last.ckpt.
        every_minutes: It is also saved when this much time has passed.
        keep_every_kimg: Time between numbered copies, which are kept; null keeps none.
    """

    def __init__(
        self, every_kimg: float = 100, every_minutes: float = 15, keep_every_kimg: float | None = 1000
    ) -> None:
        require_positive(every_kimg=every_kimg, every_minutes=every_minutes)
        self.every_kimg = every_kimg
        self.every_minutes = every_minutes
        self.keep_every_kimg = keep_every_kimg
        self._signal = 0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # This replaces Lightning's handler, which saves nothing and talks to other ranks from inside the signal.
        self._signal = signal.SIGTERM * trainer.received_sigterm
        for number in STOP_SIGNALS:
            signal.signal(number, self._note_signal)
        # Saving is due at once, so a bad disk shows at once.
        self._saved_at = -float("inf")
        self._saved_step = scheduled(pl_module).step
        self._poll = Poll()
        # With its handler gone, Lightning's own exchange would only make every step wait for the device.
        trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]

    def _note_signal(self, number: int, _: FrameType | None) -> None:
        self._signal = signal.SIGINT if number == signal.SIGINT else signal.SIGTERM
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A second Ctrl-C does not wait.

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        module = scheduled(pl_module)
        overdue = time.monotonic() - self._saved_at > 60 * self.every_minutes
        flags = [self._signal == signal.SIGTERM, self._signal == signal.SIGINT, overdue]
        if trainer.world_size > 1:
            flags = self._poll.any_rank(flags, module.device)
        terminated, interrupted, overdue = flags
        keep = bool(self.keep_every_kimg and module.passed(self.keep_every_kimg) and not module.finished)
        if any(flags) or keep or module.passed(self.every_kimg):
            self._save(trainer, module, keep)
        if terminated or interrupted:
            if trainer.is_global_zero:
                report(f"Stopped and saved at {module.kimg:g} kimg; run the same command to resume")
            # Lightning kills rank 0 as soon as another rank fails, so rank 0 alone reports the signal.
            raise SystemExit(128 + (signal.SIGTERM if terminated else signal.SIGINT) if trainer.is_global_zero else 0)

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        if scheduled(pl_module).step == self._saved_step:
            self._note_measured(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if scheduled(pl_module).step != self._saved_step:
            self._save(trainer, scheduled(pl_module), keep=False)
        self._note_measured(trainer)

    def _note_measured(self, trainer: Trainer) -> None:
        if trainer.is_global_zero:
            (state_folder(trainer) / UNMEASURED).unlink(missing_ok=True)

    def _save(self, trainer: Trainer, module: ScheduledModule, keep: bool) -> None:
        state = [*module.state_dict().values()]
        state += [
            value for optimizer in trainer.optimizers for own in optimizer.state.values() for value in own.values()
        ]
        if not torch.stack([tensor.isfinite().all().to(module.device) for tensor in state]).all():
            raise Diverged("the weights", module.kimg)
        last = state_folder(trainer) / LAST_CHECKPOINT
        if trainer.is_global_zero:  # Saving comes first, so that an evaluation that fails costs no training.
            write_text(state_folder(trainer) / UNMEASURED, "")
        if keep:
            trainer.save_checkpoint(last.with_name(f"{module.kimg:010.3f}kimg.ckpt"), weights_only=False)
        trainer.save_checkpoint(last, weights_only=False)
        self._saved_at = time.monotonic()
        self._saved_step = module.step
