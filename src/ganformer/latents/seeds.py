"""Seeds: how users write them, and the latents that they stand for."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ganformer.errors import require

CPU = torch.device("cpu")
MAX_SEED = 2**32 - 1
MAX_SCALES = 32
MAX_SEED_COUNT = 10_000_000
# Where each use's own seeds start. They lie far from those that people type, and from each other, so that nothing is
# judged on faces that it was fitted to or chosen by.
TEST_SEEDS = 2**30
SEGMENTER_SEEDS = 2 * 2**30
SEGMENTER_TEST_SEEDS = 3 * 2**30
DIRECTION_SEEDS = SEGMENTER_TEST_SEEDS + 2**28
CALIBRATION_SEEDS = SEGMENTER_TEST_SEEDS + 2 * 2**28
UNSEEN_SEEDS = SEGMENTER_TEST_SEEDS + 3 * 2**28


def parse_numbers(text: str, what: str = "seeds") -> list[int]:
    """Reads `0-63`, `1,5,9` or a mix of both, in the order given and without repeats."""
    ranges = []
    for part in re.split(r"[,;\s]+", re.sub(r"\s*[-\N{EN DASH}]\s*", "-", text).strip(",; \t[]")):
        match = re.fullmatch(r"([0-9]{1,20})(?:-([0-9]{1,20}))?", part)
        require(match, f"cannot read {what} {text!r}: write numbers and ranges, such as 0-63 or 1,5,9")
        assert match is not None
        first, last = int(match[1]), int(match[2] or match[1])
        require(first <= last <= MAX_SEED, f"{what} {part!r} must run upwards, to at most {MAX_SEED}")
        ranges.append(range(first, last + 1))
    require(sum(map(len, ranges)) <= MAX_SEED_COUNT, f"at most {MAX_SEED_COUNT:,} {what} can be given at once")
    return list(dict.fromkeys(number for numbers in ranges for number in numbers))


def parse_scales(text: str) -> list[float]:
    """Reads `0,0.5,1`, or `0:1:3` for three even steps."""
    try:
        scales = [scale for part in re.split(r"[,;\s]+", text.strip(",; []")) for scale in _even_steps(part)]
    except ValueError:
        scales = []
    require(
        0 < len(scales) <= MAX_SCALES and all(map(math.isfinite, scales)),
        f"cannot read scales {text!r}: write up to {MAX_SCALES} numbers, as 0,0.5,1 or 0:1:3",
    )
    require(len(set(scales)) == len(scales), f"scales {text!r} repeats a number; a decimal mark is a point")
    return scales


def _even_steps(text: str) -> list[float]:
    if ":" not in text:
        return [float(text)]
    first, last, count = text.split(":")
    if not 2 <= int(count) <= MAX_SCALES:
        raise ValueError(count)
    return np.linspace(float(first), float(last), int(count)).round(9).tolist()


def latents_for_seeds(seeds: Iterable[int | tuple[int, ...]], shape: tuple[int, int]) -> Tensor:
    """One random stream per seed, so a face does not depend on its batch; the stream is StyleGAN2-ADA's."""
    stream = np.random.RandomState()
    latents = []
    for seed in seeds:
        stream.seed(seed)
        latents.append(stream.standard_normal(shape))
    return torch.from_numpy(np.stack(latents)).float()


def derive_seed(*parts: int) -> int:
    """An independent seed for each combination of numbers, such as (seed, rank, step)."""
    return int(np.random.SeedSequence(parts).generate_state(1, np.uint64)[0] >> 1)


def seed_device(seed: int, device: torch.device) -> None:
    """Seeds the CPU and `device` alone; `torch.manual_seed` is too slow for every step."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seeds the random numbers of the CPU and `device` for one block, and then puts them back."""
    with torch.random.fork_rng([device]) if device.type == "cuda" else torch.random.fork_rng([]):
        seed_device(seed, device)
        yield
