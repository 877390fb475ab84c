"""Starting a generator from the weights of one that is built a little differently."""

from collections.abc import Mapping

import torch
from torch import Tensor

from ganformer.artifacts.tensor_files import with_prefix
from ganformer.errors import require
from ganformer.networks.generator import Generator


def inherited_state(generator: Generator, stored: Mapping[str, Tensor], stored_resolution: int) -> dict[str, Tensor]:
    """A state for `generator`: the stored one, with its own fresh values wherever the stored ones cannot serve."""
    config = generator.config
    fresh = generator.state_dict()
    state = dict(stored)
    if config.parts and not with_prefix(stored, "mapping.parts"):
        # An undivided mapping mixes what must stay apart, so only the synthesis network carries over.
        state = fresh | {name: value for name, value in stored.items() if name.startswith("synthesis.")}
    elif config.part_values:  # For the end-to-end ablation, a part is made from values in place of its z.
        state = {name: stored.get(name, value) for name, value in fresh.items()}
    if config.resolution > stored_resolution:
        require(
            config.architecture == "skip" and not config.output_conv,
            f"only a generator with the skip architecture and no output_conv can grow from {stored_resolution} px",
        )
        for name in fresh.keys() - stored.keys():
            # The new blocks add nothing to the image at first, so it starts as the old one, enlarged.
            state[name] = fresh[name] * 0 if name.endswith("to_rgb.rgb.weight") else fresh[name]
    return state


def for_other_classes(fresh: Mapping[str, Tensor], stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The stored state, in which every new class starts as the average of the old ones, or adds nothing."""
    state = {name: tensor for name, tensor in stored.items() if "class_" not in name}
    for name, tensor in fresh.items():
        if name == "class_shares":
            state[name] = tensor
        elif "class_" in name:
            state[name] = stored[name].mean(0).expand_as(tensor) if name in stored else torch.zeros_like(tensor)
    return state
