"""Whether a command continues the run that a folder holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ganformer.data.image_sets import TOY
from ganformer.errors import require

FIXED_SETTINGS = (
    "model.generator.",
    "model.discriminator.",
    "model.anchors.backbones",
    "model.anchors.predictors",
    "model.backbone",
    "model.widths",
    "data.resolution",
    "seed",
)
LEARNING_SETTINGS = (
    "model.recipe.",
    "model.anchors.",
    "model.control.",
    "model.lr",
    "model.margin",
    "model.scale",
    "model.crowding_weight",
    "model.mirrored",
    "data.batch_size",
    "data.mirror",
)
NEW_RUN = "choose another --run_dir (--init_from starts it from this run's weights)"


def require_same_run(run_dir: Path, before: dict[str, Any], now: dict[str, Any]) -> None:
    require(
        ("anchors" in before["model"]) == ("anchors" in now["model"]),
        f"{run_dir} holds a run with another kind of loss; leave out -c to resume it as it was, or {NEW_RUN}",
    )
    for name, old, new in _changes(before, now):
        # Data that has moved may be pointed to again; other data that still exists means another run.
        other_data = name == "data.path" and (TOY in (old, new) or Path(old).exists())
        fixed = name.startswith(FIXED_SETTINGS) or other_data
        require(not fixed, f"{run_dir} holds a run with {name} = {old}, not {new}; {NEW_RUN}")
    # Released versions stored no such description.
    old, new = before.get("images", now["images"]), now["images"]
    require(
        old["contents"] == new["contents"],
        f"the images have changed since {run_dir} was started ({old['count']:,} then, {new['count']:,} now); {NEW_RUN}",
    )


def require_nothing_ignored(run_dir: Path, before: dict[str, Any], now: dict[str, Any]) -> None:
    """For a finished run, which would not act on any change."""
    for name, old, new in _changes(before, now):
        require(
            not name.startswith(LEARNING_SETTINGS),
            f"{run_dir} has finished, with {name} = {old}, not {new}; raise --kimg to go on with the new value, "
            "or choose another --run_dir",
        )


def _changes(before: dict[str, Any], now: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """A setting that the run's release did not have is no change, but a further predictor is."""
    old, new = dict(_flatten(before, "")), dict(_flatten(now, ""))
    added = {name: None for name in new if name.startswith("model.anchors.predictors")}
    return ((name, value, new.get(name)) for name, value in (added | old).items() if value != new.get(name))


def _flatten(settings: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if isinstance(settings, dict):
        for name, value in settings.items():
            yield from _flatten(value, f"{prefix}.{name}" if prefix else name)
    else:
        yield prefix, settings
