"""Times whole commands, start-up included, at a usual size and at ten times that, on the packaged toy models.

python benchmarks/commands.py [--only prepare audit]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ganformer.figures.sheets import save_png
from ganformer.imaging.toy_attributes import ToyFace
from ganformer.imaging.toy_faces import render

UNSEEN_TOY_SEED = 7
# The usual size, and the command; later ones read what earlier ones wrote.
COMMANDS = {
    "prepare": (200, "prepare photos{n} --resolution 64 --out prepared{n}"),
    "generate": (500, "generate --ckpt_path toy --seeds 1-{n} --out faces{n}"),
    "validate": (500, "validate --ckpt_path toy --quality.samples {n} --quality.real_samples {n} "
                 "--attention.every_kimg null --smile.every_kimg null"),
    "attention": (300, "attention --ckpt_path toy --samples {n} --out attention{n}"),
    "project": (4, "project photos{n} --ckpt_path toy --out projected{n}"),
    "direction": (400, "direction --ckpt_path toy --samples {n} --faces 100 --refine 50 --out smile{n}"),
    "control": (500, "control --ckpt_path toy-control --samples {n} --steps 300 --out controls{n}"),
    "synthesize": (100, "synthesize --ckpt_path toy-control --identities {n} --set smile=0.1,0.9 --threshold 0.95 "
                   "--training_faces 1000 --out database{n}"),
    "audit": (100, "audit database{n} --out audit{n}"),
}  # fmt: skip


def seconds(command: str, size: int, folder: Path) -> float:
    for number in range(size) if "photos" in command else ():
        save_png(render(ToyFace.numbered(number, UNSEEN_TOY_SEED), 256).image, folder / f"photos{size}/{number}.png")
    environment = os.environ | {"WANDB_MODE": "disabled"}
    started = time.perf_counter()
    arguments = [sys.executable, "-m", "ganformer", *command.format(n=size).split()]
    result = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    print("| Command | Size | Seconds | At ten times | Each further item, ms |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().only:
            size, command = COMMANDS[name]
            small, large = (seconds(command, count, Path(folder)) for count in (size, 10 * size))
            print(
                f"| `{name}` | {size} | {small:.1f} | {large:.1f} | {(large - small) / size / 9e-3:.1f} |", flush=True
            )


if __name__ == "__main__":
    main()
