"""How long each command takes to show its help, which is after its imports, as a multiple of `import torch`.

python benchmarks/start_up.py
"""

import statistics
import subprocess
import sys
import time

from ganformer.cli import COMMANDS

RUNS = 3


def seconds(*arguments: str) -> float:
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> None:
    unit = seconds("-c", "import torch")
    print(f"import torch: {unit:.1f} s")
    for name in COMMANDS:
        print(f"{name}: {seconds('-m', 'ganformer', name, '--help') / unit:.1f}", flush=True)


if __name__ == "__main__":
    main()
