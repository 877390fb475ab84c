"""What it takes to draw some identities' faces again."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor


@dataclass
class Identities:
    """Candidates, or those of them that were accepted.

    Attributes:
        numbers: Each one's number as a candidate, which seeds its latent.
        shifts: [n, coordinates]: how far its latent was pushed, if latents are pushed at all.
        attempts: [n, images]: which attempt each drawn image came from, once they have been drawn.
    """

    numbers: Sequence[int]
    shifts: Tensor | None = None
    attempts: Tensor | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Sequence[int]) -> "Identities":
        shifts, attempts = (None if part is None else part[list(rows)] for part in (self.shifts, self.attempts))
        return Identities([self.numbers[row] for row in rows], shifts, attempts)
