"""`ganformer export`."""

from pathlib import Path

from ganformer.artifacts.checkpoints import load_checkpoint
from ganformer.artifacts.tensor_files import save_tensors
from ganformer.errors import require

KEPT = ("settings", "progress", "predictor", "imported_from")


def export(*, ckpt_path: str, out: Path, half: bool = False, overwrite: bool = False) -> None:
    """Write a small checkpoint for sharing. It can be sampled, scored and fine-tuned, but not resumed.

    Args:
        ckpt_path: The checkpoint, or its run folder.
        out: The checkpoint to write.
        half: Store the weights as float16, which halves the file and changes the outputs very slightly.
        overwrite: Replace the file if it exists.
    """
    require(overwrite or not out.exists(), f"{out} exists; choose another name, or pass --overwrite")
    checkpoint = load_checkpoint(ckpt_path)
    state = {name: tensor for name, tensor in checkpoint["state_dict"].items() if not name.startswith("generator.")}
    if half:
        state = {
            name: tensor.half() if tensor.is_floating_point() and tensor.ndim > 1 else tensor
            for name, tensor in state.items()
        }
    save_tensors(
        out, "checkpoint", {name: checkpoint[name] for name in KEPT if name in checkpoint} | {"state_dict": state}
    )
    print(f"{out}: {out.stat().st_size / 1e6:.1f} MB")
