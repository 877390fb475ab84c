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

from ganformer.artifacts.atomic import exclusive_folder, safe_name, write_text
from ganformer.artifacts.checkpoints import LAST_CHECKPOINT, UNMEASURED, load_checkpoint
from ganformer.artifacts.folders import RECORD, read_record
from ganformer.artifacts.tensor_files import with_prefix
from ganformer.artifacts.versions import stamp
from ganformer.callbacks.checkpointing import AtomicCheckpointIO
from ganformer.callbacks.run_folder import METRICS_FILE
from ganformer.commands.fit_help import short_help
from ganformer.commands.lightning_cli import NETWORKS, TASKS, TaskCLI, as_config
from ganformer.commands.options import early_options
from ganformer.commands.resuming import require_nothing_ignored, require_same_run
from ganformer.commands.tracking import sweep_trial, tracked
from ganformer.data.derived import RUN_PICTURES
from ganformer.data.image_sets import TOY
from ganformer.errors import require
from ganformer.lightning_modules.gan import GAN
from ganformer.lightning_modules.scheduled import ScheduledModule
from ganformer.progress import report
from ganformer.sampling.loading import load_model

SETTINGS_FILE = "settings.yaml"
MAPPING = ("mapping", "parts", "part_components", "part_values", "part_order")


def fit(arguments: list[str]) -> None:
    """Train a generator or a predictor. The same command, run again, resumes from RUN_DIR/checkpoints/last.ckpt."""
    if {"-h", "--help"}.intersection(arguments):
        print(short_help(fit.__doc__ or ""))
        return
    arguments = ["--help" if argument == "--help_all" else argument for argument in arguments]
    cli, stored, start = _parse(arguments)
    require(cli.config.run_dir, "give --run_dir, the folder for this run")
    require(cli.config.data.path, "give --data.path, the images to train on")
    run_dir = Path(cli.config.run_dir).expanduser()
    settings = cli.settings() | {"images": cli.datamodule.description()}
    trainer = cli.trainer
    module = cli.module
    require(trainer.max_steps == -1, "training is counted in images: set kimg, not max_steps")
    if stored:
        require_same_run(run_dir, stored["settings"], settings)
        module.on_load_checkpoint(stored)
        if module.finished and not (run_dir / UNMEASURED).exists():
            require_nothing_ignored(run_dir, stored["settings"], settings)
            report(f"{run_dir} has already trained for {module.kimg:g} kimg; raise --kimg to go on")
            return
        if not isinstance(module, GAN):  # Spares a download of weights that the checkpoint would replace.
            module.load_for_evaluation(stored, run_dir)
    elif start and isinstance(module, GAN):
        module.fine_tune_from(start, cli.config.init_from)
    resume_from = run_dir / LAST_CHECKPOINT if stored else None
    del stored, start

    image_count = len(cli.datamodule.images)
    if isinstance(module, GAN):
        module.check_start(cli.datamodule.batch_size)
    with run_folder(run_dir) if trainer.is_global_zero else nullcontext() as run_id:
        if trainer.is_global_zero:
            untouched = bool(resume_from) == (run_dir / LAST_CHECKPOINT).exists()
            require(untouched, f"another run wrote to {run_dir} while this one started; give each its own --run_dir")
            write_text(run_dir / SETTINGS_FILE, yaml.safe_dump(_as_options(cli), sort_keys=False))
            verb = f"Resuming at {module.kimg:g} kimg" if resume_from else "Training"
            hardware = f"{trainer.world_size} x {trainer.strategy.root_device.type}, {trainer.precision}"
            data = cli.datamodule
            report(f"{verb} on {image_count:,} images ({data.path}) at {data.resolution} px; {hardware}")
            report(_step_summary(module, data.batch_size, trainer.world_size))
        trainer.strategy.checkpoint_io = AtomicCheckpointIO(settings)
        if trainer.precision != "32-true":
            torch.backends.cuda.matmul.allow_tf32 = True
        with tracked(trainer, run_dir, run_id, cli.config_init.wandb, settings, "fit"):
            trainer.fit(module, cli.datamodule, ckpt_path=resume_from)
    if trainer.is_global_zero:
        report(f"Trained for {module.kimg:g} kimg: {run_dir / LAST_CHECKPOINT}")


