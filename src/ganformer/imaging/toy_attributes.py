"""What a toy face is made of, and how faces are drawn at random."""

import colorsys
from dataclasses import dataclass, fields

import numpy as np

Colour = tuple[float, float, float]
PHOTOS_PER_IDENTITY = 4
HAIR_COLOURS = np.array(
    [
        [0.09, 0.08, 0.09],
        [0.27, 0.17, 0.11],
        [0.50, 0.31, 0.16],
        [0.72, 0.33, 0.13],
        [0.88, 0.72, 0.40],
        [0.80, 0.80, 0.82],
    ]
)


@dataclass(frozen=True)
class Identity:
    """What stays the same in all pictures of one person. Each trait lies in [0, 1]."""

    skin_tone: float
    skin_warmth: float
    head_width: float
    jaw: float
    ear_size: float
    eye_spacing: float
    eye_size: float
    eye_tilt: float
    iris_hue: float
    brow_weight: float
    brow_arch: float
    nose_width: float
    nose_length: float
    mouth_width: float
    lip_fullness: float
    lip_tint: float
    hair_length: float
    hair_volume: float
    fringe: float
    parting: float

    @classmethod
    def numbered(cls, number: int, seed: int = 0) -> "Identity":
        return cls(*np.random.default_rng([seed, 0, number]).random(len(fields(cls))).tolist())


@dataclass(frozen=True)
class ToyFace:
    """One picture of one person.

    Attributes:
        smile: From 0, neutral, to 1, a broad smile.
        yaw: Degrees, positive towards the picture's right.
        pitch: Degrees, positive upwards.
        roll: Degrees, positive clockwise.
        age: Years, from 18 to 80.
        light: Where the light comes from: -1 is the picture's left, 1 its right.
        brightness: A factor on the light.
    """

    identity: Identity
    smile: float = 0.0
    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0
    age: float = 30.0
    hair_colour: Colour = (0.27, 0.17, 0.11)
    light: float = 0.0
    brightness: float = 1.0
    background: Colour = (0.72, 0.80, 0.86)
    clothes: Colour = (0.25, 0.35, 0.55)

    @classmethod
    def numbered(cls, number: int, seed: int = 0) -> "ToyFace":
        """The face at this place in an endless data set, whose identity is `number // PHOTOS_PER_IDENTITY`."""
        random = np.random.default_rng([seed, 1, number])
        shade = random.uniform(0, len(HAIR_COLOURS) - 1)
        hair = [float(np.interp(shade, range(len(HAIR_COLOURS)), channel)) for channel in HAIR_COLOURS.T]
        return cls(
            Identity.numbered(number // PHOTOS_PER_IDENTITY, seed),
            smile=random.beta(0.55, 0.65),  # Most portraits are either neutral or smiling.
            yaw=random.triangular(-35, 0, 35),
            pitch=random.triangular(-15, 0, 15),
            roll=random.triangular(-10, 0, 10),
            age=random.uniform(18, 80),
            hair_colour=(hair[0], hair[1], hair[2]),
            light=random.uniform(-1, 1),
            brightness=random.uniform(0.88, 1.08),
            background=colorsys.hsv_to_rgb(
                random.uniform(0.25, 0.85), random.uniform(0.1, 0.35), random.uniform(0.55, 0.95)
            ),
            clothes=colorsys.hsv_to_rgb(random.random(), random.uniform(0.35, 0.75), random.uniform(0.3, 0.75)),
        )
