"""The settings that define a generator and a discriminator."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from ganformer.errors import require, require_positive
from ganformer.latents.layout import Layout

Architecture = Literal["resnet", "skip", "plain"]
RESOLUTIONS = (16, 32, 64, 128, 256, 512, 1024)


@dataclass
class AttentionConfig:
    """How image features attend to the latent components.

    Args:
        kind: Where the keys come from: the components (simplex), learned constants (centroid, the released
            recipe), or the image regions that the components attend to (duplex).
        heads: Number of attention heads.
        integration: Whether the result scales the features, shifts them, or both.
        norm: How features are normalised first.
        iterations: Rounds of k-means per layer, for the centroid kind.
        dropout: Attention dropout in training; half falls on single entries, half on whole components.
        min_resolution: Smallest feature map with attention.
        max_resolution: Largest feature map with attention.
        component_positions: Give each component a learned embedding (simplex and duplex).
        position_dim: Size of the pixel position code; by default the latent size.
    """

    kind: Literal["simplex", "centroid", "duplex"] = "centroid"
    heads: int = 1
    integration: Literal["mul", "add", "both"] = "mul"
    norm: Literal["layer", "instance", "none"] = "layer"
    iterations: int = 1
    dropout: float = 0.12
    min_resolution: int = 4
    max_resolution: int = 128
    component_positions: bool = True
    position_dim: int | None = None

    def __post_init__(self) -> None:
        require_positive(heads=self.heads, iterations=self.iterations)
        require(0 <= self.dropout < 1, f"attention dropout must be in [0, 1), not {self.dropout}")
        require(self.iterations == 1 or self.kind == "centroid", "attention.iterations needs the centroid kind")


@dataclass
class MappingConfig:
    """The network from Z to W.

    Args:
        layers: Number of dense layers. A residual network pairs them, and adds an output layer.
        residual: Use residual blocks.
        self_attention: Let the components attend to each other before each block.
        heads: Heads of that attention.
        dropout: Its dropout in training.
        component_positions: Give it the components' learned embeddings.
        lr_multiplier: The dense layers' learning rate, relative to the generator's.
        normalize: Scale each component of z to unit power, or all of them together.
        normalize_global: Scale the global latent too.
        shortcut: Add the global latent to what its stack makes of it, so that W keeps all of a photo's code.
        width: Of a StyleGAN2's hidden layers. If it is set, a part's stack reads its coordinates once, not repeated.
    """

    layers: int = 8
    residual: bool = True
    self_attention: bool = True
    heads: int = 1
    dropout: float = 0.12
    component_positions: bool = True
    lr_multiplier: float = 0.01
    normalize: Literal["each", "together"] = "each"
    normalize_global: bool = True
    shortcut: bool = False
    width: int | None = None

    def __post_init__(self) -> None:
        require_positive(layers=self.layers, heads=self.heads, lr_multiplier=self.lr_multiplier, width=self.width)
        require(not (self.width and self.residual), "a residual mapping cannot have a width of its own")
        require(not self.residual or self.layers % 2 == 0, "a residual mapping needs an even number of layers")


@dataclass
class PyramidConfig:
    """The feature maps, from 4 px to the image size, that both networks have.

    Args:
        resolution: Image size in pixels.
        channel_base: A feature map of size r has channel_base / r channels.
        channel_max: No feature map has more channels than this.
        architecture: How blocks are joined.
        clamp: Limit on the size of activations.
    """

    resolution: int = 256
    channel_base: int = 32768
    channel_max: int = 512
    architecture: Architecture = "resnet"
    clamp: float | None = None

    def __post_init__(self) -> None:
        require(self.resolution in RESOLUTIONS, f"resolution must be one of {RESOLUTIONS}, not {self.resolution}")
        require(self.channels(self.resolution) > 0, "channel_base and channel_max leave a layer with no channels")

    def channels(self, resolution: int) -> int:
        return min(self.channel_base // resolution, self.channel_max)

    @property
    def block_resolutions(self) -> list[int]:
        return [2**power for power in range(2, self.resolution.bit_length())]


@dataclass
class GeneratorConfig(PyramidConfig):
    """A GANformer or, with no components, a StyleGAN2.

    Args:
        components: Number of local latents (the thesis's n).
        latent_dim: Size of each latent (the thesis's d).
        modulate: Let the global latent modulate the convolutions.
        noise: Add per-pixel noise after each convolution.
        output_conv: Put GANformer's extra linear 3x3 convolution before the RGB layer.
        stem: Add a dense layer's reading of the global latent to the 4 px constant.
        quiet_start: Styles, attention and the RGB layers start out faint, so the network begins nearly linear in
            its latent. With a reconstruction loss, it then has no random function to unlearn.
        parts: For GAN-Control and anchored training, each named part's size in the global latent; they add up
            to latent_dim.
        part_components: The components that each part owns; they add up to all of them.
        part_values: For the end-to-end ablation, the parts that are made from values, and from how many.
        part_order: How the parts lie in the latent; by default in alphabetical order.
        classes: The names of a conditional generator's classes. `fit` takes them from `data.classes`.
    """

    components: int = 16
    latent_dim: int = 32
    modulate: bool = True
    noise: bool = True
    output_conv: bool = True
    stem: bool = False
    quiet_start: bool = False
    parts: dict[str, int] = field(default_factory=dict)
    part_components: dict[str, int] = field(default_factory=dict)
    part_values: dict[str, int] = field(default_factory=dict)
    part_order: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    mapping: MappingConfig = field(default_factory=MappingConfig)
    attention: AttentionConfig = field(default_factory=AttentionConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(latent_dim=self.latent_dim)
        require(self.components >= 0, f"components must be 0 or more, not {self.components}")
        require(self.components or self.modulate, "a generator with no components needs modulate")
        require(self.modulate or not self.stem, "a generator with a stem needs modulate")
        require(len(set(self.classes)) == len(self.classes) != 1, "classes must be two or more different names")
        require(not (self.components and self.mapping.width), "mapping.width is for a generator with no components")
        self._check_parts()
        if not self.components:
            return
        widths = [self.channels(size) for size in self.block_resolutions if self.attends_at(size)]
        require(widths, "attention.min_resolution and max_resolution leave the components no layer to act on")
        require(all(width % self.attention.heads == 0 for width in widths), "attention.heads must divide the channels")
        require(self.latent_dim % self.mapping.heads == 0, "mapping.heads must divide latent_dim")

    def _check_parts(self) -> None:
        for option, sizes in (("part_components", self.part_components), ("part_values", self.part_values)):
            for name, size in sizes.items():
                require(name in self.parts and size >= 0, f"{option} has {name}: {size}; parts are {list(self.parts)}")
        require(sorted(self.part_order) in ([], sorted(self.parts)), "part_order must name each of the parts once")
        if not self.parts:
            return
        require(all(map(str.isidentifier, self.parts)), "a part's name may have only letters, digits and _")
        require_positive(**{f"the size of {name}": size for name, size in self.parts.items()})
        components, size = self.layout.shape[0] - 1, self.layout.shape[1]
        require(size == self.latent_dim, f"parts add up to {size}, but latent_dim is {self.latent_dim}")
        require(components == self.components, f"part_components add up to {components}, not {self.components}")

    @property
    def layout(self) -> Layout:
        return Layout(self.parts, self.part_components, self.part_order)

    def attends_at(self, resolution: int) -> bool:
        return self.components > 0 and self.attention.min_resolution <= resolution <= self.attention.max_resolution

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        flat = {name: value for name, value in settings.items() if name not in ("mapping", "attention")}
        mapping = MappingConfig(**settings["mapping"])
        attention = AttentionConfig(**settings["attention"])
        return cls(**flat, mapping=mapping, attention=attention)


@dataclass
class DiscriminatorConfig(PyramidConfig):
    """StyleGAN2's discriminator, which GANformer shares. The anchored loss's critic takes only its widths.

    Args:
        group_size: Images per group in the minibatch deviation layer.
        group_features: Features that this layer adds; 0 leaves it out.
        head_width: Width of the last hidden layer; by default that of the 4 px map.
    """

    group_size: int = 4
    group_features: int = 1
    head_width: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(group_size=self.group_size)
        require(self.channels(4) % max(self.group_features, 1) == 0, "group_features must divide the channels")
