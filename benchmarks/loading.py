"""Times the data loader alone, and the share of `fit` that is not the training step.

python benchmarks/loading.py PREPARED [--resolution 256] [--workers 0 2]
"""

import argparse
import itertools
import tempfile
import time

from ganformer.cli import main as ganformer
from ganformer.commands.lightning_cli import quiet_lightning
from ganformer.datamodules.images import ImageData
from ganformer.lightning_modules.gan import GAN

WARM_UP = 10


def loader_speed(path: str, resolution: int, workers: int, batches: int = 100) -> float:
    data = ImageData(path, resolution, workers=workers)
    indices = [index % len(data.images) for index in range((WARM_UP + batches) * 32)]
    stream = data.batches(indices, 32)
    list(itertools.islice(stream, WARM_UP))
    started = time.perf_counter()
    return sum(len(batch["images"]) for batch in stream) / (time.perf_counter() - started)


def overhead(path: str, preset: str, kimg: float) -> float:
    step, spans = GAN.training_step, []

    def timed(gan: GAN, batch: dict) -> dict:
        started = time.perf_counter()
        result = step(gan, batch)
        spans.append((started, time.perf_counter()))
        return result

    GAN.training_step = timed
    quiet = [f"--{name}.every_kimg=null" for name in ("quality", "attention")]
    with tempfile.TemporaryDirectory() as run:
        ganformer(["fit", "-c", preset, f"--data.path={path}", f"--kimg={kimg}", f"--run_dir={run}", *quiet])
    spans = spans[WARM_UP:]
    return 1 - sum(end - start for start, end in spans) / (spans[-1][1] - spans[0][0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path")
    parser.add_argument("--resolution", type=int, default=256)
    parser.add_argument("--workers", type=int, nargs="*", default=[0, 2])
    parser.add_argument("--preset", help="also measure the overhead of `fit` with this preset, on the CPU")
    parser.add_argument("--kimg", type=float, default=2)
    settings = parser.parse_args()
    quiet_lightning()
    for workers in settings.workers:
        print(f"{workers} workers: {loader_speed(settings.path, settings.resolution, workers):.0f} images/s")
    if settings.preset:
        print(f"Outside the step: {overhead(settings.path, settings.preset, settings.kimg):.1%}")


if __name__ == "__main__":
    main()
