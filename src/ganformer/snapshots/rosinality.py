"""State dicts of rosinality's StyleGAN2, and of GAN-Control, which is built on it. Widths are read off the tensors."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ganformer.errors import require
from ganformer.networks.config import DiscriminatorConfig, GeneratorConfig, MappingConfig
from ganformer.snapshots.gan_control import PART_NAMES
from ganformer.snapshots.renaming import (
    AT_LAYER,
    AT_RGB,
    Rule,
    Snapshot,
    Source,
    Tensors,
    layer_number,
    matching_discriminator,
    source_from,
)
from ganformer.snapshots.settings import FILTER


def convert(content: dict[str, Any], groups: Mapping[str, int]) -> Snapshot:
    """`groups` has the sizes of GAN-Control's parts, under its own names and in their order."""
    ema = Tensors(content["g_ema"])
    require(
        groups or "style.1.weight" in ema,
        "its mapping is divided as GAN-Control's is, so it needs its run's args.json, in the folder above its own",
    )
    config = _generator_config(ema, groups)
    critic, discriminator = matching_discriminator(config), None
    if "d" in content:
        critic, discriminator = _discriminator(Tensors(content["d"]), config.resolution)
    stacks = [f"style.{name}" for name in groups] or ["style"]
    mean = content.get("latent_avg", torch.zeros(config.latent_dim))
    return Snapshot(
        "GAN-Control" if groups else "StyleGAN2 (rosinality)",
        config,
        critic,
        generator=_generator_source(Tensors(content.get("g", ema)), config, stacks, mean),
        generator_ema=_generator_source(ema, config, stacks, mean),
        discriminator=discriminator,
    )


def _count(tensors: Tensors, pattern: str) -> int:
    return sum(1 for name in tensors if re.fullmatch(pattern, name))


def _pyramid(widths: Mapping[int, int]) -> dict[str, Any]:
    """The settings that give these channels at each size."""
    widest = max(widths.values())
    narrowed = [size * width for size, width in widths.items() if width < widest]
    resolution = max(widths)
    return {"resolution": resolution, "channel_base": max(narrowed, default=widest * resolution), "channel_max": widest}


def _require_usual_filters(tensors: Tensors) -> None:
    taps = torch.tensor(FILTER) / sum(FILTER)
    for name, kernel in tensors.items():
        if name.endswith(".kernel"):
            usual = kernel.shape == (4, 4) and torch.allclose(kernel / kernel.sum(), taps.outer(taps))
            require(usual, f"its blur_kernel is not {FILTER}; use this file with its own program")


def _generator_config(tensors: Tensors, groups: Mapping[str, int]) -> GeneratorConfig:
    _require_usual_filters(tensors)
    require(len(tensors["to_rgb1.bias"].flatten()) == 3, "its img_channels is not 3; train on RGB images")
    widths = {4: tensors["input.input"].shape[1]}
    for index in range(_count(tensors, r"to_rgbs\.\d+\.bias")):
        widths[8 << index] = len(tensors[f"convs.{2 * index}.activate.bias"])
    stack = f"style.{next(iter(groups))}" if groups else "style"
    layers = _count(tensors, rf"{re.escape(stack)}\.\d+\.weight")
    mapping = MappingConfig(layers=layers, residual=False, self_attention=False)
    parts = {PART_NAMES.get(name, name): size for name, size in groups.items()}
    return GeneratorConfig(
        **_pyramid(widths),
        architecture="skip",
        components=0,
        latent_dim=tensors["conv1.conv.modulation.weight"].shape[1],
        output_conv=False,
        parts=parts,
        part_order=list(parts),
        mapping=replace(mapping, width=len(tensors[f"{stack}.1.bias"])) if groups else mapping,
    )


def _generator_source(tensors: Tensors, config: GeneratorConfig, stacks: list[str], mean: Tensor) -> Source:
    def dense(part: str | None, index: str | None, kind: str) -> Tensor:
        return tensors[f"{stacks[int(part or 0)]}.{config.mapping.layers if index is None else int(index) + 1}.{kind}"]

    def layer(block: str, position: str) -> str:
        return "conv1" if block == "0" else f"convs.{layer_number(block, position) - 1}"

    def to_rgb(block: str) -> str:
        return "to_rgb1" if block == "0" else f"to_rgbs.{int(block) - 1}"

    def modulated(scope: str, name: str) -> Tensor:
        tensor = tensors[f"{scope}.conv.{name.replace('style', 'modulation')}"]
        return tensor[0] if name == "weight" else tensor

    def noise(block: str, position: str) -> Tensor:
        """The earliest files have none, and always drew it afresh."""
        index, size = layer_number(block, position), 4 << int(block)
        if f"noises.noise_{index}" in tensors:
            return tensors[f"noises.noise_{index}"][0, 0]
        return torch.randn(size, size, generator=torch.Generator().manual_seed(index))

    rules: list[Rule] = [
        ("w_mean", lambda: mean.view(1, -1)),
        (r"mapping\.(?:parts\.(\d+)\.)?global_stack\.(?:output|blocks\.(\d+)\.first)\.(\w+)", dense),
        (r"synthesis\.constant", lambda: tensors["input.input"][0]),
        (AT_LAYER + "constant_noise", noise),
        (AT_LAYER + "noise_strength", lambda *at: tensors[f"{layer(*at)}.noise.weight"][0]),
        (AT_LAYER + "bias", lambda *at: tensors[f"{layer(*at)}.activate.bias"]),
        (AT_LAYER + r"conv\.(.+)", lambda block, position, name: modulated(layer(block, position), name)),
        (AT_RGB + "bias", lambda block: tensors[f"{to_rgb(block)}.bias"].flatten()),
        (AT_RGB + r"rgb\.(.+)", lambda block, name: modulated(to_rgb(block), name)),
    ]
    return source_from(rules)


def _discriminator(tensors: Tensors, resolution: int) -> tuple[DiscriminatorConfig, Source]:
    _require_usual_filters(tensors)
    widths = {resolution: len(tensors["convs.0.1.bias"])}
    for index in range(1, resolution.bit_length() - 2):
        widths[resolution >> index] = len(tensors[f"convs.{index}.conv2.2.bias"])
    in_block = {
        "first.weight": "conv1.0.weight",
        "first.bias": "conv1.1.bias",
        "second.weight": "conv2.1.weight",
        "second.bias": "conv2.2.bias",
        "skip.1.weight": "skip.1.weight",
    }
    rules: list[Rule] = [
        (r"from_rgb\.0\.weight", lambda: tensors["convs.0.0.weight"]),
        (r"from_rgb\.0\.bias", lambda: tensors["convs.0.1.bias"]),
        (r"blocks\.(\d+)\.(.+)", lambda index, name: tensors[f"convs.{int(index) + 1}.{in_block[name]}"]),
        (r"conv\.weight", lambda: tensors["final_conv.0.weight"]),
        (r"conv\.bias", lambda: tensors["final_conv.1.bias"]),
        (r"hidden\.(\w+)", lambda kind: tensors[f"final_linear.0.{kind}"]),
        (r"output\.(\w+)", lambda kind: tensors[f"final_linear.1.{kind}"]),
    ]
    return DiscriminatorConfig(**_pyramid(widths)), source_from(rules)
