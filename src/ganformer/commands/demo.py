"""`ganformer demo`."""

from pathlib import Path

from ganformer.commands.attention import attention
from ganformer.commands.fit import fit
from ganformer.commands.generate import generate


def demo(*, out: Path = Path("runs/demo"), kimg: float = 5) -> None:
    """Train on from the packaged generator of toy faces, and draw its samples and its attention. It downloads nothing.

    Args:
        out: The folder to write.
        kimg: How long to train, in thousands of images.
    """
    run_dir = str(out / "training")
    fit(["--config=toy", "--init_from=toy", f"--run_dir={run_dir}", f"--kimg={kimg}", "--trainer.devices=1"])
    attention(ckpt_path=[run_dir], out=out / f"attention-{kimg:g}kimg", samples=200)
    generate(ckpt_path=run_dir, out=out / f"faces-{kimg:g}kimg", sheet="grid")
