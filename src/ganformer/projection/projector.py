"""Finds the latents whose faces look like given images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, get_args

import torch
from torch import Tensor

from ganformer.errors import require, require_positive
from ganformer.latents.constraints import PartConstraint
from ganformer.latents.gaussian import Gaussian
from ganformer.losses import projection as losses
from ganformer.networks.generator import Generator, Noise
from ganformer.predictors.base import Predictor
from ganformer.predictors.perceptual import Lpips
from ganformer.progress import progress_bar
from ganformer.projection.calibration import Calibration, calibrate
from ganformer.projection.tuning import Tuning, tune, tuned
from ganformer.sampling.rendering import mapped_sample

NOISE_PENALTY = 1e5
FULL_RATE_STEPS = 50
ANCHORED_REACH = 1.35  # In units of a typical global latent's distance.
Space = Literal["w", "w+", "parts", "parts_pca"]


@dataclass
class Method:
    """How a latent is searched for.

    Args:
        space: One latent for all layers, or one for each. For a controlled model, `parts` has one for each layer in
            identity and `other` only, and `parts_pca` also holds the remaining parts to half of their variance.
        steps: Steps of Adam; by default 50; 150 up to 32 px, where they are cheap and LPIPS is rougher; and 30 for an
            anchored generator.
        lr: Its peak learning rate; by default 2.5, or 0.5 for an anchored generator. A calibrated search of under 50
            steps takes that share of it.
        betas: Its decays.
        ramp_up: The share of the steps over which the rate rises.
        ramp_down: The share over which it falls.
        calibrated: Search in whitened coordinates, scaled to LPIPS' curvature, from a linear encoder's guess.
            Otherwise, search W itself from its mean.
        prior: `radius` keeps the Mahalanobis distance within that of a typical generated face. The others add the
            distance to the loss, on one of the thesis's schedules.
        radius: A factor on that typical distance; by default 1, and less for an anchored GANformer.
        prior_weight: The thesis's a_w, for the scheduled priors.
        prior_offset: The thesis's b, for the linear schedule.
        latent_noise: The noise on the latent at the start, in units of W's spread; it is gone after 75% of the steps.
        noise_maps: Optimise the generator's noise maps too, with StyleGAN2's regulariser.
        pixel_weight: The weight of the mean squared error. LPIPS alone hardly notices a wrong skin tone.
        identity_weight: The weight of 1 - cosine under the identity predictor. By default 0.5 for a generator in
            FairFace's framing, and otherwise 0.
        tuning: Steps that then tune the generator itself to each photo. The change is kept with its latent.
        from_neutral: Start each of an identity's photos from the projection of its neutral one.
    """

    space: Space = "w"
    steps: int | None = None
    lr: float | None = None
    betas: tuple[float, float] = (0.5, 0.97)
    ramp_up: float = 0.0
    ramp_down: float = 1.0
    calibrated: bool = True
    prior: Literal["radius", "linear", "quadratic_increase", "quadratic_curve", "none"] = "radius"
    radius: float | None = None
    prior_weight: float = 0.1
    prior_offset: float = 0.0
    latent_noise: float = 0.02
    noise_maps: bool = False
    pixel_weight: float = 0.1
    identity_weight: float | None = None
    from_neutral: bool = False
    tuning: int | None = None

    def __post_init__(self) -> None:
        require_positive(steps=self.steps, lr=self.lr, radius=self.radius, ramp_down=self.ramp_down)
        require(self.space in get_args(Space), f"space must be one of {', '.join(get_args(Space))}, not {self.space!r}")
        require(self.tuning is None or self.tuning >= 0, "tuning must not be negative")
        require(all(0 <= beta < 1 for beta in self.betas), "betas must be in [0, 1)")
        require(self.calibrated or self.prior != "radius", "the radius prior needs the calibrated search")

    def suited_to(self, generator: Generator) -> Self:
        """With the defaults that depend on it.

        An anchored generator, the one kind with a stem, draws a face from its global latent, and its components add
        little of their own. A radius that is typical of them all would be spent on that one, far beyond any face.
        """
        if not generator.config.stem:
            return replace(self, lr=self.lr or 2.5, radius=self.radius or 1.0)
        radius = min(round(ANCHORED_REACH / generator.latent_shape[0] ** 0.5, 2), 1.0)
        return replace(self, steps=self.steps or 30, lr=self.lr or 0.5, radius=self.radius or radius)


@dataclass
class Projected:
    """A batch of results; `noise` is None where the generator's constant noise was kept."""

    w: Tensor
    noise: list[Tensor] | None
    images: Tensor
    lpips: Tensor
    mahalanobis: Tensor
    tunings: list[Tuning] | None = None


