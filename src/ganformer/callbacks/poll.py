"""Flags that all ranks must act on at the same step."""

import time

import torch

from ganformer.sampling.ranks import ALL_RANKS

INTERVAL = 1.0  # Seconds.
MOST_STEPS = 100


class Poll:
    """Reading the answer waits for the device, so the ranks are asked about once a second, at a step agreed before."""

    def __init__(self) -> None:
        self.steps = 0
        self.due = 1
        self.asked = time.monotonic()

    def any_rank(self, flags: list[bool], device: torch.device) -> list[bool]:
        """To be called at each step, with flags that stay up until acted on. Between polls, all count as down."""
        self.steps += 1
        if self.steps < self.due:
            return [False] * len(flags)
        shared = torch.tensor([*flags, time.monotonic() - self.asked], dtype=torch.float32, device=device)
        ALL_RANKS.average([shared])
        *raised, seconds = shared.tolist()
        self.due = min(int(self.steps * INTERVAL / max(seconds, 1e-6)), MOST_STEPS)
        self.steps = 0
        self.asked = time.monotonic()
        return [share > 0 for share in raised]
