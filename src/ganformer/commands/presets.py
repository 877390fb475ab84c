"""The packaged YAML presets, and users' own files."""

import difflib
from pathlib import Path

from ganformer.errors import UserError

FOLDER = Path(__file__).parents[1] / "configs"


def preset_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yaml"))


def config_file(name: str) -> Path:
    if Path(name).expanduser().is_file():
        return Path(name).expanduser()
    if name.lower() in preset_names():
        return FOLDER / f"{name.lower()}.yaml"
    close = difflib.get_close_matches(name, preset_names(), n=1)
    hint = f"did you mean {close[0]}?" if close else f"the presets are {', '.join(preset_names())}"
    raise UserError(f"{name} is neither a preset nor a file; {hint}")
