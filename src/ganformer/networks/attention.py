"""Bipartite attention from n tokens of C channels to m latent components (thesis Eq. 9-13), folded.

The equations project every token to a query and every result back, at n*C*C work each. Both projections are
linear, so they are applied to the m keys and values instead, which leaves n*C*m.
Probabilities are laid out as [B, heads * m, n], which keeps the softmax vectorised along the tokens.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganformer.networks.config import AttentionConfig
from ganformer.networks.layers import Dense, MeanSquare

EPSILON = 1e-8


def position_code(size: int, dim: int) -> Tensor:
    """Sines and cosines of x and y, both running from -1 to 1, as [size * size, dim]; `dim` is a multiple of 4."""
    line = torch.linspace(-1, 1, size)  # Once transformers has loaded a model, this ignores the default device.
    angles = line[:, None] / 10000 ** (4 * torch.arange(dim // 4, device=line.device) / dim)
    code = torch.cat([angles.sin(), angles.cos()], dim=1)
    return torch.cat([code[None].expand(size, -1, -1), code[:, None].expand(-1, size, -1)], dim=2).flatten(0, 1)


class Projection(nn.Module):
    """A linear map of a token's content, and another of its position."""

    def __init__(self, content_dim: int, position_dim: int, channels: int, *, bias: bool) -> None:
        super().__init__()
        # A bias on keys shifts all scores of one softmax alike, so it would never get a gradient.
        self.content = Dense(content_dim, channels, bias=0.0 if bias else None)
        self.position = Dense(position_dim, channels, bias=0.0 if bias else None) if position_dim else None

    def forward(self, content: Tensor, positions: Tensor | None) -> Tensor:
        projected = self.content(content)
        return projected if self.position is None else projected + self.position(positions)

    def scores(self, content_keys: Tensor, position_keys: Tensor, tokens: Tensor, positions: Tensor | None) -> Tensor:
        """Dot products of keys [(B,) k, C] with the two projections of each token, which are never computed."""
        offset = tokens.new_zeros(()) if self.content.bias is None else (content_keys @ self.content.bias)[..., None]
        if self.position is not None and positions is not None:
            if self.position.bias is not None:
                offset = offset + (position_keys @ self.position.bias)[..., None]
            offset = offset + (position_keys @ self.position.weight * self.position.gain) @ positions.T
        folded = (content_keys @ self.content.weight * self.content.gain).to(tokens.dtype)
        # With the tokens on the left, their gradient comes out in their own layout.
        return offset.to(tokens.dtype) + (tokens @ folded.mT).mT


