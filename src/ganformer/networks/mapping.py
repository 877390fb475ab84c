"""The mapping from Z to W."""

import torch
from torch import Tensor, nn

from ganformer.networks.attention import EPSILON, Attention
from ganformer.networks.config import AttentionConfig, GeneratorConfig
from ganformer.networks.layers import Dense, activate


def _unit_power(z: Tensor, dims: tuple[int, ...]) -> Tensor:
    return z * (z.square().mean(dims, keepdim=True) + EPSILON).rsqrt()


class MappingBlock(nn.Module):
    def __init__(self, config: GeneratorConfig, attends: bool) -> None:
        super().__init__()
        mapping, dim = config.mapping, config.latent_dim
        self.attention = None
        if attends:
            settings = AttentionConfig(
                "simplex", mapping.heads, "add", "none",
                dropout=mapping.dropout, component_positions=mapping.component_positions,
            )  # fmt: skip
            self.attention = Attention(settings, dim, config.components, dim, dim if mapping.component_positions else 0)
        self.first = Dense(dim, dim, activated=True, lr_multiplier=mapping.lr_multiplier)
        self.second = Dense(dim, dim, lr_multiplier=mapping.lr_multiplier) if mapping.residual else None

    def forward(self, x: Tensor, embeddings: Tensor | None) -> Tensor:
        y = x if self.attention is None else x + self.attention(x, embeddings, x, embeddings)[2]
        y = self.first(y)
        return y if self.second is None else activate(self.second(y) + x)


class MappingStack(nn.Module):
    def __init__(self, config: GeneratorConfig, attends: bool) -> None:
        super().__init__()
        mapping, dim = config.mapping, config.latent_dim
        depth = mapping.layers // 2 if mapping.residual else mapping.layers - 1
        self.blocks = nn.ModuleList(MappingBlock(config, attends) for _ in range(depth))
        self.output = Dense(dim, dim, activated=True, lr_multiplier=mapping.lr_multiplier)

    def forward(self, x: Tensor, embeddings: Tensor | None) -> Tensor:
        for block in self.blocks:
            x = block(x, embeddings)
        return self.output(x)


class Mapping(nn.Module):
    """One stack that the local components share, and one for the global latent."""

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self.config = config.mapping
        self.local_stack = MappingStack(config, config.mapping.self_attention) if config.components else None
        # Without modulation nothing reads the global latent, so its stack cannot learn.
        self.global_stack = MappingStack(config, attends=False).requires_grad_(config.modulate)

    def forward(self, z: Tensor, embeddings: Tensor | None) -> Tensor:
        local_z, global_z = z[:, :-1], z[:, -1:]
        global_w = self.global_stack(_unit_power(global_z, (2,)) if self.config.normalize_global else global_z, None)
        if self.local_stack is None:
            return global_w
        local_z = _unit_power(local_z, (2,) if self.config.normalize == "each" else (1, 2))
        return torch.cat([self.local_stack(local_z, embeddings), global_w], dim=1)
