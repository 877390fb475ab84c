"""`ganformer demo`."""

from pathlib import Path

from ganformer.commands.fit import fit
from ganformer.commands.generate import generate


def demo(*, out: Path = Path("runs/demo"), kimg: float = 30) -> None:
    """Train a small GANformer on the built-in toy faces for a few minutes, and draw a grid of its samples.

    Args:
        out: The folder to write.
        kimg: How long to train, in thousands of images.
    """
    options = {
        "run_dir": out / "training",
        "kimg": kimg,
        "data.resolution": 32,
        "data.batch_size": 16,
        "model.generator.channel_base": 1024,
        "model.discriminator.channel_base": 1024,
        "samples.every_kimg": 5,
        "quality.every_kimg": 10,
        "trainer.devices": 1,
    }
    fit(["--config=toy", *(f"--{name}={value}" for name, value in options.items())])
    generate(ckpt_path=str(out / "training"), out=out / f"faces-{kimg:g}kimg", sheet="grid")