class Attention(nn.Module):
    """Updates tokens [B, n, C] from components [B, m, d], and multiplies the result by `gain`."""

    head_mask: Tensor

    def __init__(
        self,
        config: AttentionConfig,
        channels: int,
        components: int,
        latent_dim: int,
        position_dim: int,
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.config = config
        self.gain = gain
        self.scale = 1 / math.sqrt(channels // config.heads)
        self.query = Projection(channels, position_dim, channels, bias=True)
        if config.kind == "centroid":
            head_width = 2 * channels // config.heads
            self.centroids = nn.Parameter(torch.randn(config.heads, components, head_width))
            self.centroid_weight = nn.Parameter(torch.ones(config.iterations, config.heads, 1, head_width))
        else:
            embedding_dim = latent_dim if config.component_positions else 0
            self.component_key = Projection(latent_dim, embedding_dim, channels, bias=config.kind == "duplex")
        if config.kind == "duplex":
            self.token_key = Projection(channels, position_dim, channels, bias=False)
            self.token_value = Projection(channels, position_dim, channels, bias=False)
        self.value = Dense(latent_dim, channels)
        self.output = Dense(channels, channels * (2 if config.integration == "both" else 1))
        self.register_buffer("head_mask", torch.eye(config.heads)[:, None, :, None], persistent=False)

    def forward(
        self, tokens: Tensor, positions: Tensor | None, components: Tensor, embeddings: Tensor | None
    ) -> tuple[Tensor, Tensor | None, Tensor | None, Tensor]:
        """Returns (features, factor, shift, probabilities); the update is `features * factor + shift`.

        The caller applies it, so that it can add noise and bias in the same pass.
        """
        probabilities = self._probabilities(tokens, positions, components, embeddings)
        weights = self._dropout(probabilities)
        # An extra row of ones carries the output bias through the same product as the values.
        weights = torch.cat([weights, weights.new_ones(weights.shape[0], 1, weights.shape[2])], dim=1)
        values = self._folded_values(components).to(tokens.dtype)

        integration, norm = self.config.integration, self.config.norm
        axis = 1 if norm == "instance" else 2
        if norm != "none" and integration != "mul":
            tokens = tokens - tokens.mean(axis, keepdim=True)
        if integration == "add":
            return tokens * self.gain if self.gain != 1 else tokens, None, weights.mT @ values, probabilities
        shift = None
        if integration == "both":
            values, shift_values = values.chunk(2, dim=2)
            shift = weights.mT @ shift_values
        if norm != "none":
            inverse_rms = (MeanSquare.apply(tokens, axis) + EPSILON).rsqrt().to(tokens.dtype)
            weights, values = (weights, values * inverse_rms) if axis == 1 else (weights * inverse_rms.mT, values)
        return tokens, weights.mT @ values, shift, probabilities

    def _probabilities(
        self, tokens: Tensor, positions: Tensor | None, components: Tensor, embeddings: Tensor | None
    ) -> Tensor:
        if self.config.kind == "centroid":
            return self._cluster(tokens, positions)
        keys = self._per_head(self.component_key(components, embeddings)) * self.scale
        if self.config.kind == "duplex":  # Eq. 13: each component first gathers its key from the image.
            regions = self.token_key.scores(keys, keys, tokens, positions).softmax(dim=2)
            keys = self._own_head(self.token_value(*_pool(regions, tokens, positions, keys.dtype))) * self.scale
        return self._softmax(self.query.scores(keys, keys, tokens, positions))

    def _cluster(self, tokens: Tensor, positions: Tensor | None) -> Tensor:
        """K-means over [content query, position query], starting from the learned centroids."""
        assert self.query.position is not None

        def assign(centroids: Tensor, iteration: int) -> Tensor:
            weighted = centroids * (self.centroid_weight[iteration] * self.scale)
            content_keys, position_keys = self._spread(weighted).chunk(2, dim=-1)
            return self._softmax(self.query.scores(content_keys, position_keys, tokens, positions))

        probabilities = assign(self.centroids, 0)
        for iteration in range(1, self.config.iterations):
            members = self._dropout(probabilities).to(self.centroids.dtype)
            mass = members.sum(dim=2, keepdim=True)
            content, position = _pool(members / mass.clamp_min(1e-30), tokens, positions, members.dtype)
            means = torch.cat([self.query.content(content), self.query.position(position)], dim=2)
            probabilities = assign(self._diagonal(means * (mass / (mass + EPSILON))), iteration)
        return probabilities

    def _folded_values(self, components: Tensor) -> Tensor:
        """Each head's values through the output layer, then the output bias: [B, heads * m + 1, C or 2C]."""
        heads, value, output = self.config.heads, self.value, self.output
        assert value.bias is not None and output.bias is not None
        affine = torch.cat([value.weight * value.gain, value.bias[:, None]], dim=1).unflatten(0, (heads, -1))
        folded = affine.mT @ output.weight.T.unflatten(0, (heads, -1)) * (output.gain * self.gain)
        values = (F.pad(components, (0, 1), value=1.0)[:, None] @ folded).flatten(1, 2)
        bias: Tensor = output.bias
        if self.config.integration != "add":  # The factor is 1 + the output.
            channels = len(value.bias)
            bias = bias + 1 if len(bias) == channels else torch.cat([bias[:channels] + 1, bias[channels:]])
        return torch.cat([values, (bias * self.gain).expand(values.shape[0], 1, -1)], dim=1)

    def _softmax(self, scores: Tensor) -> Tensor:
        return scores.unflatten(1, (self.config.heads, -1)).softmax(dim=2).flatten(1, 2)

    def _dropout(self, probabilities: Tensor) -> Tensor:
        if not (self.training and self.config.dropout):
            return probabilities
        keep = 1 - self.config.dropout / 2
        # Whole components are dropped by lowering their entries' chance to zero, so that one mask does both.
        shape, device = probabilities.shape, probabilities.device
        chance = (torch.rand(*shape[:2], 1, device=device) < keep) * keep
        mask = torch.rand(shape, device=device).lt_(chance).mul_(1 / keep**2)
        return probabilities * mask.to(probabilities.dtype)

    # With several heads, a head's key is zero outside that head's channels, so one product serves all heads.

    def _spread(self, keys: Tensor) -> Tensor:
        """[..., heads, m, width] to [..., heads * m, heads * width]."""
        if self.config.heads == 1:
            return keys.squeeze(-3)
        return (keys[..., None, :] * self.head_mask).flatten(-2).flatten(-3, -2)

    def _diagonal(self, keys: Tensor) -> Tensor:
        """The inverse of `_spread`, for a batch."""
        heads = self.config.heads
        return keys.unflatten(1, (heads, -1)).unflatten(3, (heads, -1)).diagonal(dim1=1, dim2=3).movedim(-1, 1)

    def _per_head(self, keys: Tensor) -> Tensor:
        return self._spread(keys.unflatten(2, (self.config.heads, -1)).transpose(1, 2))

    def _own_head(self, keys: Tensor) -> Tensor:
        return self._spread(self._diagonal(keys))


def _pool(weights: Tensor, tokens: Tensor, positions: Tensor | None, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Weighted means of the tokens and of their positions."""
    assert positions is not None
    return (weights.to(tokens.dtype) @ tokens).to(dtype), weights.to(dtype) @ positions
