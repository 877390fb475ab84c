"""GAN training. A step is a list of phases: R1, the adversarial game, path length."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.strategies import ParallelStrategy
from torch import Tensor, nn

from ganformer.artifacts.tensor_files import load_weights, with_prefix
from ganformer.errors import require, require_positive
from ganformer.imaging.augmentation import Augmentation
from ganformer.imaging.pixels import from_uint8
from ganformer.inference.devices import FEATURE_DTYPES, compiling_pays
from ganformer.latents.mixing import mix_components, mix_styles, random_cuts
from ganformer.latents.seeds import seeded
from ganformer.lightning_modules.cuda_graphs import CudaGraphs, Phase
from ganformer.lightning_modules.ranks import average_across_ranks
from ganformer.lightning_modules.recipe import Recipe
from ganformer.lightning_modules.scheduled import ScheduledModule
from ganformer.losses import adversarial
from ganformer.losses.balance import component_imbalance
from ganformer.networks.config import DiscriminatorConfig, GeneratorConfig
from ganformer.networks.discriminator import Discriminator
from ganformer.networks.generator import Generator
from ganformer.networks.synthesis import Trace

AUGMENT_INTERVAL = 4
PATH_LENGTH_DECAY = 0.01
WORTH_COMPILING = 200  # kimg; a guess at where compiling starts to pay, not yet measured on a GPU.
Report = dict[str, Tensor]
Fakes = tuple[Tensor, Tensor | None]  # Images and, if it is penalised, the imbalance of their attention.


class GAN(ScheduledModule):
    """A GANformer or StyleGAN2 with its discriminator.

    Args:
        generator: The generator's settings.
        discriminator: The discriminator's settings.
        recipe: Losses, optimisers and averaging.
        kimg: Training stops after this many thousand real images.
        seed: Decides the initial weights and every random number in training.
        micro_batch: Most images on a device at once, in training and evaluation; by default its whole batch.
        compile: Run the adversarial phase through `torch.compile`; by default on a GPU with a compiler, from 200 kimg.
        cuda_graphs: Replay each phase as a CUDA graph, when training on one GPU. Not yet tried on hardware.
    """

    path_length_mean: Tensor
    real_sign_sum: Tensor

    def __init__(
        self,
        generator: GeneratorConfig = GeneratorConfig(),  # noqa: B008 - never changed; the CLI reads the defaults here
        discriminator: DiscriminatorConfig = DiscriminatorConfig(),  # noqa: B008
        recipe: Recipe = Recipe(),  # noqa: B008
        kimg: float = 25000,
        seed: int = 0,
        micro_batch: int | None = None,
        compile: bool | None = None,
        cuda_graphs: bool = False,
    ) -> None:
        super().__init__(kimg, seed)
        require(generator.resolution == discriminator.resolution, "both networks must have the same resolution")
        require_positive(micro_batch=micro_batch)
        require(not (cuda_graphs and recipe.cooldown), "a CUDA graph has fixed learning rates; set cooldown to 0")
        self.automatic_optimization = False
        self.recipe, self.micro_batch = recipe, micro_batch
        self._relativistic, self._real_logits = recipe.loss == "relativistic", dict[int, Tensor]()
        self.compiles, self.cuda_graphs = compile, cuda_graphs
        with seeded(seed):
            self.generator, self.discriminator = Generator(generator), Discriminator(discriminator)
        self.generator_ema = copy.deepcopy(self.generator).eval().requires_grad_(False)
        self.generator_ema.batch_limit = micro_batch
        self.augmentation = Augmentation(generator.resolution, recipe.augment_probability)
        self.register_buffer("path_length_mean", torch.zeros(()))
        self.register_buffer("real_sign_sum", torch.zeros(()))

    @property
    def sampling_batch(self) -> int:
        return self.micro_batch or 32

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [
            torch.optim.Adam([weight for weight in network.parameters() if weight.requires_grad], fused=True)
            for network in (self.generator, self.discriminator)
        ]

    def on_train_start(self) -> None:
        super().on_train_start()
        trainer = self.trainer
        require(
            trainer.precision in FEATURE_DTYPES, f"precision must be 32-true or bf16-mixed, not {trainer.precision}"
        )
        self.feature_dtype = FEATURE_DTYPES[trainer.precision]
        graphed = self.cuda_graphs and self.device.type == "cuda" and trainer.world_size == 1
        # Set after any resume, which would otherwise bring back the stored rates.
        self._set_adam(capturable=graphed)
        if self.recipe.augment != "adaptive":
            self.augmentation.probability.fill_(self.recipe.augment_probability)

        # torch.compile has no second derivative, so the regularisers call the networks directly.
        self._fast_fakes, self._fast_logits = self._fakes, self._logits
        if self.compiles or (
            self.compiles is None and self.total_kimg >= WORTH_COMPILING and compiling_pays(self.device)
        ):
            self._fast_fakes = torch.compile(self._fakes, dynamic=False)
            self._fast_logits = torch.compile(self._logits, dynamic=False)
        phases: list[tuple[Phase, int]] = [(self._adversarial_phase, 1)]
        if self.recipe.r1_gamma != 0:
            phases.insert(0, (self._r1_phase, self.recipe.r1_interval))
        if self.recipe.path_length_weight:
            phases.append((self._path_length_phase, self.recipe.path_length_interval))
        graphs = CudaGraphs() if graphed else None
        self._phases = [(graphs.wrap(phase) if graphs else phase, interval) for phase, interval in phases]
        self._averaged: tuple[list[Tensor], list[Tensor]] = (
            list(self.generator_ema.parameters()),
            list(self.generator.parameters()),
        )

    def _set_adam(self, **more: bool) -> None:
        for optimizer, network in zip(self.trainer.optimizers, ("generator", "discriminator"), strict=True):
            settings = self.recipe.adam_settings(network, self.kimg / self.total_kimg)  # type: ignore[arg-type]
            optimizer.param_groups[0].update(settings, **more)

    def training_step(self, batch: dict[str, Any]) -> Report:
        images = from_uint8(batch["images"])
        self.begin_step(len(images))
        if self.recipe.cooldown:
            self._set_adam()
        strategy = self.trainer.strategy
        local_backward = strategy.block_backward_sync() if isinstance(strategy, ParallelStrategy) else nullcontext()
        report: Report = {}
        # The networks choose what runs in bfloat16; autocast would also lower latents and gradients.
        with local_backward, torch.autocast(self.device.type, enabled=False):
            for phase, interval in self._phases:
                if self.step % interval == 0:
                    report |= phase(images)
        self.end_step()
        with torch.no_grad():
            torch._foreach_lerp_(*self._averaged, self.recipe.ema_weight(self.images_seen, self.batch_size))
            if self.recipe.augment == "adaptive":
                self._adapt_augmentation(report["scores/real_sign"])
                report["augment/probability"] = self.augmentation.probability.clone()
        return report

    def _adversarial_phase(self, images: Tensor) -> Report:
        chunks = self._chunks(len(images))
        # One generator pass serves both updates, unless micro-batches mean that its graph does not fit in memory.
        shared = self._draw(chunks[0]) if len(chunks) == 1 else None

        def discriminator_terms(rows: slice) -> tuple[Tensor, Report]:
            with torch.no_grad():
                fake = (shared or self._draw(rows))[0].detach()
            real_logits, fake_logits = self._fast_logits(torch.cat([images[rows], fake]), 2).chunk(2)
            self._real_logits[rows.start] = real_logits.detach()
            objective = adversarial.relativistic_loss if self._relativistic else adversarial.discriminator_loss
            loss = objective(real_logits, fake_logits)
            lead = real_logits - fake_logits if self._relativistic else real_logits  # Only that difference is learned.
            scores = {"scores/real": real_logits, "scores/fake": fake_logits, "scores/real_sign": lead.sign()}
            return loss, {"loss/discriminator": loss} | scores

        def generator_terms(rows: slice) -> tuple[Tensor, Report]:
            return self._generator_terms(shared or self._draw(rows), rows)

        report = self._update(self.discriminator, discriminator_terms, images)
        with _frozen(self.discriminator):
            return report | self._update(self.generator, generator_terms, images)

    def _generator_terms(self, fakes: Fakes, rows: slice) -> tuple[Tensor, Report]:
        images, imbalance = fakes
        logits = self._fast_logits(images, 1)
        if self._relativistic:
            # The real logits are those of just before the discriminator's update, which saves a pass.
            loss = adversarial.relativistic_loss(logits, self._real_logits[rows.start])
        else:
            loss = adversarial.generator_loss(logits)
        report = {"loss/generator": loss}
        if imbalance is None:
            return loss, report
        return loss + self.recipe.component_balance * imbalance, report | {"loss/imbalance": imbalance}

    def _r1_phase(self, images: Tensor) -> Report:
        gamma = self.recipe.r1_gamma or adversarial.default_r1_gamma(images.shape[-1], self.batch_size)

        def terms(rows: slice) -> tuple[Tensor, Report]:
            sets = [images[rows]]
            if self._relativistic:
                with torch.no_grad():
                    sets.append(self._fakes(self._mixed_latents(len(sets[0])))[0])
            both = torch.cat(sets).requires_grad_()
            penalties = adversarial.gradient_penalty(self._logits(both, len(sets)), both).view(len(sets), -1)
            report = dict(zip(("loss/r1", "loss/r2"), penalties, strict=False))
            return penalties.sum(0) * (gamma / 2 * self.recipe.r1_interval), report

        return self._update(self.discriminator, terms, images)

    def _path_length_phase(self, images: Tensor) -> Report:
        weight = self.recipe.path_length_weight * self.recipe.path_length_interval

        def terms(rows: slice) -> tuple[Tensor, Report]:
            half = max((rows.stop - rows.start) // 2, 1)  # Second derivatives need room.
            w_plus = self._mixed_latents(half)
            lengths = adversarial.path_lengths(self.generator.synthesize(w_plus, "random", self.feature_dtype), w_plus)
            penalty = (lengths - self.path_length_mean).square()
            return penalty * weight, {"loss/path_length": penalty, "scores/path_length": lengths}

        report = self._update(self.generator, terms, images)
        self.path_length_mean.lerp_(report["scores/path_length"], PATH_LENGTH_DECAY)
        return report

    def _update(self, network: nn.Module, terms: Callable[[slice], tuple[Tensor, Report]], images: Tensor) -> Report:
        """One optimiser step on the mean of `terms` over all micro-batches and ranks."""
        optimizer = self.trainer.optimizers[network is self.discriminator]
        totals = images.new_zeros(())
        for rows in self._chunks(len(images)):
            loss, report = terms(rows)
            share = (rows.stop - rows.start) / len(images)
            (loss.mean() * share).backward()
            totals = totals + torch.stack([value.detach() for value in report.values()]).mean(1) * share
        gradients = [weight.grad for weight in optimizer.param_groups[0]["params"] if weight.grad is not None]
        average_across_ranks([*gradients, totals])
        optimizer.step()
        optimizer.zero_grad()
        return dict(zip(report, totals, strict=True))

    def _chunks(self, count: int) -> list[slice]:
        size = self.micro_batch or count
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def _draw(self, rows: slice) -> Fakes:
        return self._fast_fakes(self._mixed_latents(rows.stop - rows.start))

    def _mixed_latents(self, count: int) -> Tensor:
        generator, recipe, device = self.generator, self.recipe, self.generator.device
        draws = 2 if recipe.style_mixing or recipe.component_mixing else 1
        w = generator.map(torch.randn(draws * count, *generator.latent_shape, device=device))
        first, second, styles = w[:count], w[-count:], generator.style_count
        if recipe.component_mixing:
            cuts = random_cuts(count, generator.latent_shape[0], recipe.component_mixing, device)
            first = mix_components(first, second, cuts)
        return mix_styles(first, second, random_cuts(count, styles, recipe.style_mixing, device), styles)

    def _fakes(self, w: Tensor) -> Fakes:
        trace = Trace() if self.recipe.component_balance and self.generator.config.components else None
        images = self.generator.synthesize(w, "random", self.feature_dtype, trace)
        return images, None if trace is None else component_imbalance(trace.attention)

    def _logits(self, images: Tensor, sets: int) -> Tensor:
        if self.recipe.augment != "none":
            images = self.augmentation(images)
        return self.discriminator(images, sets, self.feature_dtype)

    def _adapt_augmentation(self, real_sign: Tensor) -> None:
        self.real_sign_sum += real_sign
        if self.step % AUGMENT_INTERVAL == 0:
            overfitting = (self.real_sign_sum / AUGMENT_INTERVAL - self.recipe.augment_target).sign()
            rate = self.batch_size * AUGMENT_INTERVAL / (self.recipe.augment_kimg * 1000)
            self.augmentation.probability.add_(overfitting, alpha=rate).clamp_(0, 1)
            self.real_sign_sum.zero_()

    def settings(self) -> dict[str, Any]:
        return {
            "generator": asdict(self.generator.config),
            "discriminator": asdict(self.discriminator.config),
            "recipe": asdict(self.recipe),
            "micro_batch": self.micro_batch,
            "compile": self.compiles,
            "cuda_graphs": self.cuda_graphs,
        }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.generator_ema.estimate_w_mean()  # In place, so the state already in `checkpoint` sees it.
        super().on_save_checkpoint(checkpoint)

    def load_for_evaluation(self, checkpoint: dict[str, Any], source: str | Path) -> None:
        load_weights(self.generator_ema, with_prefix(checkpoint["state_dict"], "generator_ema"), source)

    def fine_tune_from(self, checkpoint: dict[str, Any], source: str | Path) -> None:
        """The averaged generator is the better one, so training goes on from it."""
        state = with_prefix(checkpoint["state_dict"], "generator_ema")
        if self.generator.config.parts and not with_prefix(state, "mapping.parts"):
            # An undivided mapping mixes what must stay apart, so only the synthesis network carries over.
            synthesis = with_prefix(state, "synthesis")
            state = self.generator.state_dict() | {f"synthesis.{name}": value for name, value in synthesis.items()}
        load_weights(self.generator_ema, state, source)
        self.generator.load_state_dict(self.generator_ema.state_dict())
        load_weights(self.discriminator, with_prefix(checkpoint["state_dict"], "discriminator"), source)


@contextmanager
def _frozen(network: nn.Module) -> Iterator[None]:
    network.requires_grad_(False)
    try:
        yield
    finally:
        network.requires_grad_(True)
