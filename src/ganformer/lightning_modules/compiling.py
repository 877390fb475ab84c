"""Trusting `torch.compile` only once it has given the gradients that eager code gives."""

from typing import TYPE_CHECKING, Any, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.latents.seeds import seeded
from ganformer.lightning_modules.cuda_graphs import Phase
from ganformer.losses.objectives import Batch, Report
from ganformer.progress import report

if TYPE_CHECKING:
    from ganformer.lightning_modules.gan import GAN

# The least cosine between the two gradients of a network. Fused kernels round differently.
AGREEMENT = {torch.float32: 0.99, torch.bfloat16: 0.9}


class Rehearsal:
    """Stands in for an optimiser: it keeps the gradient, and changes no weight."""

    gradient: Tensor

    def __init__(self, optimizer: torch.optim.Optimizer) -> None:
        self.param_groups: list[dict[str, Any]] = optimizer.param_groups
        self.zero_grad = optimizer.zero_grad

    def step(self) -> None:
        weights = self.param_groups[0]["params"]
        self.gradient = torch.cat([weight.grad.flatten() for weight in weights if weight.grad is not None])


class CheckedPhase:
    """A GAN's phase that calls compiled code, or runs it eagerly if that failed at its first step."""

    def __init__(self, phase: Phase, gan: "GAN") -> None:
        self.phase = phase
        self.gan = gan
        self.stance: Literal["default", "force_eager"] | None = None

    def __call__(self, batch: Batch) -> Report:
        # Compiled code must draw the random numbers that eager code does, or the two could not be compared.
        with torch._inductor.config.patch(fallback_random=True):
            if self.stance is None:
                problem = self._problem(batch)
                self.stance = "force_eager" if problem else "default"
                if problem and self.gan.trainer.is_global_zero:
                    report(f"Training without torch.compile, which {problem}")
            with torch.compiler.set_stance(self.stance):
                return self.phase(batch)

    def _problem(self, batch: Batch) -> str | None:
        with torch.compiler.set_stance("force_eager"):
            expected = self._gradients(batch)
        try:
            compiled = self._gradients(batch)
        except Exception as error:  # Each stage of the compiler has its own errors, and eager code has just worked.
            return f"failed: {' '.join(str(error).split())[:160] or type(error).__name__}"
        cosine = torch.stack([F.cosine_similarity(*pair, dim=0) for pair in zip(compiled, expected, strict=True)]).min()
        return None if cosine >= AGREEMENT[self.gan.feature_dtype] else f"gave other gradients (cosine {cosine:.2f})"

    def _gradients(self, batch: Batch) -> list[Tensor]:
        """Each network's, as the mean over ranks. The networks and the random numbers are left as they were."""
        gan = self.gan
        optimizers = gan.generator_optimizer, gan.discriminator_optimizer
        rehearsals: list[Any] = [Rehearsal(optimizer) for optimizer in optimizers]
        buffers = [buffer.clone() for buffer in gan.discriminator.buffers()]  # A critic's change with each pass.
        gan.generator_optimizer, gan.discriminator_optimizer = rehearsals
        try:
            with seeded(gan.seed, gan.device):
                self.phase(batch)
        finally:
            gan.generator_optimizer, gan.discriminator_optimizer = optimizers
            gan.zero_grad()
            for buffer, before in zip(gan.discriminator.buffers(), buffers, strict=True):
                buffer.copy_(before)
        return [rehearsal.gradient for rehearsal in rehearsals]
