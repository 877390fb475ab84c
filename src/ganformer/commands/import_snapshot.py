"""`ganformer import`."""

from pathlib import Path

from ganformer.artifacts.tensor_files import save_tensors
from ganformer.control.files import save_controls
from ganformer.errors import require
from ganformer.networks.config import GeneratorConfig
from ganformer.sampling.loading import companion_of, load_generator
from ganformer.snapshots.controllers import read_controllers
from ganformer.snapshots.conversion import convert_snapshot, importing


def import_snapshot(snapshot: Path, *, out: Path, overwrite: bool = False) -> None:
    """Turn an official GANformer, StyleGAN2 or GAN-Control model into a checkpoint, without running any code in it.

    Args:
        snapshot: The .pkl or .pt file, or GAN-Control's folder, whose controllers then come too.
        out: The checkpoint to write.
        overwrite: Replace the checkpoint if it exists.
    """
    require(overwrite or not out.exists(), f"{out} exists; choose another name, or pass --overwrite")
    require(out.resolve() != snapshot.resolve(), "--out must not be the snapshot itself")
    checkpoint = convert_snapshot(snapshot)
    config = GeneratorConfig.from_settings(checkpoint["settings"]["model"]["generator"])
    with importing(snapshot):
        controls = read_controllers(snapshot, config.layout) if snapshot.is_dir() else None
    save_tensors(out, "checkpoint", checkpoint)
    facts = [f"{config.resolution} px", f"{config.components} components of size {config.latent_dim}"]
    if config.classes:
        facts.append(f"{len(config.classes)} classes")
    print(f"Imported {checkpoint['imported_from']}, {', '.join(facts)}, to {out}")
    if config.parts:
        print(f"Its parts are {', '.join(config.layout.names)}")
    if controls is not None:
        generator = load_generator(out)
        save_controls(controls, generator, companion_of(generator, "controls", writing=True))
        print(f"Its controllers of {', '.join(controls.names)} are beside it")
