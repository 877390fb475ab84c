"""The official ways of conditioning on a class, as ours: a shift of the mapping, and a row of the discriminator."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.errors import require
from ganformer.networks.config import MappingConfig
from ganformer.networks.layers import ACTIVATION_GAIN, LEAK
from ganformer.snapshots.renaming import Rule

Layer = tuple[Tensor, Tensor]  # A weight [out, in] and a bias, as stored.
MAX_CLASSES = 10_000


def numbered_classes(count: int) -> list[str]:
    require(count <= MAX_CLASSES and count != 1, f"it has {count:,} classes, which is not 2 to {MAX_CLASSES:,}")
    return [str(number) for number in range(count)]


def _embedded(embedding: Layer) -> Tensor:
    """Each one-hot class through a dense layer, scaled to unit power: [classes, features]."""
    weight, bias = embedding
    features = weight.T / math.sqrt(weight.shape[1]) + bias
    return features * (features.square().mean(1, keepdim=True) + 1e-8).rsqrt()


def _split_first_layer(weight: Tensor, embedding: Layer, lr_multiplier: float) -> tuple[Tensor, Tensor]:
    """From a layer that reads z joined to a class's embedding: its weight for z alone, and each class's shift."""
    features = _embedded(embedding)
    inputs = weight.shape[1]
    for_z, for_class = weight.tensor_split([inputs - features.shape[1]], dim=1)
    shifts = features @ for_class.T * (ACTIVATION_GAIN * lr_multiplier / math.sqrt(inputs))
    return for_z * math.sqrt(for_z.shape[1] / inputs), shifts


def projected_rows(output: Layer, embedding: Layer, mapping: Sequence[Layer], lr_multiplier: float) -> Layer:
    """StyleGAN2-ADA takes the dot product of its output and a mapped class. For each class that is one row."""
    mapped = _embedded(embedding)
    for weight, bias in mapping:
        mapped = F.linear(mapped, weight / math.sqrt(weight.shape[1]), bias) * lr_multiplier
        mapped = F.leaky_relu(mapped, LEAK) * ACTIVATION_GAIN
    mapped = mapped / math.sqrt(mapped.shape[1])
    return mapped @ output[0], mapped @ output[1]


def output_rules(rows: Layer) -> list[Rule]:
    """The official logit is a class's row alone, so the one that all classes share is zero."""
    by_kind = dict(zip(("weight", "bias"), rows, strict=True))
    return [
        (r"class_output\.(\w+)", by_kind.__getitem__),
        (r"output\.(\w+)", lambda kind: torch.zeros_like(by_kind[kind][:1])),
    ]


def generator_rules(mapping: MappingConfig, weight: Tensor, embedding: Layer) -> list[Rule]:
    """From the first layer's `weight`. Only the global latent hears of the class."""
    weight, shifts = _split_first_layer(weight, embedding, mapping.lr_multiplier)
    first_layer = "output" if mapping.layers == 1 else r"blocks\.0\.first"
    return [
        (rf"mapping\.global_stack\.{first_layer}\.weight", lambda: weight),
        (r"mapping\.global_stack\.class_shifts", lambda: shifts),
        (r"mapping\.local_stack\.class_shifts", lambda: torch.zeros_like(shifts)),
    ]
