"""GAN training. A step is a list of phases: R1, the adversarial game, path length."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from pytorch_lightning.strategies import ParallelStrategy
from torch import Tensor, nn
from torch.optim import Optimizer

from ganformer.errors import require
from ganformer.imaging.pixels import from_uint8
from ganformer.latents.mixing import mix_components, mix_styles, random_cuts
from ganformer.lightning_modules.compiling import CheckedPhase
from ganformer.lightning_modules.cuda_graphs import CudaGraphs, Phase
from ganformer.lightning_modules.gan_networks import GanNetworks
from ganformer.lightning_modules.plain_data import PlainData, images_in, labels_in
from ganformer.losses import adversarial
from ganformer.losses.anchored import Anchored
from ganformer.losses.balance import component_imbalance
from ganformer.losses.objectives import Batch, Judge, Logistic, Objective, Relativistic, Report, Terms, Views
from ganformer.networks.critic import Critic
from ganformer.networks.synthesis import Trace
from ganformer.sampling.batches import default_batch_size
from ganformer.sampling.devices import FEATURE_DTYPES, compiling_pays
from ganformer.sampling.ranks import ALL_RANKS

AUGMENT_INTERVAL = 4
PATH_LENGTH_DECAY = 0.01
WORTH_COMPILING = 200  # kimg; a guess at where compiling starts to pay, not yet measured on a GPU.


@dataclass
class Draw:
    """The generator's images for some rows of a batch and, if it is penalised, the imbalance of their attention."""

    images: Tensor
    imbalance: Tensor | None
    views: Views


