"""The layout of an identity database, and its lists of pairs."""

import itertools
import random
from collections.abc import Iterator
from pathlib import Path

MANIFEST = "manifest.csv"  # Written last, so a database without one is unfinished.
MAX_FOLDS, PAIRS_PER_FOLD = 10, 300


def mark_unfinished(folder: Path) -> None:
    (folder / MANIFEST).unlink(missing_ok=True)


def identity_name(identity: int) -> str:
    return f"id{identity:07d}"


def image_name(identity: int, variation: int) -> str:
    """As in LFW: NAME/NAME_0001.png, where the first is the neutral face."""
    return f"{identity_name(identity)}/{identity_name(identity)}_{variation + 1:04d}.png"


def fold_count(identities: int) -> int:
    return max(min(MAX_FOLDS, identities // 2), 1)


def pair_lines(identities: int, variations: int, seed: int) -> Iterator[str]:
    """LFW's pairs.txt: for each fold, its mated and then its non-mated pairs. Identity i is in fold i % folds only."""
    folds = fold_count(identities)
    draw = random.Random(seed)
    smallest = identities // folds
    inner = list(itertools.combinations(range(1, variations + 1), 2))
    count = min(PAIRS_PER_FOLD, smallest * len(inner), smallest * (smallest - 1) // 2 * variations**2)
    yield f"{folds}\t{count}"
    for fold in range(folds):
        members = range(fold, identities, folds)
        for number in sorted(draw.sample(range(len(members) * len(inner)), count)):
            member, pair = divmod(number, len(inner))
            yield "\t".join(map(str, (identity_name(members[member]), *inner[pair])))
        non_mated: set[tuple[str, int, str, int]] = set()
        while len(non_mated) < count:
            first, second = map(identity_name, sorted(draw.sample(members, 2)))
            non_mated.add((first, draw.randint(1, variations), second, draw.randint(1, variations)))
        yield from ("\t".join(map(str, pair)) for pair in sorted(non_mated))
