"""How well attributes can be set, through training."""

from pytorch_lightning import Trainer

from ganformer.callbacks.base import Periodic, Stage
from ganformer.callbacks.logs import log_image, log_table
from ganformer.control import study as control_study
from ganformer.control.controller import Controller
from ganformer.control.encoders import EncoderTraining, fit_controls
from ganformer.errors import UserError, require
from ganformer.figures.charts import heat_table
from ganformer.lightning_modules.controlled_gan import ControlledGAN
from ganformer.predictors.panel import Panel, PredictorNames
from ganformer.progress import report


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

    group = "control"

    def __init__(
        self,
        every_kimg: float | None = 500,
        judges: PredictorNames | None = None,
        samples: int = 4000,
        steps: int = 1000,
        faces: int = 300,
    ) -> None:
        require(faces >= 2, "the control callback needs at least 2 faces")
        self.every_kimg = every_kimg
        self.judges = judges or {}
        self.faces = faces
        self.training = EncoderTraining(samples, steps)

    def rehearse(self, trainer: Trainer, gan: ControlledGAN) -> None:
        control_study.require_same_values(self._judges(gan), gan.panel.columns)

    def measure(self, trainer: Trainer, gan: ControlledGAN, stage: Stage) -> dict[str, float] | None:
        if not gan.panel.columns:
            return None
        generator = gan.generator_ema
        judges = self._judges(gan)
        with self.on_all_ranks(trainer):
            try:
                controls = fit_controls(generator, gan.panel.to(gan.device), self.training)
            except UserError as error:  # A young generator may draw no hair at all, which must not end its training.
                if trainer.is_global_zero:
                    report(f"No control scores at {gan.kimg:g} kimg: {error}")
                return None
            controller = Controller(generator, lambda: controls)
            real = control_study.real_values(gan.real_data.images, judges, self.faces, generator)
            study = control_study.study_control(controller, judges, real, self.faces, seed=int(stage == "test"))
            if not trainer.is_global_zero:
                return None
            log_image(trainer, gan.kimg, "control", control_study.draw_controls(controller))
        log_table(trainer, gan.kimg, "control", *study.matrix)
        log_image(trainer, gan.kimg, "control_matrix", heat_table(study.moves, "move, in standard deviations"))
        return study.summary

    def _judges(self, gan: ControlledGAN) -> Panel:
        panel = Panel(gan.control.predictors | self.judges, "control.judges") if self.judges else gan.panel
        return panel.to(gan.device)