def _step_summary(module: ScheduledModule, batch_size: int, devices: int) -> str:
    each = batch_size // devices
    summary = f"A batch of {batch_size}: {each} on each device"
    if not isinstance(module, GAN):
        return summary
    gamma = module.recipe.gamma(module.generator.config.resolution, batch_size)
    return f"{summary}, {min(module.micro_batch or each, each)} at a time; R1 gamma {gamma:.3g}"


def _parse(arguments: list[str]) -> tuple[TaskCLI, dict[str, Any] | None, dict[str, Any] | None]:
    """Settings come from, in rising order: the run's own checkpoint, -c, the networks of --init_from, flags."""
    early, flags = early_options(arguments, "run_dir", "init_from", "latents")
    if early.run_dir and (trial := sweep_trial()):  # Every trial gets the same command, and must not resume another.
        early.run_dir = str(Path(early.run_dir, safe_name(trial)))
    last = Path(early.run_dir or "").expanduser() / LAST_CHECKPOINT
    stored = load_checkpoint(last) if early.run_dir and last.exists() else None
    stored_task = stored["settings"].get("task", "gan") if stored else None
    if stored:
        require(
            "optimizer_states" in stored, f"{last} cannot be resumed; fine-tune it in another folder with --init_from"
        )
        require(
            early.task in (None, stored_task), f"{early.run_dir} holds a {stored_task} run; choose another --run_dir"
        )
        require(  # A class that a file names is never imported.
            stored_task in TASKS or early.task, f"{early.run_dir} is of your own class; give --task {stored_task} again"
        )
    start = (stored or load_model(early.init_from)) if early.init_from else None
    require(not start or "generator" in start["settings"]["model"], "--init_from takes the checkpoint of a GAN")

    leading = as_config(stored["settings"]) if stored else []
    if start and not stored:  # The average starts out as good as it gets, so it needs no ramp.
        leading += ["--model.recipe.ema_rampup=null"]
        if start["settings"].get("data", {}).get("path") != TOY:  # Or it would go on with the default, the toy faces.
            leading += ["--data.path="]
    leading += [f"--config={path}" for path in early.config]
    if start:
        networks = {name: start["settings"]["model"][name] for name in NETWORKS}
        if not with_prefix(start["state_dict"], "discriminator"):  # A new one is as the config describes it.
            del networks["discriminator"]
        if early.task == "control" and not networks["generator"].get("parts"):  # The config sets mapping and dropout.
            networks["generator"] = {name: own for name, own in networks["generator"].items() if name not in MAPPING}
            del networks["generator"]["attention"]["dropout"]
        leading += as_config({"model": networks})
    if early.latents:
        shape = re.fullmatch(r"(\d+)\s*[xX,-]\s*(\d+)", early.latents)
        require(shape, f"--latents takes the number and size of the components, such as 12x16, not {early.latents}")
        assert shape is not None
        leading += [f"--model.generator.components={shape[1]}", f"--model.generator.latent_dim={shape[2]}"]
    leading += [f"--{name}={getattr(early, name)}" for name in ("run_dir", "init_from") if getattr(early, name)]
    return (
        TaskCLI("fit", fit.__doc__ or "", early.task or stored_task or "gan", leading + flags, early.run_dir),
        stored,
        start,
    )


def _as_options(cli: TaskCLI) -> dict[str, Any]:
    """The settings as a file that -c accepts. Unlike a checkpoint, it holds the arguments that name your classes."""
    options = json.loads(as_config(cli.settings(), trusted=True)[1])
    given = yaml.safe_load(cli.parser.dump(cli.config))["model"]
    classes = {name: value for name, value in given.items() if "class_path" in json.dumps(value)}
    return options | {"model": options["model"] | classes}


@contextmanager
def run_folder(folder: Path) -> Iterator[str]:
    """Takes the folder for one process, and yields the run's W&B id."""
    if not (folder / RECORD).exists() and not (folder / LAST_CHECKPOINT).exists():
        for name in (SETTINGS_FILE, METRICS_FILE, *RUN_PICTURES):
            require(
                not (folder / name).exists(), f"{folder / name} is not from a ganformer run; choose another --run_dir"
            )
    with exclusive_folder(folder):
        if not (folder / RECORD).exists():
            write_text(
                folder / RECORD, json.dumps(stamp("run") | {"wandb_id": sweep_trial() or secrets.token_hex(6)}) + "\n"
            )
        yield read_record(folder, "run")["wandb_id"]
