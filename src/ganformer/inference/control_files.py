"""The file that holds a generator's control encoders."""

from pathlib import Path
from typing import Any

from ganformer.artifacts.checkpoints import companion
from ganformer.artifacts.tensor_files import load_tensors, load_weights, save_tensors, weights_hash
from ganformer.errors import require
from ganformer.latents.seeds import seeded
from ganformer.networks.controls import Controls, JointControls, PartControls
from ganformer.networks.generator import Generator

CONTROLS_FILE = "controls.pt"


def build_controls(generator: Generator, columns: dict[str, list[str]], identity_size: int, seed: int = 0) -> Controls:
    with seeded(seed):
        if generator.config.parts:
            return PartControls(columns, generator.config.layout).to(generator.device)
        return JointControls(columns, generator.latent_shape, identity_size).to(generator.device)


def save_controls(controls: Controls, generator: Generator, folder: Path) -> None:
    content: dict[str, Any] = {
        "columns": controls.columns,
        "unresponsive": controls.unresponsive,
        "identity_size": controls.sizes[-1] if isinstance(controls, JointControls) else 0,
        "state_dict": {name: tensor.cpu() for name, tensor in controls.state_dict().items()},
        "generator": weights_hash(generator.state_dict()),
    }
    save_tensors(folder / CONTROLS_FILE, "controls", content)


def load_controls(checkpoint: str | Path, generator: Generator, path: str | Path | None = None) -> Controls:
    """Those at `path`, a file or its folder, or else those that belong to the checkpoint."""
    generator_hash = weights_hash(generator.state_dict())
    if path is None:
        path = companion(checkpoint, "controls", generator_hash)
        remedy = "run `ganformer control` on it" if generator.config.parts else "train from a preset like toy-control"
        require(path.exists(), f"{checkpoint} has no control encoders: {remedy}, or give --controls")
    path = Path(path).expanduser()
    content = load_tensors(path / CONTROLS_FILE if path.is_dir() else path, "controls")
    require(content["generator"] == generator_hash, f"the controls {path} belong to another generator")
    controls = build_controls(generator, content["columns"], content["identity_size"])
    controls.unresponsive = content["unresponsive"]
    load_weights(controls, content["state_dict"], path)
    return controls.requires_grad_(False)
