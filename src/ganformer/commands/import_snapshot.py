"""`ganformer import`."""

from pathlib import Path

from ganformer.artifacts.tensor_files import save_tensors
from ganformer.errors import require
from ganformer.snapshots.conversion import convert_snapshot


def import_snapshot(snapshot: Path, *, out: Path, overwrite: bool = False) -> None:
    """Turn an official GANformer or StyleGAN2-ADA snapshot into a checkpoint, without running any code in it.

    Args:
        snapshot: The .pkl file.
        out: The checkpoint to write.
        overwrite: Replace the checkpoint if it exists.
    """
    require(overwrite or not out.exists(), f"{out} exists; choose another name, or pass --overwrite")
    require(out.resolve() != snapshot.resolve(), "--out must not be the snapshot itself")
    checkpoint = convert_snapshot(snapshot)
    save_tensors(out, "checkpoint", checkpoint)
    config = checkpoint["settings"]["model"]["generator"]
    shape = f"{config['resolution']} px, {config['components']} components of size {config['latent_dim']}"
    print(f"Imported {checkpoint['imported_from']}, {shape}, to {out}")
