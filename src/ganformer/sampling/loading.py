"""From a checkpoint to a generator."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from ganformer.artifacts.checkpoints import companion, find_checkpoint, load_checkpoint
from ganformer.artifacts.tensor_files import load_weights, with_prefix, would_expand
from ganformer.data.image_sets import is_at_hand
from ganformer.errors import require
from ganformer.latents.seeds import seeded
from ganformer.networks.config import GeneratorConfig
from ganformer.networks.generator import Generator
from ganformer.sampling.devices import choose_device
from ganformer.snapshots.conversion import convert_snapshot
from ganformer.snapshots.gan_control import generator_run
from ganformer.snapshots.interchange import load_safetensors

OFFICIAL_SUFFIXES = (".pkl", ".pt", ".pth")


def load_model(name: str | Path) -> dict[str, Any]:
    """The content of a checkpoint, of an export as safetensors, or of an official program's file or folder."""
    path, found = Path(name).expanduser(), find_checkpoint(name)
    if found.is_file() and found.suffix.lower() == ".safetensors":
        return load_safetensors(found)
    if found.is_file():
        official = found.suffix.lower() in OFFICIAL_SUFFIXES and not _is_ours(found)
    else:
        official = path.is_dir() and generator_run(path) is not None
    return convert_snapshot(path) if official else load_checkpoint(name)


def _is_ours(path: Path) -> bool:
    """Users name checkpoints as they like, so a suffix does not tell."""
    if not zipfile.is_zipfile(path):
        return False
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        pickles = [name for name in archive.namelist() if name.endswith("/data.pkl")]
        return not would_expand(path) and any(b"ganformer " in archive.read(name) for name in pickles)
    return False


def load_generator(checkpoint: str | Path, device: str | torch.device = "cpu") -> Generator:
    """The averaged generator of a checkpoint, run folder or official file: frozen, with constant noise."""
    content = load_model(checkpoint)
    require("generator" in content["settings"]["model"], f"{checkpoint} holds no generator")
    with seeded(0):  # Leaves the caller's random numbers alone.
        generator = Generator(GeneratorConfig.from_settings(content["settings"]["model"]["generator"]))
    load_weights(generator, with_prefix(content["state_dict"], "generator_ema"), checkpoint)
    # With a shortcut and no components, W lies too close to Z to be told from it.
    generator.checks_latents = bool(generator.config.components) or not generator.config.mapping.shortcut
    data = content["settings"].get("data", {})
    generator.checkpoint = checkpoint
    generator.training_data = data["path"] if is_at_hand(data.get("path")) else None
    if generator.config.classes and not data.get("labels"):  # Or its column is in a table that lies elsewhere.
        generator.class_column = data.get("classes")
    generator.framing = content["settings"].get("images", {}).get("framing")
    return generator.eval().requires_grad_(False).to(choose_device(device))


def companion_of(generator: Generator, kind: str, writing: bool = False) -> Path:
    """Where its controls or its segmenter lie, unless the user names another place."""
    require(generator.checkpoint, f"this generator was not loaded from a checkpoint; give `{kind}=`")
    return companion(str(generator.checkpoint), kind, generator.fingerprint(), writing)
