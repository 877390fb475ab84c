"""GAN-Control's first phase: a GAN whose generator also learns to keep each attribute in its own part."""

import math
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import torch
from torch import Tensor

from ganformer.control.margins import Margins, measure_margins
from ganformer.data.image_sets import random_subset
from ganformer.errors import require, require_positive
from ganformer.imaging.pixels import from_uint8
from ganformer.latents.layout import Pairing, pair_sources
from ganformer.latents.seeds import derive_seed, seeded
from ganformer.lightning_modules.gan import GAN, Draw
from ganformer.losses.contrastive import contrastive_loss, coverage_loss, matching_loss, seeding_loss
from ganformer.losses.objectives import Batch, Report, Terms
from ganformer.networks.config import GeneratorConfig
from ganformer.networks.part_mapping import REAL_VALUES, PartMappings, ValueMapping
from ganformer.predictors.panel import Panel, PredictorNames, renamed, trusted_names
from ganformer.predictors.roles import storable_name
from ganformer.progress import progress_bar, report
from ganformer.sampling.ranks import ALL_RANKS

LATENT_STREAM, NOISE_STREAM = 2**32, 2**32 + 1  # No rank has these numbers.


@dataclass
class Control:
    """The losses that tie attributes to the generator's parts.

    Args:
        predictors: For each controlled part, its predictor or a list of them. A part with `none` takes what is left.
        weight: The weight of each part's loss, in which random pairs of real images lie 1 apart.
        weights: Factors on that, by part.
        apart: Faces that do not share a part are pushed apart while they are as close as this share of real pairs.
        margins: A part's own lower and upper margin, instead of the measured ones.
        coverage: A factor for the term that keeps each attribute distributed as in real images; the paper has none.
        seeding: A factor for the term that first ties each value to a coordinate of its part; the paper has none.
        seeding_kimg: That term fades out over this time.
        real_images: How many the margins and that distribution are measured on.
        pairing: `dense` pairs every face for every part; `paper` has one pair for each part, and two for identity.
        start_kimg: The losses begin here, once the images are faces that predictors can read.
        end_to_end: The paper's E2E ablation: parts are made from real faces' values, and must reproduce them.
    """

    predictors: PredictorNames = field(default_factory=dict)
    weight: float = 1.0
    weights: dict[str, float] = field(default_factory=dict)
    apart: float = 0.25
    margins: dict[str, tuple[float, float]] = field(default_factory=dict)
    coverage: float = 1.0
    seeding: float = 1.5
    seeding_kimg: float = 200.0
    real_images: int = 512
    pairing: Pairing = "dense"
    start_kimg: float = 0.0
    end_to_end: bool = False

    def __post_init__(self) -> None:
        require(0 < self.apart < 1, f"control.apart must be between 0 and 1, not {self.apart}")
        require(
            min([self.weight, self.coverage, self.seeding, *self.weights.values()]) >= 0,
            "control weights must not be negative",
        )
        require_positive(seeding_kimg=self.seeding_kimg)
        require(self.real_images >= 4, "control.real_images must be at least 4")
        for part in self.weights | self.margins:
            require(part in self.predictors, f"{part} has a weight or margins, but no predictor")
        self.predictors = {part: names for part, names in self.predictors.items() if names != "none"}
        self.weights = {part: weight for part, weight in self.weights.items() if part in self.predictors}
        self.margins = {part: margins for part, margins in self.margins.items() if part in self.predictors}


