"""Checkpoints: Lightning's own layout, plus a version stamp and the `settings` that rebuild the run."""

from pathlib import Path
from typing import Any

from ganformer.artifacts.tensor_files import load_tensors

LAST_CHECKPOINT = Path("checkpoints/last.ckpt")
PACKAGED = Path(__file__).parents[1] / "pretrained"


def find_checkpoint(name: str | Path) -> Path:
    """A checkpoint file, the last one of a run folder, or the packaged generator of toy faces."""
    if str(name) == "toy" and not (Path("toy") / LAST_CHECKPOINT).exists():
        return PACKAGED / "toy.ckpt"
    path = Path(name).expanduser()
    return path / LAST_CHECKPOINT if path.is_dir() else path


def load_checkpoint(name: str | Path) -> dict[str, Any]:
    return load_tensors(find_checkpoint(name), "checkpoint")
