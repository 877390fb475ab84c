"""One generator for GANformer, StyleGAN2 and GAN-Control."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import torch
from torch import Tensor, nn

from ganformer.artifacts.tensor_files import weights_hash
from ganformer.errors import UserError, require
from ganformer.latents.classes import Labels, class_numbers
from ganformer.latents.spaces import require_w, require_z
from ganformer.networks.config import GeneratorConfig
from ganformer.networks.mapping import Mapping
from ganformer.networks.part_mapping import PartMappings
from ganformer.networks.synthesis import Synthesis, Trace

Noise = Literal["constant", "random"] | Sequence[Tensor]
QUIET = 0.1
FACES_PER_CLASS = 512  # The fewest that its mean is taken from.


class Generator(nn.Module):
    """Latents are [B, components + 1, d], the global one last; W+ is [B, style_count, components + 1, d].

    Attributes:
        checks_latents: Refuse a Z given for W, and a W given for Z. It reads a value back from the device.
        batch_limit: If set, helpers that choose a batch size for this generator stay within it.
        checkpoint: What `load_generator` read it from; its controls and segmenter lie beside that.
        training_data: The path of the images that it was trained on, or `toy`, if they are still there.
        framing: The template that `prepare` aligned them to, if any.
        class_column: For a conditional generator, the `data.classes` that it was trained with.
        class_means: Its mean W of each class, which truncation pulls towards.
        class_shares: How common each class was in training. Seeds draw their classes by these.
        chosen_classes: If set, seeds draw evenly from these instead.
    """

    w_mean: Tensor
    class_means: Tensor
    class_shares: Tensor
    class_column: str | None = None
    chosen_classes: list[str] | None = None
    checks_latents = False
    batch_limit: int | None = None
    checkpoint: str | Path | None = None
    training_data: str | None = None
    framing: str | None = None

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self.config = config
        self.latent_shape = (config.components + 1, config.latent_dim)
        mapping, attention = config.mapping, config.attention
        embedded = (mapping.self_attention and mapping.component_positions and mapping.layers > 1) or (
            attention.kind != "centroid" and attention.component_positions
        )
        shape = (config.components, config.latent_dim)
        self.embeddings = nn.Parameter(torch.rand(shape)) if config.components and embedded else None
        self.mapping = PartMappings(config) if config.parts else Mapping(config, *shape)
        self.synthesis = Synthesis(config)
        self.style_count = self.synthesis.style_count
        self.register_buffer("w_mean", torch.zeros(self.latent_shape))
        if count := len(config.classes):
            self.register_buffer("class_means", torch.zeros(count, *self.latent_shape))
            self.register_buffer("class_shares", torch.full([count], 1 / count))
        if config.quiet_start:
            self._quieten()

    @torch.no_grad()
    def _quieten(self) -> None:
        for name, weight in self.synthesis.named_parameters():
            if name.endswith(("style.weight", "attention.output.weight", "rgb.rgb.weight")):
                weight.mul_(QUIET)
        for name, weight in self.mapping.named_parameters():
            if self.config.mapping.shortcut and name.endswith(("global_stack.output.weight", "class_shifts")):
                weight.mul_(QUIET)

    @property
    def device(self) -> torch.device:
        return self.w_mean.device

    def fingerprint(self) -> str:
        """What latents, directions and encoders are stored with, so that another generator refuses them."""
        return weights_hash(self.state_dict())

    def forward(
        self,
        z: Tensor,
        truncation: float = 1.0,
        noise: Noise = "constant",
        dtype: torch.dtype | None = None,
        labels: Labels | None = None,
    ) -> Tensor:
        """Images [B, 3, H, W] in about [-1, 1]. A conditional generator needs `labels`: classes, by number or name."""
        return self._synthesize(self.map(z, truncation, labels), noise, dtype, None)

    def map(self, z: Tensor, truncation: float = 1.0, labels: Labels | None = None) -> Tensor:
        if z.shape[1:] != self.latent_shape:
            raise UserError(f"z must have shape {['B', *self.latent_shape]}, not {list(z.shape)}")
        if self.checks_latents and not torch.compiler.is_compiling():
            require_z(z, self.w_mean)
        numbers = self._numbers(labels, z)
        return self.truncate(self.mapping(z, self.embeddings, numbers), truncation, numbers)

    def truncate(self, w: Tensor, truncation: float, labels: Tensor | None = None) -> Tensor:
        """Towards the mean of each face's class or, without `labels`, of all faces."""
        if truncation == 1:
            return w
        return (self.w_mean if labels is None else self.class_means[labels]).lerp(w, truncation)

    def _numbers(self, labels: Labels | None, z: Tensor) -> Tensor | None:
        classes = self.config.classes
        if labels is None:
            require(not classes, f"this generator is conditional: give `labels=`, from 0 to {len(classes) - 1}")
            return None
        require(classes, "this generator has no classes, so it takes no labels")
        trusted = isinstance(labels, Tensor) and (not self.checks_latents or torch.compiler.is_compiling())
        numbers = labels if trusted else class_numbers(labels, classes)
        assert isinstance(numbers, Tensor)
        if numbers.ndim == 0:
            numbers = numbers.expand(z.shape[0])
        require(numbers.shape == z.shape[:1], f"labels must be one class, or one for each of the {z.shape[0]} latents")
        return numbers.to(z.device)

    def of_classes(self, classes: Sequence[str | int]) -> Self:
        """The same generator, whose seeds draw evenly from these classes; with none, it is unchanged."""
        if not classes:
            return self
        require(self.config.classes, "this generator has no classes; `fit --data.classes` trains one that has")
        chosen = copy.copy(self)
        numbers = class_numbers(classes, self.config.classes).unique().tolist()
        chosen.chosen_classes = [self.config.classes[number] for number in numbers]
        return chosen

    def unchecked(self) -> Self:
        """The same generator for a loop of our own, which knows its latents and must not wait for the device."""
        trusting = copy.copy(self)
        trusting.checks_latents = False
        return trusting

    def classes_at(self, places: Tensor) -> Tensor | None:
        """The classes that uniform numbers in [0, 1) stand for; None if there are no classes."""
        if not self.config.classes:
            return None
        shares = self.class_shares.cpu().double()
        if self.chosen_classes:
            shares = shares.new_tensor([name in self.chosen_classes for name in self.config.classes])
        ends = shares.cumsum(0)
        return torch.searchsorted(ends, places * ends[-1], right=True).to(self.device)

    @torch.no_grad()
    def estimate_w_mean(self, count: int = 4096) -> None:
        """Sets the centres that truncation pulls towards, from a fixed sample."""
        z = torch.randn(count, *self.latent_shape, generator=torch.Generator().manual_seed(0)).to(self.w_mean)
        if not self.config.classes:
            self.w_mean.copy_(self._mean_of(z, None))
            return
        z = z[: max(count // len(self.config.classes), FACES_PER_CLASS)]
        for label, mean in enumerate(self.class_means):
            mean.copy_(self._mean_of(z, label))
        self.w_mean.copy_((self.class_means * self.class_shares[:, None, None]).sum(0))

    def _mean_of(self, z: Tensor, label: int | None) -> Tensor:
        return torch.stack([self.map(part, labels=label).sum(0) for part in z.split(512)]).sum(0) / len(z)

    def synthesize(
        self, w: Tensor, noise: Noise = "constant", dtype: torch.dtype | None = None, trace: Trace | None = None
    ) -> Tensor:
        """Images from W or W+.

        Args:
            w: Mapped latents.
            noise: The stored noise, fresh noise, or one map [B, size, size] per layer.
            dtype: Precision of the feature maps; latents, styles and the image keep the weights' precision.
            trace: Receives the attention probabilities and feature maps.
        """
        self.check_w(w)
        return self._synthesize(w, noise, dtype, trace)

    def check_w(self, w: Tensor) -> None:
        if w.shape[1:] not in (self.latent_shape, (self.style_count, *self.latent_shape)):
            raise UserError(f"w must have shape {['B', *self.latent_shape]}, or that per style, not {list(w.shape)}")
        if self.checks_latents and not torch.compiler.is_compiling():
            require_w(w, self.w_mean)

    def _synthesize(self, w: Tensor, noise: Noise, dtype: torch.dtype | None, trace: Trace | None) -> Tensor:
        styles = w.unbind(1) if w.ndim == 4 else [w] * self.style_count
        return self.synthesis(styles, self.embeddings, self._noise_maps(noise, w), dtype or w.dtype, trace)

    def trace(self, w: Tensor, dtype: torch.dtype | None = None, noise: Noise = "constant") -> tuple[Tensor, Trace]:
        """Images, with the attention probabilities and feature maps behind them."""
        trace = Trace()
        return self.synthesize(w, noise, dtype, trace), trace

    def _noise_maps(self, noise: Noise, w: Tensor) -> Sequence[Tensor | None]:
        sizes = self.synthesis.noise_sizes
        if not isinstance(noise, str):
            return noise
        if noise == "random":
            return [torch.randn(len(w), size, size, device=w.device, dtype=w.dtype) for size in sizes]
        if noise == "constant":
            return [None] * len(sizes)
        raise UserError(f"noise must be 'constant', 'random' or a list of maps, not {noise!r}")
