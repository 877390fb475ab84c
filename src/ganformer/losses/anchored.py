"""Anchored training: the generator reconstructs each photo from its code, and a critic makes the result sharp."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.errors import require, require_positive
from ganformer.imaging.jitter import Jitter
from ganformer.latents.codes import Encoder
from ganformer.losses.matching import Moments
from ganformer.losses.objectives import Batch, Judge, Objective, Report, Terms, Views, discriminator_report
from ganformer.predictors.backbones import Backbones
from ganformer.predictors.base import Predictor
from ganformer.predictors.extractors import Extractor

PIXEL_WEIGHT = 4


@dataclass
class Anchors:
    """The settings of the anchored loss. A list of numbers is a schedule, spread evenly over the run.

    Args:
        backbones: Frozen timm models for the critic, each as MODEL or MODEL@SIZE. The first also gives the
            appearance codes and the reconstruction loss.
        predictors: For a part of the latent, the predictor whose readings become its code. The rest holds appearance.
        identity_signal: The share of an identity coordinate's variance that is the photo's code; the rest is noise.
        appearance_signal: Those shares of the appearance coordinates add up to this.
        reconstruction: The weight of the reconstruction loss.
        identity: The weight of the loss that makes a face show the identity in its latent.
        plain: The share of latents that are plain noise, and have no photo to reconstruct.
        warm_up_kimg: At first, the generator only reconstructs pixels for this long.
        matched: A timm model, as MODEL or MODEL@SIZE, whose features must get the photos' mean and covariance.
        matching: The weight of that loss.
        spread: A factor on that covariance. Above 1, the faces vary more, and more of them are odd.
    """

    backbones: list[str] = field(default_factory=lambda: ["resnet18.a1_in1k"])
    predictors: dict[str, str] = field(default_factory=dict)
    identity_signal: float = 0.9
    appearance_signal: float = 60.0
    reconstruction: list[float] = field(default_factory=lambda: [1.0])
    identity: list[float] = field(default_factory=lambda: [4.0])
    plain: list[float] = field(default_factory=lambda: [0.125])
    warm_up_kimg: float = 0.0
    matched: str | None = None
    matching: list[float] = field(default_factory=lambda: [15.0])
    spread: float = 1.0

    def __post_init__(self) -> None:
        require(self.backbones, "anchors.backbones needs at least one timm model")
        require(0 < self.identity_signal <= 1, "anchors.identity_signal must be above 0, and at most 1")
        require_positive(appearance_signal=self.appearance_signal, spread=self.spread)
        require(self.warm_up_kimg >= 0, "anchors.warm_up_kimg must not be negative")
        for name, schedule in self.schedules.items():
            require(schedule and min(schedule) >= 0, f"anchors.{name} needs numbers that are not negative")
        require(max(self.plain) <= 1, "anchors.plain is a share, so at most 1")
        self.predictors = {part: name for part, name in self.predictors.items() if name != "none"}

    @property
    def schedules(self) -> dict[str, list[float]]:
        return {name: getattr(self, name) for name in ("reconstruction", "identity", "plain", "matching")}


class Anchored(Objective):
    """The batch must hold each photo's "codes"."""

    def __init__(
        self,
        options: Anchors,
        encoder: Encoder,
        backbones: Backbones,
        recogniser: Predictor | None,
        dtype: torch.dtype,
        matched: tuple[Extractor, Moments] | None = None,
    ) -> None:
        self.options = options
        self.encoder = encoder
        self.backbones = backbones
        self.recogniser = recogniser
        self.dtype = dtype
        self.matched = matched
        self.tallies = (matched[1].tally,) if matched else ()
        self.warm_up_kimg = options.warm_up_kimg
        # On the device, where a CUDA graph sees them change.
        self.weights = {name: encoder.signal.new_zeros(()) for name in options.schedules}

    def advance(self, progress: float) -> None:
        for name, schedule in self.options.schedules.items():
            self.weights[name].fill_(float(np.interp(progress, np.linspace(0, 1, len(schedule)), schedule)))

    def compile(self) -> None:
        self.backbones.compile(dynamic=False)

    def settle(self, images: int) -> Report:
        assert self.matched is not None
        _, moments = self.matched
        moments.settle(images)
        return {"loss/matching": moments.distance()}

    def latents(self, batch: Batch, shape: tuple[int, int]) -> Batch:
        z = super().latents(batch, shape)["z"]
        anchored = torch.rand(len(z), device=z.device) >= self.weights["plain"]
        noise = z[:, -1]
        z[:, -1] = torch.where(anchored[:, None], self.encoder.latents(batch["codes"], noise), noise)
        return {"z": z, "anchored": anchored}

    def views(self, batch: Batch, fakes: Tensor) -> Views:
        """A photo and its reconstruction get the same jitter, so their features also serve to compare them."""
        jitter = Jitter(fakes)
        real, fake = jitter(batch["images"]), jitter(fakes)
        return Views([real, *self.backbones(real, self.dtype)], [fake, *self.backbones(fake, self.dtype)])

    def warm_up_terms(self, batch: Batch, fakes: Tensor) -> Terms:
        error = _pixel_error(batch["images"], fakes) * batch["anchored"]
        # Weighted as it will be later, so that Adam's moments carry over.
        return self.weights["reconstruction"] * PIXEL_WEIGHT * error, {"loss/pixels": error}

    def discriminator_terms(self, judge: Judge, views: Views) -> Terms:
        real, fake = views.judged(judge)
        loss = (F.relu(1 - real) + F.relu(1 + fake)).mean((1, 2))
        real_score = real.mean((1, 2))
        return loss, discriminator_report(loss, real_score, fake.mean((1, 2)), lead=real_score)

    def generator_terms(self, judge: Judge, views: Views, batch: Batch) -> Terms:
        adversarial = -judge(views.fake, 1).mean((1, 2))
        pixels = _pixel_error(views.real[0], views.fake[0]) * batch["anchored"]
        stages = slice(1, 1 + self.backbones.leading_stages)
        errors = [_feature_error(*pair) for pair in zip(views.real[stages], views.fake[stages], strict=True)]
        features = torch.stack(errors).mean(0) * batch["anchored"]
        loss = adversarial + self.weights["reconstruction"] * (PIXEL_WEIGHT * pixels + features)
        report = {"loss/generator": adversarial, "loss/pixels": pixels, "loss/features": features}
        if self.matched is not None:
            extractor, moments = self.matched
            with torch.autocast(loss.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
                summaries = extractor.summaries(views.fake[0])
            loss = loss + self.weights["matching"] * moments.losses(summaries.float())
        if self.recogniser is None:
            return loss, report
        identity = self.encoder.identity_error(
            self.recogniser.in_precision(views.fake[0], self.dtype), batch["z"][:, -1], batch.get("labels")
        )
        return loss + self.weights["identity"] * identity, report | {"loss/identity": identity}


def _pixel_error(real: Tensor, fake: Tensor) -> Tensor:
    return (real - fake).abs().mean((1, 2, 3))


def _feature_error(real: Tensor, fake: Tensor) -> Tensor:
    return (real - fake).square().mean((1, 2, 3), dtype=torch.float32)
