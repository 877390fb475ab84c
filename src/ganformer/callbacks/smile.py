"""How well a smile can be edited in, through training."""

from dataclasses import replace

from pytorch_lightning import LightningModule, Trainer

from ganformer.callbacks.base import Periodic, Stage
from ganformer.callbacks.logs import log_image
from ganformer.directions.fitting import DirectionOptions, fit_direction
from ganformer.errors import UserError
from ganformer.lightning_modules.gan import GAN
from ganformer.predictors.roles import optional_predictor, usual_recogniser
from ganformer.progress import report
from ganformer.sampling.rendering import judge_latents, unseen_latents


class SmileEdits(Periodic[GAN]):
    """Neutral-to-smile strips, their success rate and identity similarity.

    A stored direction goes stale as the generator trains, so each measurement fits its own.

    Args:
        every_kimg: Time between measurements; null turns them off.
        predictor: Reads the smile. By default toy for toy faces, and faces for photos that `prepare` aligned; for
            others there is none, and nothing is measured.
        identity: A recogniser; by default toy, steering or none, likewise.
        samples: Generated faces to fit to.
        faces: Unseen faces to judge on.
        refine: Steps of the direction's refinement, in which the recogniser takes no part.
    """

    group = "smile"

    def __init__(
        self,
        every_kimg: float | None = 500,
        predictor: str | None = None,
        identity: str | None = None,
        samples: int = 2000,
        faces: int = 100,
        refine: int = 50,
    ) -> None:
        self.every_kimg = every_kimg
        self.names = (predictor, identity)
        self.options = DirectionOptions(others="none", guide="none", samples=samples, faces=faces, refine=refine)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        usual = self.usual_predictor(trainer)
        smile = self.names[0] or usual
        identity = self.names[1] or usual_recogniser(usual)
        self.smile = optional_predictor("smile", smile) if self.every_kimg else None
        self.identity = optional_predictor("identity", identity) if self.smile else None
        self.options = replace(self.options, predictor=self.smile, identity=self.identity or "none")

    def rehearse(self, trainer: Trainer, gan: GAN) -> None:
        judges = [judge.to(gan.device) for judge in (self.smile, self.identity) if judge is not None]
        if judges:
            judge_latents(gan.generator_ema, unseen_latents(gan.generator_ema, 2), judges)

    def measure(self, trainer: Trainer, gan: GAN, stage: Stage) -> dict[str, float] | None:
        if self.smile is None:
            return None
        with self.on_all_ranks(trainer):
            try:
                fitted = fit_direction(gan.generator_ema, "smile", options=self.options)
            except UserError as error:  # A young generator may not vary its smile, which must not end its training.
                if trainer.is_global_zero:
                    report(f"No smile direction at {gan.kimg:g} kimg: {error}")
                return None
        if not trainer.is_global_zero:
            return None
        log_image(trainer, gan.kimg, "smile", fitted.pictures["strips"])
        return {name: value for name, value in fitted.summary.items() if name != "verdict"}