class Projector:
    """`dtype` is the precision of the search; the results are always rendered and scored in float32."""

    def __init__(
        self,
        generator: Generator,
        lpips: Lpips,
        method: Method,
        identity: Predictor | None = None,
        dtype: torch.dtype = torch.float32,
        visible: bool = True,
    ) -> None:
        require(identity is not None or not method.identity_weight, "identity_weight needs an identity predictor")
        self.generator = generator.unchecked()
        self.lpips = lpips
        self.method = method
        self.guide = identity if method.identity_weight else None
        self.dtype = dtype
        self.visible = visible
        self.search_lpips = lpips.in_precision(dtype)
        w = mapped_sample(generator)
        self.prior = Gaussian.fit(w)
        self.typical_distance = float(self.prior.distance(w).mean())
        self.constraint = None
        if method.space.startswith("parts"):
            self.constraint = PartConstraint(w, generator.config.layout, pca=method.space == "parts_pca")

    @cached_property
    def calibration(self) -> Calibration:
        return calibrate(self.generator, self.prior, self.search_lpips, self.dtype, self.guide, self.visible)

    def project(self, targets: Tensor, seeds: list[int], starts: Sequence[Tensor | None] = ()) -> Projected:
        """Images [B, 3, H, W] in [-1, 1]. Each has its own seed, so its batch does not matter, and maybe a start."""
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast(targets.device.type, enabled=False):
            targets = targets.clone()
            streams = [torch.Generator(targets.device).manual_seed(seed) for seed in seeds]
            w, noise = self._search(targets, streams, starts)
            tunings = None
            with torch.no_grad():
                images = self.generator.synthesize(w, noise or "constant")
                if self.method.tuning:
                    tunings = []
                    for row in range(len(w)):
                        own = slice(row, row + 1)
                        maps: Noise = [level[own] for level in noise] or "constant"
                        tunings.append(self._tune(w[own], maps, targets[own], self.method.tuning))
                        images[own] = tuned(self.generator, tunings[-1]).synthesize(w[own], maps)
                images = images.clamp(-1, 1)
                scores = self.lpips(images, targets), self.prior.distance(w)
            return Projected(w, noise or None, images, *scores, tunings)

    def _tune(self, w: Tensor, noise: Noise, target: Tensor, steps: int) -> Tuning:
        unlikeness = self._unlikeness(target)
        return tune(self.generator, lambda generator: unlikeness(generator.synthesize(w, noise, self.dtype)), steps)

    def _unlikeness(self, targets: Tensor) -> Callable[[Tensor], Tensor]:
        """The loss of each image against its target."""
        method, lpips, guide = self.method, self.search_lpips, self.guide
        with torch.no_grad():
            features = lpips.features(targets)
            people = guide(targets) if guide else None

        def unlikeness(images: Tensor) -> Tensor:
            loss = lpips.distance(lpips.features(images), features)
            if method.pixel_weight:
                loss = loss + method.pixel_weight * (images - targets).square().mean((1, 2, 3))
            if guide and method.identity_weight:
                likeness = (guide(images) * people).sum(1)
                require(
                    likeness.requires_grad, f"{guide.record.name} has no gradients, so identity_weight cannot use it"
                )
                loss = loss + method.identity_weight * (1 - likeness)
            return loss

        return unlikeness

    def _search(
        self, targets: Tensor, streams: list[torch.Generator], starts: Sequence[Tensor | None]
    ) -> tuple[Tensor, list[Tensor]]:
        generator = self.generator
        method = self.method.suited_to(generator)

        def normal(*shape: int) -> Tensor:
            return torch.stack([torch.randn(shape, generator=stream, device=targets.device) for stream in streams])

        assert method.lr is not None and method.radius is not None
        steps = method.steps or (150 if generator.config.resolution <= 32 else 50)
        # Long first steps leave the encoder's guess, and a short search has no time to find its way back.
        peak = method.lr * min(steps / FULL_RATE_STEPS, 1) if method.calibrated else method.lr
        x = self._starting_point(targets, starts).requires_grad_()
        sizes = generator.synthesis.noise_sizes if method.noise_maps and generator.config.noise else []
        noise = [normal(size, size).requires_grad_() for size in sizes]
        noise_optimizer = torch.optim.Adam(noise, fused=True) if noise else None
        adam = _Adam(method.betas, self._step_scales())
        unlikeness = self._unlikeness(targets)

        for step in progress_bar("Searching", steps, visible=False, iterable=range(steps)):
            w = self._to_w(x)
            jitter = method.latent_noise * self.prior.scales.norm() * max(1 - step / steps / 0.75, 0) ** 2
            images = generator.synthesize(
                w + jitter * normal(*w.shape[1:]) if method.latent_noise else w, noise or "constant", self.dtype
            )
            loss = unlikeness(images)
            if method.prior not in ("radius", "none"):
                factor = losses.prior_factor(method.prior, step, steps, method.prior_offset)
                loss = loss + method.prior_weight * factor * self.prior.distance(w)
            if noise:
                loss = loss + NOISE_PENALTY * losses.noise_correlation(noise)
            loss.sum().backward()

            rate = losses.rate_factor(step, steps, method.ramp_up, method.ramp_down)
            with torch.no_grad():
                step_sizes = adam.step(x, peak * rate)
                if self.constraint:
                    x.copy_(self._from_w(self._to_w(x)))
                if method.prior == "radius":
                    radius = method.radius * self.typical_distance * (x[0].numel() / x.shape[-1]) ** 0.5
                    x.copy_(losses.pull_into_ball(x.flatten(1), step_sizes.flatten(1), radius).view_as(x))
                if noise_optimizer:
                    _step_noise(noise_optimizer, noise, 0.1 * rate)
        return self._to_w(x.detach()), [level.detach() for level in noise]

    def _starting_point(self, targets: Tensor, starts: Sequence[Tensor | None]) -> Tensor:
        """The variable of the search: [B, k * d] for W, and [B, styles, k * d] for W+."""
        calibrated = self.method.calibrated
        x = (
            self.calibration.encode(targets, self.guide) @ self.calibration.basis
            if calibrated
            else self.prior.mean.flatten().expand(len(targets), -1)
        )
        x = (x[:, None].expand(-1, self.generator.style_count, -1) if self.method.space != "w" else x).clone()
        for index, start in enumerate(starts):
            if start is not None:
                x[index] = self._from_w(start.to(x))
        return x

    def _to_w(self, x: Tensor) -> Tensor:
        calibrated, shape = self.method.calibrated, self.prior.mean.shape
        w = self.prior.colour(x @ self.calibration.basis.T) if calibrated else x.unflatten(-1, shape)
        return self.constraint(w) if self.constraint else w

    def _from_w(self, w: Tensor) -> Tensor:
        return self.prior.whiten(w) @ self.calibration.basis if self.method.calibrated else w.flatten(-2)

    def _step_scales(self) -> Tensor | float:
        if not self.method.calibrated:
            return 1.0
        curvature = self.calibration.curvature
        return (1 + curvature / (curvature.mean() + 1e-30)).rsqrt()


class _Adam:
    """Adam with a learning rate for each coordinate. It tells its step sizes, which the prior needs."""

    def __init__(self, betas: tuple[float, float], scales: Tensor | float) -> None:
        self.betas = betas
        self.scales = scales
        self.count = 0
        self.mean = self.square = torch.zeros(())

    def step(self, x: Tensor, rate: float) -> Tensor:
        assert x.grad is not None
        (first, second), gradient, x.grad = self.betas, x.grad, None
        self.count += 1
        self.mean = first * self.mean + (1 - first) * gradient
        self.square = second * self.square + (1 - second) * gradient.square()
        step_sizes = rate * self.scales / ((self.square / (1 - second**self.count)).sqrt() + 1e-8)
        x -= step_sizes * self.mean / (1 - first**self.count)
        return step_sizes


def _step_noise(optimizer: torch.optim.Optimizer, maps: list[Tensor], rate: float) -> None:
    optimizer.param_groups[0]["lr"] = rate
    optimizer.step()
    optimizer.zero_grad()
    for noise in maps:
        noise -= noise.mean((1, 2), keepdim=True)
        noise *= noise.square().mean((1, 2), keepdim=True).rsqrt()
