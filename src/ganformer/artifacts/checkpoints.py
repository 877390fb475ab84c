"""Checkpoints: Lightning's own layout, plus a version stamp and the `settings` that rebuild the run."""

from pathlib import Path
from typing import Any

from ganformer.artifacts.tensor_files import load_tensors
from ganformer.errors import require

LAST_CHECKPOINT = Path("checkpoints/last.ckpt")
BEST_CHECKPOINT = Path("checkpoints/best.ckpt")
UNMEASURED = ".unmeasured"  # Marks a run whose last save may not have been followed by the evaluations then due.
PACKAGED = Path(__file__).parents[1] / "pretrained"
GENERATORS = ("faces", "toy", "toy-control")


def find_checkpoint(name: str | Path) -> Path:
    """A checkpoint file, the last one of a run folder, or a packaged generator."""
    if str(name) in GENERATORS and not (Path(name) / LAST_CHECKPOINT).exists():
        return PACKAGED / f"{name}.ckpt"
    path = Path(name).expanduser()
    return path / LAST_CHECKPOINT if path.is_dir() else path


def run_checkpoints(name: str | Path) -> list[Path]:
    """All those of the run that a folder or checkpoint belongs to: the numbered ones in order, the best, the last."""
    folder = find_checkpoint(name).parent
    return sorted(folder.glob("*.ckpt")) if folder.name == LAST_CHECKPOINT.parent.name else []


def companion(checkpoint: str | Path, kind: str, generator_hash: str, writing: bool = False) -> Path:
    """Where something fitted to a generator lies: beside it and under its hash, as training on makes a new one."""
    path = find_checkpoint(checkpoint)
    if path.parent != PACKAGED:
        return path.parent / f"{kind}-{generator_hash}"
    require(not writing, f"nothing is written beside the packaged generator; give `out=` for its {kind}")
    return PACKAGED / f"{path.stem}-{kind}.pt"


def load_checkpoint(name: str | Path) -> dict[str, Any]:
    return load_tensors(find_checkpoint(name), "checkpoint")
