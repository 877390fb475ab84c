"""The 12 parse labels: left and right are merged, as in the thesis."""

from enum import IntEnum


class Label(IntEnum):
    BACKGROUND = 0
    SKIN = 1
    NOSE = 2
    EYES = 3
    BROWS = 4
    EARS = 5
    MOUTH = 6
    UPPER_LIP = 7
    LOWER_LIP = 8
    NECK = 9
    HAIR = 10
    CLOTHES = 11


LABEL_NAMES = [label.name.lower() for label in Label]
IGNORED = 255
