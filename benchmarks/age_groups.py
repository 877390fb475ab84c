"""FairFace's age groups, as years."""

OLDEST = 75


def middle_of(group: str) -> float:
    first, dash, last = group.partition("-")
    return (int(first) + int(last) + 1) / 2 if dash else OLDEST
