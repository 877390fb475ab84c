"""The mapping from Z to W."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganformer.networks.attention import EPSILON, Attention
from ganformer.networks.config import AttentionConfig, GeneratorConfig
from ganformer.networks.layers import Dense, activate


def _unit_power(z: Tensor, dims: tuple[int, ...]) -> Tensor:
    return z * (z.square().mean(dims, keepdim=True) + EPSILON).rsqrt()


class MappingBlock(nn.Module):
    def __init__(self, config: GeneratorConfig, attending: int, inputs: int) -> None:
        super().__init__()
        mapping, dim = config.mapping, config.latent_dim
        self.attention = None
        if attending:
            settings = AttentionConfig(
                "simplex", mapping.heads, "add", "none",
                dropout=mapping.dropout, component_positions=mapping.component_positions,
            )  # fmt: skip
            self.attention = Attention(settings, dim, attending, dim, dim if mapping.component_positions else 0)
        self.first = Dense(inputs, mapping.width or dim, activated=True, lr_multiplier=mapping.lr_multiplier)
        self.second = Dense(dim, dim, lr_multiplier=mapping.lr_multiplier) if mapping.residual else None

    def forward(self, x: Tensor, embeddings: Tensor | None, shift: Tensor | None) -> Tensor:
        y = x if self.attention is None else x + self.attention(x, embeddings, x, embeddings)[2]
        y = self.first(y, shift)
        return y if self.second is None else activate(self.second(y) + x)


class MappingStack(nn.Module):
    """`attending` is the number of latents that attend to each other, or 0.

    Each class has its own shift of the first layer. That is all that StyleGAN2's joining of a class's embedding to z
    can do, and it also suits residual blocks, components and parts.
    """

    def __init__(self, config: GeneratorConfig, attending: int, inputs: int, outputs: int) -> None:
        super().__init__()
        mapping = config.mapping
        depth = mapping.layers // 2 if mapping.residual else mapping.layers - 1
        widths = [inputs] + [mapping.width or config.latent_dim] * depth
        self.blocks = nn.ModuleList(MappingBlock(config, attending, width) for width in widths[:-1])
        self.output = Dense(widths[-1], outputs, activated=True, lr_multiplier=mapping.lr_multiplier)
        shape = len(config.classes), widths[1] if depth else outputs
        self.class_shifts = nn.Parameter(torch.randn(shape)) if config.classes else None

    def forward(self, x: Tensor, embeddings: Tensor | None, labels: Tensor | None) -> Tensor:
        shift = None if self.class_shifts is None or labels is None else F.embedding(labels[:, None], self.class_shifts)
        for block in self.blocks:
            x = block(x, embeddings, shift)
            shift = None
        return self.output(x, shift)


class Mapping(nn.Module):
    """One stack that `components` local latents share, and one for `size` coordinates of the global latent."""

    def __init__(self, config: GeneratorConfig, components: int, size: int) -> None:
        super().__init__()
        self.config = config.mapping
        self.width = size if config.mapping.width else config.latent_dim
        # A part's only component has nothing to attend to.
        attending = components if config.mapping.self_attention and (components > 1 or not config.parts) else 0
        self.local_stack = MappingStack(config, attending, self.width, self.width) if components else None
        # Without modulation nothing reads the global latent, so its stack cannot learn.
        self.global_stack = MappingStack(config, 0, self.width, size).requires_grad_(config.modulate)

    def forward(self, z: Tensor, embeddings: Tensor | None, labels: Tensor | None) -> Tensor:
        return torch.cat(self.map_both(z[:, :-1], z[:, -1:], embeddings, labels), dim=1)

    def map_both(
        self, local_z: Tensor, global_z: Tensor, embeddings: Tensor | None, labels: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        if (size := global_z.shape[2]) < self.width:  # A slice is repeated, so that every stack has the same width.
            global_z = global_z.repeat(1, 1, -(-self.width // size))[..., : self.width]
        scaled = _unit_power(global_z, (2,)) if self.config.normalize_global else global_z
        global_w = self.global_stack(scaled, None, labels)
        if self.config.shortcut:
            global_w = global_w + global_z[..., :size]
        if self.local_stack is None:
            return local_z, global_w
        local_z = _unit_power(local_z, (2,) if self.config.normalize == "each" else (1, 2))
        return self.local_stack(local_z, embeddings, labels), global_w
