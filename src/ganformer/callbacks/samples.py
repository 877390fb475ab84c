"""A grid of the same seeds, through training."""

from PIL import Image
from pytorch_lightning import LightningModule, Trainer

from ganformer.callbacks.base import Periodic, Stage, scheduled
from ganformer.callbacks.logs import log_gif, log_image, logged_images
from ganformer.errors import require_positive
from ganformer.figures.sheets import grid
from ganformer.figures.time_lapse import TimeLapse
from ganformer.lightning_modules.gan import GAN
from ganformer.sampling.rendering import map_seeds, render


class SampleGrid(Periodic[GAN]):
    """Sample grids, and a time-lapse of them.

    Args:
        every_kimg: Time between grids; null turns them off in training.
        count: The grid shows seeds 0 to count - 1, untruncated.
    """

    group = "samples"

    def __init__(self, every_kimg: float | None = 20, count: int = 64) -> None:
        require_positive(count=count)
        self.every_kimg = every_kimg
        self.count = count
        self._time_lapse = TimeLapse()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._time_lapse = TimeLapse()
        earlier = logged_images(trainer, self.group) if self.every_kimg else {}
        self._time_lapse.resume({kimg: path for kimg, path in earlier.items() if kimg <= scheduled(pl_module).kimg})
        super().on_train_start(trainer, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log_time_lapse(trainer, scheduled(pl_module).kimg)

    def rehearse(self, trainer: Trainer, gan: GAN) -> None:
        if not gan.step:
            self.measure(trainer, gan, "fit")

    def measure(self, trainer: Trainer, gan: GAN, stage: Stage) -> None:
        if not trainer.is_global_zero:
            return
        generator = gan.generator_ema
        picture = grid(render(generator, map_seeds(generator, range(self.count)), gan.sampling_batch))
        log_image(trainer, gan.kimg, self.group, picture)
        if stage == "fit":
            self._add_frame(trainer, gan.kimg, picture)

    def _add_frame(self, trainer: Trainer, kimg: float, picture: Image.Image) -> None:
        self._time_lapse.add(kimg, picture)
        seen = self._time_lapse.seen
        if seen >= 4 and seen.bit_count() == 1:  # At each doubling, as a logger keeps every copy.
            self._log_time_lapse(trainer, kimg)

    def _log_time_lapse(self, trainer: Trainer, kimg: float) -> None:
        if len(self._time_lapse.frames) > 1:
            log_gif(trainer, kimg, self.group, "time_lapse", self._time_lapse.gif())
