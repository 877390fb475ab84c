"""From a checkpoint to a generator."""

from pathlib import Path

import torch

from ganformer.artifacts.checkpoints import load_checkpoint
from ganformer.artifacts.tensor_files import load_weights, with_prefix
from ganformer.errors import UserError, require
from ganformer.latents.seeds import seeded
from ganformer.networks.config import GeneratorConfig
from ganformer.networks.generator import Generator


def choose_device(name: str | torch.device) -> torch.device:
    """The named device; `auto` is a CUDA device if there is one, and otherwise the CPU."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UserError(f"unknown device {name!r}: use auto, cpu, cuda, cuda:1 or mps") from None
    require(device.type in ("cpu", accelerator and accelerator.type), f"this machine has no {name} device")
    return device


def is_at_hand(data: str | None) -> bool:
    return data == "toy" or bool(data and Path(data).exists())


def training_data(checkpoint: str | Path) -> str | None:
    """The path of the images that it was trained on, if they are still there."""
    data = load_checkpoint(checkpoint)["settings"].get("data", {}).get("path")
    return data if is_at_hand(data) else None


def trained_on_toy_faces(checkpoint: str | Path) -> bool:
    return training_data(checkpoint) == "toy"


def load_generator(checkpoint: str | Path, device: str | torch.device = "cpu") -> Generator:
    """The averaged generator of a checkpoint or run folder: frozen, in eval mode, with constant noise."""
    content = load_checkpoint(checkpoint)
    require("generator" in content["settings"]["model"], f"{checkpoint} holds no generator")
    with seeded(0):  # Leaves the caller's random numbers alone.
        generator = Generator(GeneratorConfig.from_settings(content["settings"]["model"]["generator"]))
    load_weights(generator, with_prefix(content["state_dict"], "generator_ema"), checkpoint)
    return generator.eval().requires_grad_(False).to(choose_device(device))
