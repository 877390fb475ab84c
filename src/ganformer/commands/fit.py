"""`ganformer fit`."""

import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
import yaml

from ganformer.artifacts.atomic import exclusive_folder, write_text
from ganformer.artifacts.checkpoints import LAST_CHECKPOINT, load_checkpoint
from ganformer.artifacts.folders import RECORD, read_record
from ganformer.artifacts.tensor_files import with_prefix
from ganformer.artifacts.versions import stamp
from ganformer.callbacks.checkpointing import AtomicCheckpointIO
from ganformer.callbacks.run_logger import METRICS_FILE, RunLogger
from ganformer.commands.lightning_cli import GanCLI, as_config, early_options
from ganformer.errors import require
from ganformer.inference.loading import load_weights
from ganformer.lightning_modules.gan import GAN
from ganformer.progress import report

SETTINGS_FILE = "settings.yaml"
NETWORKS = ("generator", "discriminator")


def fit(arguments: list[str]) -> None:
    """Train a generator. The same command, run again, resumes from RUN_DIR/checkpoints/last.ckpt."""
    cli, stored, start = _parse(arguments)
    require(cli.config.run_dir, "give --run_dir, the folder for this run")
    run_dir, settings, trainer, gan = Path(cli.config.run_dir).expanduser(), cli.settings(), cli.trainer, cli.model
    assert isinstance(gan, GAN)
    if stored:
        _check_same_run(run_dir, stored["settings"], settings)
        require("progress" in stored, f"{run_dir / LAST_CHECKPOINT} was imported; fine-tune it with --init_from")
        gan.on_load_checkpoint(stored)
        if gan.finished:
            report(f"{run_dir} has already trained for {gan.kimg:g} kimg; raise --kimg to go on")
            return
    elif start:
        # The averaged generator is the better one, so training goes on from it.
        for network, source in (("generator", "generator_ema"), ("generator_ema",) * 2, ("discriminator",) * 2):
            load_weights(getattr(gan, network), with_prefix(start["state_dict"], source), cli.config.init_from)
    resume_from = run_dir / LAST_CHECKPOINT if stored else None
    del stored, start

    image_count = len(cli.datamodule.images)
    with run_folder(run_dir) if trainer.is_global_zero else nullcontext() as run_id:
        if trainer.is_global_zero:
            write_text(run_dir / SETTINGS_FILE, yaml.safe_dump(_as_options(settings), sort_keys=False))
            verb = f"Resuming at {gan.kimg:g} kimg" if resume_from else "Training"
            hardware = f"{trainer.world_size} x {trainer.strategy.root_device.type}, {trainer.precision}"
            data = cli.datamodule
            report(f"{verb} on {image_count:,} images ({data.path}) at {data.resolution} px; {hardware}")
        trainer.loggers = [RunLogger(run_dir, run_id, cli.config_init.wandb, settings), *trainer.loggers]
        trainer.strategy.checkpoint_io = AtomicCheckpointIO(settings)
        if trainer.precision != "32-true":
            torch.backends.cuda.matmul.allow_tf32 = True
        trainer.fit(gan, cli.datamodule, ckpt_path=resume_from)
    if trainer.is_global_zero:
        report(f"Trained for {gan.kimg:g} kimg: {run_dir / LAST_CHECKPOINT}")


def _parse(arguments: list[str]) -> tuple[GanCLI, dict[str, Any] | None, dict[str, Any] | None]:
    """Settings come from, in rising order: the run's own checkpoint, -c, the networks of --init_from, flags."""
    early, flags = early_options(arguments, "run_dir", "init_from", "latents")
    from_files = [yaml.safe_load(path.read_bytes()) for path in early.config]
    for name in ("run_dir", "init_from", "latents"):
        named = [values[name] for values in from_files if isinstance(values, dict) and values.get(name)]
        if getattr(early, name) is None and named:
            setattr(early, name, Path(str(named[-1])).expanduser())
    resuming = early.run_dir and (early.run_dir / LAST_CHECKPOINT).exists()
    stored = load_checkpoint(early.run_dir) if resuming else None
    start = (stored or load_checkpoint(early.init_from)) if early.init_from else None

    leading = as_config(stored["settings"]) if stored else []
    if start and not stored:  # The average starts out as good as it gets, so it needs no ramp.
        leading += ["--model.recipe.ema_rampup=null"]
    leading += [f"--config={path}" for path in early.config]
    if start:
        leading += as_config({"model": {name: start["settings"]["model"][name] for name in NETWORKS}})
    if early.latents:
        shape = re.fullmatch(r"(\d+)\s*[xX,-]\s*(\d+)", str(early.latents))
        require(shape, f"--latents takes the number and size of the components, such as 12x16, not {early.latents}")
        assert shape is not None
        leading += [f"--model.generator.components={shape[1]}", f"--model.generator.latent_dim={shape[2]}"]
    leading += [f"--{name}={getattr(early, name)}" for name in ("run_dir", "init_from") if getattr(early, name)]
    return GanCLI("fit", fit.__doc__ or "", leading + flags), stored, start


def _as_options(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings as a file that -c accepts."""
    return json.loads(as_config(settings)[1])


def _flatten(settings: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if isinstance(settings, dict):
        for name, value in settings.items():
            yield from _flatten(value, f"{prefix}.{name}" if prefix else name)
    else:
        yield prefix, settings


def _check_same_run(run_dir: Path, before: dict[str, Any], now: dict[str, Any]) -> None:
    old, new = dict(_flatten(before, "")), dict(_flatten(now, ""))
    # Data that has moved may be pointed to again; other data that still exists means another run.
    moved = old.get("data.path") != "toy" and not Path(old.get("data.path", "")).exists()
    for name in old:
        if name.startswith(("model.generator.", "model.discriminator.", "seed")) or (name == "data.path" and not moved):
            require(
                old[name] == new.get(name),
                f"{run_dir} holds a run with {name} = {old[name]}, not {new.get(name)}; choose another --run_dir"
                " (--init_from starts it from this run's weights)",
            )


@contextmanager
def run_folder(folder: Path) -> Iterator[str]:
    """Takes the folder for one process, and yields the run's W&B id."""
    if not (folder / RECORD).exists() and not (folder / LAST_CHECKPOINT).exists():
        for name in (SETTINGS_FILE, METRICS_FILE, "samples", "quality"):
            require(
                not (folder / name).exists(), f"{folder / name} is not from a ganformer run; choose another --run_dir"
            )
    with exclusive_folder(folder):
        if not (folder / RECORD).exists():
            write_text(folder / RECORD, json.dumps(stamp("run") | {"wandb_id": secrets.token_hex(6)}) + "\n")
        yield read_record(folder, "run")["wandb_id"]
