"""`ganformer validate` and `ganformer test`."""

import copy
import json
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path

from ganformer.artifacts.atomic import safe_name
from ganformer.artifacts.checkpoints import LAST_CHECKPOINT, find_checkpoint
from ganformer.callbacks.base import Periodic
from ganformer.commands.fit import run_folder
from ganformer.commands.lightning_cli import TASKS, TaskCLI, as_config
from ganformer.commands.options import early_options
from ganformer.commands.tracking import tracked
from ganformer.errors import require
from ganformer.progress import report
from ganformer.sampling.loading import load_model


def validate(arguments: list[str]) -> None:
    """Score one or more checkpoints, each with the settings stored in it; any flag overrides them."""
    _evaluate("validate", validate.__doc__ or "", arguments)


def test(arguments: list[str]) -> None:
    """Score checkpoints as `validate` does, on latents that training's evaluations never drew."""
    _evaluate("test", test.__doc__ or "", arguments)


def _evaluate(command: str, description: str, arguments: list[str]) -> None:
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--ckpt_path", nargs="+", action="extend", default=[])
    given, others = parser.parse_known_args(arguments)
    early, flags = early_options(others, "ckpt_path", "run_dir")
    paths = given.ckpt_path or [early.ckpt_path]
    require(paths[0] or {"-h", "--help"} & set(flags), "give --ckpt_path, the checkpoint to score")
    for path in paths[1:]:  # A misspelt name should not wait for the first evaluation.
        load_model(path)
    for number, path in enumerate(paths, start=1):
        own = copy.copy(early)
        own.ckpt_path = path
        if early.run_dir and len(paths) > 1:
            own.run_dir = Path(early.run_dir, f"{number}-{safe_name(Path(path).stem)}")
        _evaluate_one(command, description, own, flags)


def _evaluate_one(command: str, description: str, early: Namespace, flags: list[str]) -> None:
    checkpoint = load_model(early.ckpt_path) if early.ckpt_path else {"settings": {}}
    # An imported checkpoint names no data, and must not be scored against the default, the toy faces.
    leading = ["--data.path=", *as_config(checkpoint["settings"]), *(f"--config={path}" for path in early.config)]
    task = checkpoint["settings"].get("task", "gan")
    if task not in TASKS:  # A class that a file names is never imported.
        require(early.task, f"{early.ckpt_path} is of your own class; give --task {task} to use it")
        task = early.task
    require(task != "student", f"{early.ckpt_path} learned from a teacher, and has no labels to be scored against")
    cli = TaskCLI(command, description, task, [*leading, "--trainer.precision=32-true", *flags])
    trainer, module = cli.trainer, cli.module
    needs_data = task in ("predictor", "recogniser") or set(cli.config.quality.metrics) - {"is", "ppl"}
    require(cli.config.data.path or not needs_data, f"{early.ckpt_path} names no real images; give --data.path")
    module.load_for_evaluation(checkpoint, early.ckpt_path)
    module.on_load_checkpoint(checkpoint)

    settings = cli.settings()
    usual = _default_folder(command, find_checkpoint(early.ckpt_path), module.kimg)
    folder = Path(early.run_dir or usual).expanduser()
    require(not (folder / LAST_CHECKPOINT).exists(), f"{folder} is a training run; give {command} a folder of its own")
    with (
        run_folder(folder) if trainer.is_global_zero else nullcontext() as run_id,
        tracked(trainer, folder, run_id, cli.config_init.wandb, settings, command),
    ):
        getattr(trainer, command)(module, datamodule=cli.datamodule, verbose=False)
    if trainer.is_global_zero:
        measured = [callback.scores for callback in trainer.callbacks if isinstance(callback, Periodic)]  # type: ignore[attr-defined]
        scores = {name: value for own in measured for name, value in own.items()}
        print(json.dumps({"checkpoint": early.ckpt_path, "kimg": module.kimg} | scores), flush=True)
        report(f"Numbers and pictures are in {folder}")


def _default_folder(command: str, checkpoint: Path, kimg: float) -> Path:
    """Inside the checkpoint's run, or else under ./runs; never a folder with earlier results."""
    in_run = checkpoint.parent.name == LAST_CHECKPOINT.parent.name
    base = checkpoint.parents[1] / f"{command}-{kimg:g}kimg" if in_run else Path("runs", f"{command}-{checkpoint.stem}")
    earlier = len(list(base.parent.glob(f"{base.name}*")))
    candidates = (base.with_name(f"{base.name}-{number}") if number > 1 else base for number in range(1, earlier + 2))
    return next(folder for folder in candidates if not folder.exists())
