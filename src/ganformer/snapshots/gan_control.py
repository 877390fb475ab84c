"""GAN-Control's folders: a run has args.json and checkpoint/, and a release has a run for each of its networks."""

import json
from pathlib import Path
from typing import Any

from ganformer.errors import require
from ganformer.snapshots.settings import Settings

ARGUMENTS = "args.json"
# Under our names for them, the parts get their roles' predictors.
PART_NAMES = {"id": "identity", "orientation": "pose", "gamma": "illumination", "hair": "hair_colour"}


def generator_run(path: Path) -> Path | None:
    """The run that a folder is or holds, or that a file lies in."""
    folders = [path, path / "generator"] if path.is_dir() else [path.resolve().parent.parent]
    return next((one for one in folders if (one / ARGUMENTS).is_file() and (one / "checkpoint").is_dir()), None)


def last_file(run: Path) -> Path:
    files = sorted((run / "checkpoint").glob("[!.]*.pt"))
    require(files, f"{run / 'checkpoint'} holds no .pt file")
    return files[-1]


def arguments(run: Path) -> dict[str, Any]:
    return json.loads((run / ARGUMENTS).read_bytes())


def groups_of(run: Path) -> dict[str, int]:
    """Each part's size, in the order of the latent; none for an undivided mapping."""
    stored = arguments(run)
    model = Settings("generator", stored["model_config"])
    model.only("marge_fc", False)
    model.only("g_noise_mode", "normal", "same_for_same_id")
    if not model.take("split_fc"):
        return {}
    places = {name: group["place_in_latent"] for name, group in stored["training_config"]["sub_groups_dict"].items()}
    return {name: end - start for name, (start, end) in sorted(places.items(), key=lambda item: item[1])}
