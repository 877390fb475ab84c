"""What the two networks play for. An objective gives one loss for each image, and knows nothing of ranks or steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ganformer.losses import adversarial

Batch = dict[str, Tensor]  # A row for each real image.
Report = dict[str, Tensor]
Terms = tuple[Tensor, Report]  # The loss of each image, and what is logged of it.
Judge = Callable[[list[Tensor], int], Tensor]  # From views, and the number of equal sets in them, to logits.


@dataclass
class Views:
    """What the discriminator is shown of each side: the images, and then any feature maps of them."""

    real: list[Tensor]
    fake: list[Tensor]

    def judged(self, judge: Judge) -> tuple[Tensor, ...]:
        """The real and the fake logits, from one call that does not reach the generator."""
        both = [torch.cat([real, fake.detach()]) for real, fake in zip(self.real, self.fake, strict=True)]
        return judge(both, 2).chunk(2)


class Objective(ABC):
    """The losses of one step.

    Attributes:
        penalises_fakes: Whether the gradient penalty also covers generated images (R2).
        warm_up_kimg: The game starts only after this time.
        tallies: Sums over a step's images, which are averaged over the ranks before `settle`.
    """

    penalises_fakes = False
    warm_up_kimg = 0.0
    tallies: tuple[Tensor, ...] = ()

    def advance(self, progress: float) -> None:  # noqa: B027 - optional
        """Told before each step what share of the run is done."""

    def compile(self) -> None:  # noqa: B027 - optional
        """Told that the run is long enough to compile any networks of its own."""

    def settle(self, images: int) -> Report:
        """With `tallies`: told after each step how many images it had. Gives numbers to log."""
        raise NotImplementedError

    def latents(self, batch: Batch, shape: tuple[int, int]) -> Batch:
        """What joins the batch: "z", and anything else that the terms need."""
        images = batch["images"]
        return {"z": torch.randn(len(images), *shape, device=images.device)}

    def views(self, batch: Batch, fakes: Tensor) -> Views:
        """Work that both updates share."""
        return Views([batch["images"]], [fakes])

    @abstractmethod
    def discriminator_terms(self, judge: Judge, views: Views) -> Terms: ...

    @abstractmethod
    def generator_terms(self, judge: Judge, views: Views, batch: Batch) -> Terms:
        """`batch` also holds what `discriminator_terms` reported of these rows."""


def discriminator_report(loss: Tensor, real: Tensor, fake: Tensor, lead: Tensor) -> Report:
    """The sign of `lead` tells adaptive augmentation how sure the discriminator is of the real images."""
    return {"loss/discriminator": loss, "scores/real": real, "scores/fake": fake, "scores/real_sign": lead.sign()}


class Logistic(Objective):
    """StyleGAN2's non-saturating loss."""

    def discriminator_terms(self, judge: Judge, views: Views) -> Terms:
        real, fake = views.judged(judge)
        loss = adversarial.discriminator_loss(real, fake)
        return loss, discriminator_report(loss, real, fake, lead=real)

    def generator_terms(self, judge: Judge, views: Views, batch: Batch) -> Terms:
        loss = adversarial.generator_loss(judge(views.fake, 1))
        return loss, {"loss/generator": loss}


class Relativistic(Objective):
    """R3GAN's loss, which learns only the difference between a real and a fake logit."""

    penalises_fakes = True

    def discriminator_terms(self, judge: Judge, views: Views) -> Terms:
        real, fake = views.judged(judge)
        loss = adversarial.relativistic_loss(real, fake)
        return loss, discriminator_report(loss, real, fake, lead=real - fake)

    def generator_terms(self, judge: Judge, views: Views, batch: Batch) -> Terms:
        # The real logits are those of just before the discriminator's update, which saves a pass.
        loss = adversarial.relativistic_loss(judge(views.fake, 1), batch["scores/real"])
        return loss, {"loss/generator": loss}
