"""The error that the command line prints as one line."""


class UserError(Exception):
    """Something that the user can put right; the message says what, and how."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)


def require_positive(**values: float | None) -> None:
    """An option that was left out, and so is None, passes."""
    for name, value in values.items():
        require(value is None or value > 0, f"{name} must be above 0, not {value}")
