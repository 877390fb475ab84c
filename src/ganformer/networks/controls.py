"""GAN-Control's second phase: from attribute values to W, and back."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ganformer.latents.layout import Layout, runs
from ganformer.networks.layers import Dense

WIDTH, JOINT_WIDTH, SEEN_VALUES = 128, 512, 2048


def mlp(inputs: int, outputs: int, width: int = WIDTH) -> nn.Sequential:
    sizes = itertools.pairwise([inputs, width, width, width, outputs])
    return nn.Sequential(*[layer for size in sizes for layer in (nn.Linear(*size), nn.SiLU())][:-1])


def l1_where_known(result: Tensor, wanted: Tensor, known: Tensor) -> Tensor:
    return ((result - wanted).abs().mean(1) * known).sum() / known.sum().clamp_min(1)


class Controls(nn.Module, ABC):
    """Values [B, C] are in their own units, with the parts' columns side by side.

    Attributes:
        seen: Values of generated faces, which say what can be asked for. A part that could not be read is NaN.
        unresponsive: The values that were seen not to follow what is asked.
    """

    seen: Tensor
    value_mean: Tensor
    value_scale: Tensor
    w_mean: Tensor
    w_scale: Tensor

    def __init__(self, columns: dict[str, list[str]], latent_shape: tuple[int, int]) -> None:
        super().__init__()
        self.columns = columns
        self.unresponsive = list[str]()
        self.names = [name for names in columns.values() for name in names]
        self.spans = dict(zip(columns, runs(map(len, columns.values())), strict=True))
        self.register_buffer("seen", torch.zeros(SEEN_VALUES, len(self.names)))
        for name, shape in (("value", (len(self.names),)), ("w", latent_shape)):
            self.register_buffer(f"{name}_mean", torch.zeros(shape))
            self.register_buffer(f"{name}_scale", torch.ones(shape))

    def set_scales(self, w: Tensor, values: Tensor) -> None:
        self.seen.copy_(values[torch.arange(SEEN_VALUES) % len(values)])
        self.value_mean.copy_(values.nanmean(0))
        self.value_scale.copy_((values - self.value_mean).square().nanmean(0).sqrt().clamp_min(1e-12))
        self.w_mean.copy_(w.mean(0))
        # One scale for each latent: a coordinate that barely varies should not count as much as the others.
        self.w_scale.copy_(w.var(0).mean(1, keepdim=True).sqrt().clamp_min(1e-12))

    def read(self, w: Tensor) -> Tensor:
        """The values that faces have, from W or W+ alone."""
        return self._read(self._standard_w(w)) * self.value_scale + self.value_mean

    @abstractmethod
    def write(self, w: Tensor, values: Tensor, parts: Sequence[str]) -> Tensor:
        """The same faces, with these parts' values."""

    @abstractmethod
    def _read(self, standard_w: Tensor) -> Tensor: ...

    def _standard_w(self, w: Tensor) -> Tensor:
        return ((w.mean(1) if w.ndim == 4 else w) - self.w_mean) / self.w_scale

    def _standard_values(self, values: Tensor) -> Tensor:
        return ((values - self.value_mean) / self.value_scale).nan_to_num()