class GAN(GanNetworks):
    """A GANformer or StyleGAN2, trained against its discriminator. The arguments are those of `GanNetworks`."""

    objective: Objective
    _plain_data: PlainData | None = None

    @property
    def sampling_batch(self) -> int:
        return default_batch_size(self.generator_ema, "judge")

    @property
    def real_data(self) -> Any:
        """The `ImageData`, or else a view of the user's DataLoader that can serve as one."""
        trainer = self.trainer
        if hasattr(trainer.datamodule, "batches"):  # type: ignore[attr-defined]
            return trainer.datamodule  # type: ignore[attr-defined]
        loaders = {
            "fit": trainer.train_dataloader,
            "validate": trainer.val_dataloaders,
            "test": trainer.test_dataloaders,
        }
        loader = loaders[str(trainer.state.fn and trainer.state.fn.value)]
        if self._plain_data is None or self._plain_data.images.dataset is not getattr(loader, "dataset", None):
            self._plain_data = PlainData(loader, self.generator.config.resolution, self.generator.config.classes)
        return self._plain_data

    def configure_optimizers(self) -> list[Optimizer]:
        return [
            torch.optim.Adam([weight for weight in network.parameters() if weight.requires_grad], fused=True)
            for network in (self.generator, self.discriminator)
        ]

    def check_start(self, batch_size: int) -> None:
        """Meets a missing or unusable frozen network before anything is written."""
        self._check_objective()
        if self.anchoring is not None:
            self.anchoring.reader.check_gradients()

    def on_train_start(self) -> None:
        super().on_train_start()
        trainer = self.trainer
        require(
            trainer.precision in FEATURE_DTYPES, f"precision must be 32-true or bf16-mixed, not {trainer.precision}"
        )
        self.feature_dtype = FEATURE_DTYPES[trainer.precision]
        self.generator_optimizer, self.discriminator_optimizer = trainer.optimizers
        graphs = CudaGraphs() if self.cuda_graphs and self.device.type == "cuda" and trainer.world_size == 1 else None
        for optimizer in trainer.optimizers:  # A graph sees a rate change only if it is a tensor on the device.
            rate = torch.zeros((), device=self.device) if graphs else 0.0
            optimizer.param_groups[0].update(lr=rate, capturable=graphs is not None)
        # Set after any resume, which would otherwise bring back the stored rates.
        self._set_adam()
        if self.recipe.augment != "adaptive":
            self.augmentation.probability.fill_(self.recipe.augment_probability)
        self._count_classes()
        self.objective = self._choose_objective()

        # torch.compile has no second derivative, so the regularisers call the networks directly.
        long_run = self.total_kimg >= WORTH_COMPILING
        compiles = long_run and compiling_pays(self.device) if self.compiles is None else self.compiles
        self._fast_fakes = torch.compile(self._fakes, dynamic=False) if compiles else self._fakes
        self._fast_logits = torch.compile(self._logits, dynamic=False) if compiles else self._logits
        game: Phase = self._adversarial_phase
        if compiles:
            self.objective.compile()
            game = CheckedPhase(game, self)
        phases: list[tuple[Phase, int]] = [(game, 1)]
        if self.recipe.r1_gamma != 0:
            phases.insert(0, (self._r1_phase, self.recipe.r1_interval))
        if self.objective.tallies:
            phases.append((self._settling_phase, 1))
        if self.recipe.path_length_weight:
            phases.append((self._path_length_phase, self.recipe.path_length_interval))
        self._phases = [(graphs.wrap(phase) if graphs else phase, interval) for phase, interval in phases]
        self._warm_up = [(graphs.wrap(self._warm_up_phase) if graphs else self._warm_up_phase, 1)]
        self._averaged: tuple[list[Tensor], list[Tensor]] = (
            list(self.generator_ema.parameters()),
            list(self.generator.parameters()),
        )

    def _count_classes(self) -> None:
        classes, data = self.generator.config.classes, self.real_data
        if isinstance(data, PlainData) and not (classes and data.images.indexable):
            return
        found = getattr(data.images, "classes", [])
        require(found == classes, f"the generator's classes are {classes}, but those of the images are {found}")
        if classes:
            counts = torch.from_numpy(np.bincount(data.images.labels, minlength=len(classes)))
            for generator in (self.generator, self.generator_ema):
                generator.class_shares.copy_(counts / counts.sum())

    def _check_objective(self) -> None:
        needed = self._needs_own_objective
        require(self.own_objective or not needed, f"this run was trained with {needed}; give that objective again")

    def _choose_objective(self) -> Objective:
        self._check_objective()
        if self.own_objective is not None:
            return self.own_objective
        if self.anchoring is not None:
            return self.anchoring.objective(
                self.trainer, self.real_data, self.total_kimg * 1000, self.sampling_batch, self.feature_dtype
            )
        return Relativistic() if self.recipe.loss == "relativistic" else Logistic()

    def _set_adam(self) -> None:
        for optimizer, network in zip(self.trainer.optimizers, ("generator", "discriminator"), strict=True):
            settings = self.recipe.adam_settings(network, self.kimg / self.total_kimg)  # type: ignore[arg-type]
            group = optimizer.param_groups[0]
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(settings.pop("lr"))
            group.update(settings)

    def training_step(self, batch: Any) -> Report:
        data = self.real_data
        plain = isinstance(data, PlainData)
        inputs = {"images": data.images.standardised(images_in(batch)) if plain else from_uint8(batch["images"])}
        if classes := self.generator.config.classes:  # Each fake takes the class of the real image in its row.
            inputs["labels"] = labels_in(batch, classes) if plain else batch["labels"]
        if self.anchoring is not None:
            inputs["codes"] = self.anchoring.codes_for(batch, inputs["images"], inputs.get("labels"))
        self.begin_step(len(inputs["images"]))
        if self.recipe.cooldown:
            self._set_adam()
        self.objective.advance(self.kimg / self.total_kimg)
        strategy = self.trainer.strategy
        local_backward = strategy.block_backward_sync() if isinstance(strategy, ParallelStrategy) else nullcontext()
        report: Report = {}
        # The networks choose what runs in bfloat16; autocast would also lower latents and gradients.
        with local_backward, torch.autocast(self.device.type, enabled=False):
            for phase, interval in self._warm_up if self.kimg < self.objective.warm_up_kimg else self._phases:
                if self.step % interval == 0:
                    report |= phase(inputs)
        self.end_step()
        with torch.no_grad():
            torch._foreach_lerp_(*self._averaged, self.recipe.ema_weight(self.images_seen, self.batch_size))
            if self.recipe.augment == "adaptive":
                require("scores/real_sign" in report, "adaptive augmentation needs the objective's scores/real_sign")
                self._adapt_augmentation(report["scores/real_sign"])
                report["augment/probability"] = self.augmentation.probability.clone()
        # With no gradients this changes no weight. It counts one `global_step`, however many phases have run.
        self.optimizers()[0].step()  # type: ignore[index]
        self.log_step(report)
        return report

    def _warm_up_phase(self, batch: Batch) -> Report:
        objective = self.objective
        assert isinstance(objective, Anchored)
        batch = batch | self._latents(batch)

        def terms(rows: slice) -> Terms:
            own = _rows(batch, rows)
            return objective.warm_up_terms(own, self._fakes(self._mixed(own["z"], own.get("labels")))[0])

        return self._update(self.generator_optimizer, terms, batch)

    def _adversarial_phase(self, batch: Batch) -> Report:
        batch = batch | self._latents(batch)
        chunks = self._chunks(batch)
        # One generator pass serves both updates, unless micro-batches mean that its graph does not fit in memory.
        shared = self._draw(batch, chunks[0]) if len(chunks) == 1 else None
        verdicts: list[Report] = []

        def discriminator_terms(rows: slice) -> Terms:
            with torch.no_grad():
                views = (shared or self._draw(batch, rows)).views
            loss, report = self.objective.discriminator_terms(self._judge(batch, rows), views)
            verdicts.append({name: values.detach() for name, values in report.items()})
            return loss, report

        report = self._update(self.discriminator_optimizer, discriminator_terms, batch)
        batch = batch | {name: torch.cat([verdict[name] for verdict in verdicts]) for name in report}

        def generator_terms(rows: slice) -> Terms:
            return self._generator_terms(shared or self._draw(batch, rows), batch, rows)

        with _frozen(self.discriminator):
            return report | self._update(self.generator_optimizer, generator_terms, batch)

    def _generator_terms(self, draw: Draw, batch: Batch, rows: slice) -> Terms:
        loss, report = self.objective.generator_terms(self._judge(batch, rows), draw.views, _rows(batch, rows))
        if draw.imbalance is None:
            return loss, report
        return loss + self.recipe.component_balance * draw.imbalance, report | {"loss/imbalance": draw.imbalance}

    def _settling_phase(self, batch: Batch) -> Report:
        ALL_RANKS.average(self.objective.tallies)
        return self.objective.settle(self.batch_size)

    def _r1_phase(self, batch: Batch) -> Report:
        images = batch["images"]
        gamma = self.recipe.gamma(images.shape[-1], self.batch_size)

        def terms(rows: slice) -> Terms:
            sets = [images[rows]]
            labels = _labels(batch, rows)
            if self.objective.penalises_fakes:
                with torch.no_grad():
                    sets.append(self._fakes(self._mixed(self._random_z(len(sets[0])), labels))[0])
            both = torch.cat(sets).requires_grad_()
            penalties = adversarial.gradient_penalty(self._logits([both], len(sets), labels), both).view(len(sets), -1)
            report = dict(zip(("loss/r1", "loss/r2"), penalties, strict=False))
            return penalties.sum(0) * (gamma / 2 * self.recipe.r1_interval), report

        return self._update(self.discriminator_optimizer, terms, batch)

    def _path_length_phase(self, batch: Batch) -> Report:
        weight = self.recipe.path_length_weight * self.recipe.path_length_interval

        def terms(rows: slice) -> Terms:
            half = max((rows.stop - rows.start) // 2, 1)  # Second derivatives need room.
            w_plus = self._mixed(self._random_z(half), _labels(batch, slice(rows.start, rows.start + half)))
            lengths = adversarial.path_lengths(self.generator.synthesize(w_plus, "random", self.feature_dtype), w_plus)
            penalty = (lengths - self.path_length_mean).square()
            return penalty * weight, {"loss/path_length": penalty, "scores/path_length": lengths}

        report = self._update(self.generator_optimizer, terms, batch)
        self.path_length_mean.lerp_(report["scores/path_length"], PATH_LENGTH_DECAY)
        return report

    def _update(self, optimizer: Optimizer, terms: Callable[[slice], Terms], batch: Batch) -> Report:
        """One optimiser step on the mean of `terms` over all micro-batches and ranks."""
        totals = batch["images"].new_zeros(())
        for rows in self._chunks(batch):
            loss, report = terms(rows)
            share = (rows.stop - rows.start) / len(batch["images"])
            (loss.mean() * share).backward()
            totals = totals + torch.stack([value.detach() for value in report.values()]).mean(1) * share
        gradients = [weight.grad for weight in optimizer.param_groups[0]["params"] if weight.grad is not None]
        ALL_RANKS.average([*gradients, totals])
        optimizer.step()
        optimizer.zero_grad()
        return dict(zip(report, totals, strict=True))

    def _chunks(self, batch: Batch) -> list[slice]:
        count = len(batch["images"])
        size = self.micro_batch or count
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def _latents(self, batch: Batch) -> Batch:
        return self.objective.latents(batch, self.generator.latent_shape)

    def _draw(self, batch: Batch, rows: slice) -> Draw:
        own = _rows(batch, rows)
        images, imbalance = self._fast_fakes(self._mixed(own["z"], own.get("labels")))
        return Draw(images, imbalance, self.objective.views(own, images))

    def _random_z(self, count: int) -> Tensor:
        return torch.randn(count, *self.generator.latent_shape, device=self.generator.device)

    def _mixed(self, z: Tensor, labels: Tensor | None) -> Tensor:
        """W+, of which some may come from other, random latents of the same class."""
        generator = self.generator
        recipe = self.recipe
        count = len(z)
        if not (recipe.style_mixing or recipe.component_mixing):
            return generator.map(z, labels=labels)[:, None].expand(-1, generator.style_count, -1, -1)
        labels = None if labels is None else labels.repeat(2)
        first, second = generator.map(torch.cat([z, self._random_z(count)]), labels=labels).chunk(2)
        if recipe.component_mixing:
            cuts = random_cuts(count, generator.latent_shape[0], recipe.component_mixing, z.device)
            first = mix_components(first, second, cuts)
        cuts = random_cuts(count, generator.style_count, recipe.style_mixing, z.device)
        return mix_styles(first, second, cuts, generator.style_count)

    def _fakes(self, w: Tensor) -> tuple[Tensor, Tensor | None]:
        trace = Trace() if self.recipe.component_balance and self.generator.config.components else None
        images = self.generator.synthesize(w, "random", self.feature_dtype, trace)
        return images, None if trace is None else component_imbalance(trace.attention)

    def _judge(self, batch: Batch, rows: slice) -> Judge:
        return partial(self._fast_logits, labels=_labels(batch, rows))

    def _logits(self, views: list[Tensor], sets: int, labels: Tensor | None) -> Tensor:
        labels = None if labels is None else labels.repeat(sets)
        if isinstance(self.discriminator, Critic):
            return self.discriminator(views, self.feature_dtype, labels)
        images = views[0] if self.recipe.augment == "none" else self.augmentation(views[0])
        return self.discriminator(images, sets, self.feature_dtype, labels)

    def _adapt_augmentation(self, real_sign: Tensor) -> None:
        self.real_sign_sum += real_sign
        if self.step % AUGMENT_INTERVAL == 0:
            overfitting = (self.real_sign_sum / AUGMENT_INTERVAL - self.recipe.augment_target).sign()
            rate = self.batch_size * AUGMENT_INTERVAL / (self.recipe.augment_span(self.total_kimg) * 1000)
            self.augmentation.probability.add_(overfitting, alpha=rate).clamp_(0, 1)
            self.real_sign_sum.zero_()


def _rows(batch: Batch, rows: slice) -> Batch:
    return {name: values[rows] for name, values in batch.items()}


def _labels(batch: Batch, rows: slice) -> Tensor | None:
    return batch["labels"][rows] if "labels" in batch else None


@contextmanager
def _frozen(network: nn.Module) -> Iterator[None]:
    network.requires_grad_(False)
    try:
        yield
    finally:
        network.requires_grad_(True)
