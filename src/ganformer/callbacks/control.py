"""How well attributes can be set, through training."""

import torch
from pytorch_lightning import Trainer

from ganformer.callbacks.base import Periodic, Stage
from ganformer.callbacks.run_logger import run_logger
from ganformer.errors import require
from ganformer.figures.charts import heat_table
from ganformer.inference import control_study
from ganformer.inference.controller import Controller
from ganformer.lightning_modules.control_encoders import ControlEncoders, EncoderTraining
from ganformer.lightning_modules.controlled_gan import ControlledGAN
from ganformer.predictors.panel import Panel, PredictorNames


class ControlScores(Periodic[ControlledGAN]):
    """Control precision, how each part moves the other attributes, and identity preservation.

    Stored encoders go stale as the generator trains, so each measurement trains its own.

    Args:
        every_kimg: Time between measurements; null turns them off in training.
        judges: By part, predictors that take no part in training. Without them, those of the loss judge themselves.
        samples: Generated faces to train the encoders on.
        steps: Steps of that training.
        faces: Unseen faces to judge on, and real faces whose values are asked for.
    """

    def __init__(
        self,
        every_kimg: float | None = 500,
        judges: PredictorNames | None = None,
        samples: int = 4000,
        steps: int = 1000,
        faces: int = 300,
    ) -> None:
        require(faces >= 2, "the control callback needs at least 2 faces")
        self.every_kimg, self.judges, self.faces = every_kimg, judges or {}, faces
        self.training = EncoderTraining(samples, steps)

    def rehearse(self, trainer: Trainer, gan: ControlledGAN) -> None:
        self._judges(gan)

    def measure(self, trainer: Trainer, gan: ControlledGAN, stage: Stage) -> None:
        if not trainer.is_global_zero or not gan.panel.columns:
            return
        judges, logger = self._judges(gan), run_logger(trainer)
        with torch.autocast(gan.device.type, enabled=False):
            encoders = ControlEncoders(gan.generator_ema, gan.panel.to(gan.device), self.training)
            encoders.fit_in_place()
            controller = Controller(gan.generator_ema, lambda: encoders.controls)
            real = control_study.real_values(trainer.datamodule.images, judges, self.faces, gan.generator_ema)  # type: ignore[attr-defined]
            study = control_study.study_control(controller, judges, real, self.faces)
            logger.log_image(gan.kimg, "control", control_study.draw_controls(controller))
        self.publish(trainer, "control", study.summary)
        logger.log_table(gan.kimg, "control", *study.matrix)
        logger.log_image(gan.kimg, "control_matrix", heat_table(study.moves, "move, in standard deviations"))

    def _judges(self, gan: ControlledGAN) -> Panel:
        return (Panel(gan.control.predictors | self.judges, "--control.judges") if self.judges else gan.panel).to(
            gan.device
        )
