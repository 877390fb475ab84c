"""The file that holds a generator's segmenter."""

from pathlib import Path

from ganformer.artifacts.checkpoints import companion
from ganformer.artifacts.tensor_files import load_tensors, load_weights, save_tensors, weights_hash
from ganformer.errors import require
from ganformer.latents.seeds import seeded
from ganformer.networks.generator import Generator
from ganformer.networks.segmenter import Segmenter

SEGMENTER_FILE = "segmenter.pt"


def save_segmenter(segmenter: Segmenter, generator: Generator, folder: Path) -> None:
    content = {"channels": segmenter.channels, "features": segmenter.features, "state_dict": segmenter.state_dict()}
    save_tensors(folder / SEGMENTER_FILE, "segmenter", content | {"generator": weights_hash(generator.state_dict())})


def load_segmenter(checkpoint: str | Path, generator: Generator, path: Path | None = None) -> Segmenter:
    """The one at `path`, a file or its folder, or else the one that belongs to the checkpoint."""
    if path is None:
        path = companion(checkpoint, "segmenter", weights_hash(generator.state_dict()))
        require(path.exists(), f"{checkpoint} has no segmenter yet: run `ganformer segment` on it, or give --segmenter")
    content = load_tensors(path / SEGMENTER_FILE if path.is_dir() else path, "segmenter")
    require(
        content["generator"] == weights_hash(generator.state_dict()),
        f"the segmenter {path} belongs to another generator",
    )
    with seeded(0):
        segmenter = Segmenter(content["channels"], content["features"])
    load_weights(segmenter, content["state_dict"], path)
    return segmenter.requires_grad_(False).to(generator.device)
