"""Times training and sampling beside the official PyTorch programs, at equal width and batch.

    python benchmarks/speed.py --peer PATH/gansformer/pytorch_version
    python benchmarks/speed.py --peer PATH/stylegan2-ada-pytorch --model stylegan2

Each measurement is a fresh process, and the contenders take turns. Training is timed over whole cycles of the lazy
regularisers: ours through `Trainer.fit` with its data loader, the peer's as a bare loop over a batch in memory.
"""

import argparse
import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import contenders

JOBS = ("train", "sample", "attention")


def options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer", type=Path, help="the official program's folder; without it, only ours is timed")
    parser.add_argument("--model", choices=("ganformer", "stylegan2"), default="ganformer")
    parser.add_argument("--resolution", type=int, default=32)
    parser.add_argument("--channels", type=int, default=64, help="of the widest layers")
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument(
        "--ours", nargs="+", default=["float32"], help="float32 or bf16, with +compile, +graphs or +plainmalloc"
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["train", "sample"])
    parser.add_argument("--cycles", type=int, default=2, help="timed cycles of 16 steps")
    parser.add_argument("--rounds", type=int, default=3)
    return parser


def measure(contender: str, job: str, settings: argparse.Namespace) -> dict[str, float]:
    """In a fresh process, forked from one that has done nothing but the slow imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch._dynamo", "ganformer.commands.lightning_cli"])
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(contenders.measure, contender, job, settings).result()


def main() -> None:
    settings = options().parse_args()
    names = ["peer"] * bool(settings.peer) + settings.ours
    print("{model}, {resolution} px, {channels} channels, batch {batch}, {device}".format(**vars(settings)))
    print("| Job | Contender | Images/s (range) | Speed ratio | Peak MiB | Memory ratio |\n|---|---|---|---|---|---|")
    for job in settings.jobs:
        rounds = [{name: measure(name, job, settings) for name in names} for _ in range(settings.rounds)]
        speeds = {name: [results[name]["speed"] for results in rounds] for name in names}
        peaks = {name: statistics.median(results[name]["peak"] for results in rounds) for name in names}
        for name in names:
            speed, baseline = statistics.median(speeds[name]), statistics.median(speeds[names[0]])
            print(
                f"| {job} | {name} | {speed:.1f} ({min(speeds[name]):.1f}-{max(speeds[name]):.1f}) "
                f"| {speed / baseline:.2f} | {peaks[name]:.0f} | {peaks[name] / peaks[names[0]]:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