class PartControls(Controls):
    """An encoder for each part, and a reader, with which setting yaw can leave a face its own pitch."""

    def __init__(self, columns: dict[str, list[str]], layout: Layout) -> None:
        super().__init__(columns, layout.shape)
        self.layout = layout
        self.parts = list(columns)
        sizes = [(len(names), int(layout.mask([part]).sum())) for part, names in columns.items()]
        self.encoders = nn.ModuleList(mlp(values, size) for values, size in sizes)
        self.readers = nn.ModuleList(mlp(size, values) for values, size in sizes)

    def write(self, w: Tensor, values: Tensor, parts: Sequence[str]) -> Tensor:
        standard = self._standard_values(values)
        take = self.layout.take
        for part in parts:
            code = self.encoders[self.parts.index(part)](standard[:, self.spans[part]])
            w = self.layout.put(w, part, code * take(self.w_scale, part) + take(self.w_mean, part))
        return w

    def loss(self, w: Tensor, values: Tensor, identities: Tensor) -> Tensor:
        standard_w = self._standard_w(w)
        standard = self._standard_values(values)
        terms = []
        for (part, span), encoder, reader in zip(self.spans.items(), self.encoders, self.readers, strict=True):
            code = self.layout.take(standard_w, part)
            own = standard[:, span]
            known = values[:, span].isfinite().all(1)
            terms.append(l1_where_known(encoder(own), code, known) + l1_where_known(reader(code), own, known))
        return torch.stack(terms).mean()

    def _read(self, standard_w: Tensor) -> Tensor:
        codes = (self.layout.take(standard_w, part) for part in self.parts)
        return torch.cat([reader(code) for reader, code in zip(self.readers, codes, strict=True)], dim=1)


class ImportedControls(Controls):
    """GAN-Control's own encoders. They come with no readers, so a face has the `seen` values whose code is nearest.

    Attributes:
        widths: For each part, the sizes of its encoder's input and of each layer's output.
    """

    def __init__(self, columns: dict[str, list[str]], layout: Layout, widths: dict[str, list[int]]) -> None:
        super().__init__(columns, layout.shape)
        self.layout = layout
        self.widths = widths
        self.encoders = nn.ModuleDict()
        for part, sizes in widths.items():
            self.encoders[part] = nn.Sequential(*(Dense(*size, activated=True) for size in itertools.pairwise(sizes)))

    def write(self, w: Tensor, values: Tensor, parts: Sequence[str]) -> Tensor:
        for part in parts:
            w = self.layout.put(w, part, self.encoders[part](values[:, self.spans[part]]))
        return w

    def _read(self, standard_w: Tensor) -> Tensor:
        values = []
        for part, span in self.spans.items():
            seen = self.seen[:, span]
            distances = torch.cdist(self.layout.take(standard_w, part), self.encoders[part](seen))
            values.append(seen[distances.argmin(1)])
        return torch.cat(values, dim=1)


class JointControls(Controls):
    """The NoDis ablation (section 6.2): all values and an identity embedding make the whole of an undivided W."""

    def __init__(self, columns: dict[str, list[str]], latent_shape: tuple[int, int], identity_size: int) -> None:
        super().__init__(columns, latent_shape)
        self.sizes = [*map(len, columns.values()), identity_size]
        size = latent_shape[0] * latent_shape[1]
        self.encoders = nn.ModuleList(mlp(count, WIDTH) for count in self.sizes)
        self.aggregator = mlp(WIDTH * len(self.sizes), size, JOINT_WIDTH)
        self.reader = mlp(size, sum(self.sizes), JOINT_WIDTH)

    def write(self, w: Tensor, values: Tensor, parts: Sequence[str]) -> Tensor:
        identities = self.reader(self._standard_w(w).flatten(1))[:, len(self.names) :]
        return self._encode(torch.cat([self._standard_values(values), identities], 1)) * self.w_scale + self.w_mean

    def loss(self, w: Tensor, values: Tensor, identities: Tensor) -> Tensor:
        standard_w = self._standard_w(w).flatten(1)
        known = values.isfinite().all(1)
        inputs = torch.cat([self._standard_values(values), identities * identities.shape[1] ** 0.5], dim=1)
        return l1_where_known(self._encode(inputs).flatten(1), standard_w, known) + l1_where_known(
            self.reader(standard_w), inputs, known
        )

    def _encode(self, inputs: Tensor) -> Tensor:
        codes = [encoder(own) for encoder, own in zip(self.encoders, inputs.split(self.sizes, 1), strict=True)]
        return self.aggregator(torch.cat(codes, dim=1)).unflatten(1, self.w_mean.shape)

    def _read(self, standard_w: Tensor) -> Tensor:
        return self.reader(standard_w.flatten(1))[:, : len(self.names)]
