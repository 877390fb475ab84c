"""Numbers, pictures and tables, sent against kimg to every logger of the trainer that takes them."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from pytorch_lightning import Trainer
from pytorch_lightning.loggers import CSVLogger, Logger, TensorBoardLogger, WandbLogger

from ganformer.artifacts.atomic import atomic_file
from ganformer.artifacts.tables import write_table
from ganformer.callbacks.run_folder import RunFolder
from ganformer.figures.sheets import save_png


def log_scalars(trainer: Trainer, kimg: float, values: Mapping[str, float]) -> None:
    """Every rank must give the same values, since stock callbacks, which read them, decide on all ranks."""
    # `LightningModule.log` would hold them back until one of every `log_every_n_steps`, and some hooks forbid it.
    trainer.callback_metrics.update({name: torch.tensor(float(value)) for name, value in values.items()})
    for logger in _own_loggers(trainer):
        logger.log_metrics({"kimg": kimg, **values}, trainer.global_step)


def log_image(trainer: Trainer, kimg: float, name: str, image: Image.Image) -> None:
    """Only for generated faces: whatever comes here may go to W&B."""
    for logger in _own_loggers(trainer):
        if isinstance(logger, WandbLogger):
            import wandb

            logger.log_metrics({"kimg": kimg, name: wandb.Image(image)}, trainer.global_step)  # type: ignore[dict-item]
        elif isinstance(logger, TensorBoardLogger):
            logger.experiment.add_image(name, np.array(image.convert("RGB")), trainer.global_step, dataformats="HWC")
        elif isinstance(logger, RunFolder | CSVLogger):
            save_png(image, _file(logger, kimg, name, "png"))


def logged_images(trainer: Trainer, name: str) -> dict[float, Path]:
    """By kimg, the files that `log_image` has written."""
    folders = [_folder(logger, name) for logger in _own_loggers(trainer) if isinstance(logger, RunFolder | CSVLogger)]
    paths = (path for folder in folders for path in folder.glob("*kimg.png"))
    return {float(match[1]): path for path in paths if (match := re.fullmatch(r"([0-9]+\.[0-9]+)kimg", path.stem))}


def log_gif(trainer: Trainer, kimg: float, group: str, name: str, gif: bytes) -> None:
    """Only for generated faces. On disk, it replaces the one before."""
    for logger in _own_loggers(trainer):
        if isinstance(logger, WandbLogger):
            import wandb

            video = wandb.Video(io.BytesIO(gif), format="gif")
            logger.log_metrics({"kimg": kimg, name: video}, trainer.global_step)  # type: ignore[dict-item]
        elif isinstance(logger, RunFolder | CSVLogger | TensorBoardLogger):
            with atomic_file(_folder(logger, group) / f"{name}.gif") as file:
                file.write(gif)


def log_table(trainer: Trainer, kimg: float, name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    for logger in _own_loggers(trainer):
        if isinstance(logger, WandbLogger):
            import wandb

            table = wandb.Table(list(columns), [list(row) for row in rows])
            logger.log_metrics({"kimg": kimg, f"tables/{name}": table}, trainer.global_step)  # type: ignore[dict-item]
        elif isinstance(logger, RunFolder | CSVLogger | TensorBoardLogger):
            write_table(_file(logger, kimg, name, "csv"), columns, rows)


def _own_loggers(trainer: Trainer) -> list[Logger]:
    return trainer.loggers if trainer.is_global_zero else []


def _folder(logger: Logger, name: str) -> Path:
    return Path(str(logger.log_dir), name)


def _file(logger: Logger, kimg: float, name: str, suffix: str) -> Path:
    return _folder(logger, name) / f"{kimg:010.3f}kimg.{suffix}"
