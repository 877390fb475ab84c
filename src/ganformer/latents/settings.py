"""What users write after `--set`: values, ranges, grids and examples."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import ImageColor

from ganformer.artifacts.tables import column_name
from ganformer.errors import UserError, require

MAX_SETTINGS = 1000
COLOUR_PART = "hair_colour"
COLOUR_COLUMNS = ("hair_red", "hair_green", "hair_blue")
SPELLINGS = {"hair_color": COLOUR_PART, "hair": COLOUR_PART, "id": "identity"}
UNITS = re.compile(r"\s*(\N{DEGREE SIGN}|deg(rees?)?|y(ears?)?)$", re.IGNORECASE)
FORMS = (
    "write yaw=20, age=30,60, yaw=-20:20:5 (five steps), yaw=-20:20 (random), hair_colour=#553311, pose=@7 "
    "or other=random"
)


@dataclass(frozen=True)
class Setting:
    """One point of a grid.

    Attributes:
        ranges: By name, the ends between which each face draws its value; for a fixed value they are equal.
        examples: By part, the face to take it from.
        redrawn: The parts that each face draws anew.
    """

    title: str
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    examples: dict[str, str] = field(default_factory=dict)
    redrawn: tuple[str, ...] = ()

    @property
    def replaced_parts(self) -> list[str]:
        return [*self.examples, *self.redrawn]


def parse_settings(texts: Sequence[str]) -> list[Setting]:
    """Every combination of the choices in `texts`, with the last varying fastest."""
    axes = [_choices(text) for text in texts]
    require(math.prod(map(len, axes)) <= MAX_SETTINGS, f"a grid may have at most {MAX_SETTINGS:,} combinations")
    settings = []
    for choices in itertools.product(*axes):
        names = [name for choice in choices for name in (*choice.ranges, *choice.replaced_parts)]
        twice = {name for name in names if names.count(name) > 1}
        require(not twice, f"{', '.join(sorted(twice))} is set twice; for several values, write age=30,60")
        ranges = {name: ends for choice in choices for name, ends in choice.ranges.items()}
        examples = {part: example for choice in choices for part, example in choice.examples.items()}
        redrawn = tuple(part for choice in choices for part in choice.redrawn)
        settings.append(Setting(" ".join(choice.title for choice in choices), ranges, examples, redrawn))
    return settings


def _choices(text: str) -> list[Setting]:
    name, _, written = (side.strip() for side in text.partition("="))
    names = [SPELLINGS.get(word, word) for word in map(column_name, name.split("+"))]
    words = [word.strip() for word in re.split("[,;]", written) if word.strip()]
    require(all(names) and words, f"cannot read {text!r}: {FORMS}")
    name = "+".join(names)
    choices = []
    for word in words:
        if word.startswith("@"):
            choices.append(Setting(f"{name}={word}", examples=dict.fromkeys(names, word[1:])))
        elif word.lower() == "random":
            choices.append(Setting(f"{name}=random", redrawn=tuple(names)))
        elif name == COLOUR_PART:
            channels = zip(COLOUR_COLUMNS, _colour(word), strict=True)
            choices.append(Setting(f"{name}={word}", {column: (value, value) for column, value in channels}))
        else:
            choices += [Setting(f"{name}={title}", {name: ends}) for title, ends in _numbers(word, text)]
    return choices


def _colour(word: str) -> list[float]:
    try:
        return [channel / 255 for channel in ImageColor.getrgb(word)[:3]]
    except ValueError:
        raise UserError(f"cannot read the colour {word!r}: write it as #553311, or by its CSS name") from None


def _numbers(word: str, text: str) -> list[tuple[str, tuple[float, float]]]:
    try:
        numbers = [float(UNITS.sub("", piece).replace("\N{MINUS SIGN}", "-")) for piece in word.split(":")]
    except ValueError:
        numbers = []
    require(0 < len(numbers) <= 3 and all(abs(number) < 1e30 for number in numbers), f"cannot read {text!r}: {FORMS}")
    if len(numbers) == 2:
        return [(f"{min(numbers):g}:{max(numbers):g}", (min(numbers), max(numbers)))]
    if len(numbers) == 3:
        steps = numbers[2]
        require(steps.is_integer() and 2 <= steps <= MAX_SETTINGS, f"in {word!r}, steps must be 2 to {MAX_SETTINGS:,}")
        numbers = np.linspace(numbers[0], numbers[1], int(steps)).tolist()
    return [(f"{number:g}", (number, number)) for number in numbers]
