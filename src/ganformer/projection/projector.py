"""Finds the latents whose faces look like given images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import torch
from torch import Tensor

from ganformer.errors import require, require_positive
from ganformer.latents.constraints import PartConstraint
from ganformer.latents.gaussian import Gaussian
from ganformer.losses import projection as losses
from ganformer.networks.generator import Generator
from ganformer.predictors.base import Predictor
from ganformer.predictors.perceptual import Lpips
from ganformer.progress import progress_bar
from ganformer.projection.calibration import Calibration, calibrate
from ganformer.sampling.rendering import mapped_sample

NOISE_PENALTY = 1e5
FULL_RATE_STEPS = 50
Space = Literal["w", "w+", "parts", "parts_pca"]


@dataclass
class Method:
    """How a latent is searched for.

    Args:
        space: One latent for all layers, or one for each. For a controlled model, `parts` has one for each layer in
            identity and `other` only, and `parts_pca` also holds the remaining parts to half of their variance.
        steps: Steps of Adam; by default 50, or 150 up to 32 px, where they are cheap and LPIPS is rougher.
        lr: Its peak learning rate. A calibrated search of under 50 steps takes that share of it.
        betas: Its decays.
        ramp_up: The share of the steps over which the rate rises.
        ramp_down: The share over which it falls.
        calibrated: Search in whitened coordinates, scaled to LPIPS' curvature, from a linear encoder's guess.
            Otherwise, search W itself from its mean.
        prior: `radius` keeps the Mahalanobis distance within that of a typical generated face. The others add the
            distance to the loss, on one of the thesis's schedules.
        radius: A factor on that typical distance.
        prior_weight: The thesis's a_w, for the scheduled priors.
        prior_offset: The thesis's b, for the linear schedule.
        latent_noise: The noise on the latent at the start, in units of W's spread; it is gone after 75% of the steps.
        noise_maps: Optimise the generator's noise maps too, with StyleGAN2's regulariser.
        pixel_weight: The weight of the mean squared error. LPIPS alone hardly notices a wrong skin tone.
        identity_weight: The weight of 1 - cosine under the identity predictor.
        from_neutral: Start each of an identity's photos from the projection of its neutral one.
    """

    space: Space = "w"
    steps: int | None = None
    lr: float = 2.5
    betas: tuple[float, float] = (0.5, 0.97)
    ramp_up: float = 0.0
    ramp_down: float = 1.0
    calibrated: bool = True
    prior: Literal["radius", "linear", "quadratic_increase", "quadratic_curve", "none"] = "radius"
    radius: float = 1.0
    prior_weight: float = 0.1
    prior_offset: float = 0.0
    latent_noise: float = 0.02
    noise_maps: bool = False
    pixel_weight: float = 0.1
    identity_weight: float = 0.0
    from_neutral: bool = False

    def __post_init__(self) -> None:
        require_positive(steps=self.steps, lr=self.lr, radius=self.radius, ramp_down=self.ramp_down)
        require(self.space in get_args(Space), f"space must be one of {', '.join(get_args(Space))}, not {self.space!r}")
        require(all(0 <= beta < 1 for beta in self.betas), "betas must be in [0, 1)")
        require(self.calibrated or self.prior != "radius", "the radius prior needs the calibrated search")


@dataclass
class Projected:
    """A batch of results; `noise` is None where the generator's constant noise was kept."""

    w: Tensor
    noise: list[Tensor] | None
    images: Tensor
    lpips: Tensor
    mahalanobis: Tensor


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
        self.generator = generator
        self.lpips = lpips
        self.method = method
        self.identity = identity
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
        return calibrate(self.generator, self.prior, self.search_lpips, self.dtype, self.visible)

    def project(self, targets: Tensor, seeds: list[int], starts: Sequence[Tensor | None] = ()) -> Projected:
        """Images [B, 3, H, W] in [-1, 1]. Each has its own seed, so its batch does not matter, and maybe a start."""
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast(targets.device.type, enabled=False):
            targets = targets.clone()
            w, noise = self._search(targets, [torch.Generator().manual_seed(seed) for seed in seeds], starts)
            with torch.no_grad():
                images = self.generator.synthesize(w, noise or "constant").clamp(-1, 1)
                return Projected(w, noise or None, images, self.lpips(images, targets), self.prior.distance(w))

    def _search(
        self, targets: Tensor, streams: list[torch.Generator], starts: Sequence[Tensor | None]
    ) -> tuple[Tensor, list[Tensor]]:
        method, generator, lpips = self.method, self.generator, self.search_lpips

        def normal(*shape: int) -> Tensor:
            return torch.stack([torch.randn(shape, generator=stream) for stream in streams]).to(targets.device)

        steps = method.steps or (150 if generator.config.resolution <= 32 else 50)
        # Long first steps leave the encoder's guess, and a short search has no time to find its way back.
        peak = method.lr * min(steps / FULL_RATE_STEPS, 1) if method.calibrated else method.lr
        x = self._starting_point(targets, starts).requires_grad_()
        sizes = generator.synthesis.noise_sizes if method.noise_maps and generator.config.noise else []
        noise = [normal(size, size).requires_grad_() for size in sizes]
        noise_optimizer = torch.optim.Adam(noise, fused=True) if noise else None
        adam = _Adam(method.betas, self._step_scales())
        with torch.no_grad():
            target_features = lpips.features(targets)
            person = self.identity(targets) if self.identity and method.identity_weight else None

        for step in progress_bar("Searching", steps, visible=False, iterable=range(steps)):
            w = self._to_w(x)
            jitter = method.latent_noise * self.prior.scales.norm() * max(1 - step / steps / 0.75, 0) ** 2
            images = generator.synthesize(
                w + jitter * normal(*w.shape[1:]) if method.latent_noise else w, noise or "constant", self.dtype
            )
            loss = lpips.distance(lpips.features(images), target_features)
            if method.pixel_weight:
                loss = loss + method.pixel_weight * (images - targets).square().mean((1, 2, 3))
            if method.prior not in ("radius", "none"):
                factor = losses.prior_factor(method.prior, step, steps, method.prior_offset)
                loss = loss + method.prior_weight * factor * self.prior.distance(w)
            if noise:
                loss = loss + NOISE_PENALTY * losses.noise_correlation(noise)
            if self.identity and person is not None:
                likeness = (self.identity(images) * person).sum(1)
                require(
                    likeness.requires_grad,
                    f"{self.identity.record.name} has no gradients, so identity_weight cannot use it",
                )
                loss = loss + method.identity_weight * (1 - likeness)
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
            self.calibration.encode(targets) @ self.calibration.basis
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