class ControlledGAN(GAN):
    """A GAN whose latent has named parts.

    Args:
        generator: The generator's settings, with its parts.
        control: The predictors and losses of those parts.
    """

    def __init__(
        self,
        generator: GeneratorConfig = GeneratorConfig(),  # noqa: B008 - never changed; the CLI reads the defaults here
        control: Control = Control(),  # noqa: B008
        **kwargs: Any,
    ) -> None:
        require(control.predictors, "a controlled GAN needs model.control.predictors; start from -c toy-control")
        for part in control.predictors:
            require(part in generator.parts, f"{part} has a predictor, but the parts are {list(generator.parts)}")
        if control.end_to_end and not generator.part_values:
            columns = Panel(control.predictors, "model.control.predictors").columns
            generator = replace(generator, part_values={part: len(names) for part, names in columns.items()})
        super().__init__(generator, **kwargs)
        require(
            not (self.recipe.style_mixing or self.recipe.component_mixing), "mixing would break the pairs; set it to 0"
        )
        require(self.anchoring is None, "GAN-Control's losses do not go with the anchored one; use -c r3gan, not fast")
        require(not self.cuda_graphs, "a controlled GAN cannot be replayed as a CUDA graph")
        self.control = replace(control, predictors=renamed(control.predictors, storable_name))
        self.layout = generator.layout

    @cached_property
    def panel(self) -> Panel:
        return Panel(self.control.predictors, "model.control.predictors")

    def check_start(self, batch_size: int) -> None:
        """Meets an unusable predictor or too small a batch before anything is written."""
        super().check_start(batch_size)
        panel, size = self.panel, self.generator.config.resolution
        self._sources(batch_size)
        for label, reading in panel(torch.zeros(1, 3, size, size, requires_grad=True)).items():
            require(reading.requires_grad, f"the predictor of {label} has no gradients: it can judge, but not train")

    def on_train_start(self) -> None:
        super().on_train_start()
        self.panel.to(self.device)
        self._pairings: dict[int, dict[str, Tensor]] = {}  # By the size of the batch.
        self.margins = self._measure_margins()
        for member in self.panel.members:
            own = self.margins[member.label]
            own.lower, own.upper = self.control.margins.get(member.part, (own.lower, own.upper))
            if not self._from_values(member.label):
                continue
            for generator in (self.generator, self.generator_ema):
                values = cast(ValueMapping, cast(PartMappings, generator.mapping)[member.part]).values
                values.copy_(own.real[torch.arange(REAL_VALUES) % len(own.real)] / own.scale)
        if self.trainer.is_global_zero:
            listing = (f"{label} {own.lower:.2f} and {own.upper:.2f}" for label, own in self.margins.items())
            report(f"Margins: {', '.join(listing)}")

    def _from_values(self, part: str) -> bool:
        return part in self.generator.config.part_values

    def _measure_margins(self) -> dict[str, Margins]:
        """The same on every rank and at every resume, so nothing about real faces needs to be stored."""
        data = self.real_data
        chosen = random_subset(len(data.images), self.control.real_images)
        batches = progress_bar(
            "Measuring margins",
            math.ceil(len(chosen) / self.sampling_batch),
            self.trainer.is_global_zero,
            iterable=data.batches(chosen, self.sampling_batch),
            unit="batch",
        )
        with torch.autocast(self.device.type, enabled=False):
            images = (from_uint8(batch["images"].to(self.device)) for batch in batches)
            return measure_margins(self.panel, images, self.control.apart)

    def _sources(self, count: int) -> dict[str, Tensor]:
        names = self.layout.names if self.control.pairing == "paper" else sorted(self.control.predictors)
        paired = [name for name in names if not self._from_values(name)]
        return pair_sources(count, paired, self.control.pairing)

    def _latents(self, batch: Batch) -> Batch:
        """Every rank draws the whole batch of latents, and takes its own run of it."""
        stream = torch.Generator(self.device).manual_seed(derive_seed(self.seed, LATENT_STREAM, self.step))
        z = torch.randn(self.batch_size, *self.generator.latent_shape, generator=stream, device=self.device)
        if self.batch_size not in self._pairings:
            sources = self._sources(self.batch_size)
            self._pairings[self.batch_size] = {name: own.to(self.device) for name, own in sources.items()}
        self._pairs = self._pairings[self.batch_size]
        if "labels" in batch:  # A class may rightly change any attribute, so only faces of one class are paired.
            labels = ALL_RANKS.join(batch["labels"], self.device)
            faces = torch.arange(self.batch_size, device=self.device)
            self._pairs = {name: own.where(labels[own] == labels, faces) for name, own in self._pairs.items()}
        for name, partners in self._pairs.items():
            z = self.layout.swap(z, z[partners], [name])
        self._z = z
        count = len(batch["images"])
        self._own = slice(self.global_rank * count, (self.global_rank + 1) * count)
        return {"z": self._z[self._own]}

    def _draw(self, batch: Batch, rows: slice) -> Draw:
        """The same rows give the same images, noise and dropout included, however often they are drawn in a step."""
        with seeded(derive_seed(self.seed, NOISE_STREAM, self.step, self._own.start + rows.start), self.device):
            return super()._draw(batch, rows)

    def _generator_terms(self, draw: Draw, batch: Batch, rows: slice) -> Terms:
        """The loss couples the whole batch. So its slope at each reading is found first, from all ranks and
        micro-batches, and each of them then follows its own share of that slope. The gradient is exact."""
        loss, terms = super()._generator_terms(draw, batch, rows)
        if self.kimg < self.control.start_kimg:
            return loss, terms
        readings = self._read(draw.images)
        if rows.start == 0:
            with torch.no_grad():
                later = [self._read(self._draw(batch, chunk).images) for chunk in self._chunks(batch)[1:]]
                chunks = [readings, *later]
                own = {label: torch.cat([chunk[label] for chunk in chunks]) for label in readings}
            self._slopes, self._terms = self._slopes_at({k: ALL_RANKS.join(v, self.device) for k, v in own.items()})
        for label, reading in readings.items():
            loss = loss + self.batch_size * (reading.nan_to_num() * self._slopes[label][self._own][rows]).sum(1)
        return loss, terms | {name: value.expand_as(loss) for name, value in self._terms.items()}

    def _read(self, images: Tensor) -> dict[str, Tensor]:
        return self.panel(images, dtype=self.feature_dtype)

    def _slopes_at(self, readings: dict[str, Tensor]) -> tuple[dict[str, Tensor], Report]:
        total = torch.zeros((), device=self.device)
        terms = {}
        seeding = self.control.seeding * max(1 - (self.kimg - self.control.start_kimg) / self.control.seeding_kimg, 0)
        for member in self.panel.members:
            own, part = self.margins[member.label], member.part
            scaled = readings[member.label].requires_grad_() * own.scale
            weight = self.control.weight * self.control.weights.get(part, 1.0)
            if self._from_values(part):
                term = matching_loss(
                    scaled, cast(PartMappings, self.generator.mapping).picked(self._z, part) * own.scale
                )
            else:
                sources = self._pairs[part]
                term = contrastive_loss(scaled, sources, own.metric, own.lower, own.upper)
                total = total + weight * self.control.coverage * coverage_loss(scaled, sources, own.real)
                if seeding:
                    total = total + weight * seeding * seeding_loss(
                        scaled, self._z[:, -1, self.layout.slices[part]], own.real, own.axes
                    )
            total = total + weight * term
            terms[f"loss/{member.label}"] = term.detach()
        return dict(zip(readings, torch.autograd.grad(total, list(readings.values())), strict=True)), terms

    @classmethod
    def arguments_from(cls, model: dict[str, Any]) -> dict[str, Any]:
        require("control" in model, "this checkpoint is of an uncontrolled model; load it with GAN")
        control = model["control"] | {
            "predictors": trusted_names(model["control"]["predictors"], "model.control.predictors")
        }
        return super().arguments_from(model) | {"control": Control(**control)}

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"control": asdict(self.control)}
