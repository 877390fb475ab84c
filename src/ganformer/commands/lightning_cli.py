"""The options of `fit`, `validate` and `test`, and the objects that they build."""

import functools
import json
import logging
import os
import pkgutil
import warnings
from dataclasses import dataclass, replace
from typing import Any, cast

import platformdirs
import yaml
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI
from pytorch_lightning.plugins.environments import SLURMEnvironment, TorchElasticEnvironment

from ganformer.callbacks.attention import AttentionMaps
from ganformer.callbacks.best import KeepBest
from ganformer.callbacks.checkpointing import Checkpointing
from ganformer.callbacks.control import ControlScores
from ganformer.callbacks.held_out import HeldOut
from ganformer.callbacks.monitor import Monitor
from ganformer.callbacks.quality import Quality
from ganformer.callbacks.samples import SampleGrid
from ganformer.callbacks.signals import StopOnSigterm
from ganformer.callbacks.smile import SmileEdits
from ganformer.callbacks.verification import VerifyPairs
from ganformer.commands.presets import preset_names
from ganformer.commands.tracking import WandbOptions
from ganformer.datamodules.images import ImageData
from ganformer.datamodules.labelled import LabelledData
from ganformer.errors import UserError, require
from ganformer.lightning_modules.controlled_gan import ControlledGAN
from ganformer.lightning_modules.gan import GAN
from ganformer.lightning_modules.predictor import PredictorTraining
from ganformer.lightning_modules.recogniser import Recogniser
from ganformer.lightning_modules.scheduled import ScheduledModule
from ganformer.lightning_modules.student import Student
from ganformer.predictors.panel import trusted_names
from ganformer.predictors.roles import trusted_name
from ganformer.sampling.devices import choose_device, fast_precision


@dataclass(frozen=True)
class Task:
    """What a config's `task` stands for; `callbacks` are keyed by their group of options."""

    module: type[ScheduledModule]
    data: type[ImageData]
    callbacks: dict[str, type[Callback]]


TRAINING_CALLBACKS: dict[str, type[Callback]] = {"log": Monitor, "checkpoints": Checkpointing}
GAN_CALLBACKS: dict[str, type[Callback]] = TRAINING_CALLBACKS | {
    "samples": SampleGrid,
    "quality": Quality,
    "attention": AttentionMaps,
    "smile": SmileEdits,
}
PREDICTOR_CALLBACKS: dict[str, type[Callback]] = TRAINING_CALLBACKS | {"held_out": HeldOut, "verify": VerifyPairs}
TASKS = {
    "gan": Task(GAN, ImageData, GAN_CALLBACKS),
    "control": Task(ControlledGAN, ImageData, GAN_CALLBACKS | {"control": ControlScores}),
    "predictor": Task(PredictorTraining, LabelledData, PREDICTOR_CALLBACKS),
    "recogniser": Task(Recogniser, LabelledData, PREDICTOR_CALLBACKS),
    "student": Task(Student, ImageData, TRAINING_CALLBACKS | {"verify": VerifyPairs}),
}
# The trainer's options are not stored: they belong to a machine, and can name classes to import.
STORED_VALUES = ("task", "kimg", "seed")
STORED_GROUPS = ("model", "data", *dict.fromkeys(name for task in TASKS.values() for name in task.callbacks))
PREDICTOR_OPTIONS = (
    "attention.parser", "smile.predictor", "smile.identity", "control.judges", "model.control.predictors",
    "model.anchors.predictors", "model.teacher", "quality.identity",
)  # fmt: skip
OTHER_COMMANDS = {"projection": "project", "encoders": "control"}  # Tasks of configs that are not for `fit`.
NETWORKS = ("generator", "discriminator")
QUIETED = (
    ".*args parameter is intended to run from within Python",
    ".*does not have many workers",
    "(?s).*(instantiate_classes|one JsonargparseDeprecationWarning)",  # Lightning's call, not ours.
    ".*module\\(s\\) in eval mode at the start of training",
    ".*resuming from a checkpoint that ended before the epoch ended",
    ".*predict returned None",
    ".*GPU available but not used",
    ".*`isinstance\\(treespec, LeafSpec\\)` is deprecated",
    ".*The `srun` command is available",
    ".*it is recommended to use `Trainer\\(devices=1",
    ".*callbacks used to create the checkpoint need to be added",
)


def _own_task(class_path: str) -> Task:
    """A user's subclass of GAN, with the options of its own constructor."""
    known = f"task must be one of {', '.join(TASKS)}, or the class path of a subclass of GAN"
    try:
        module = pkgutil.resolve_name(class_path) if "." in class_path else None
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"{known}; {class_path} cannot be imported ({error})") from error
    require(isinstance(module, type) and issubclass(module, GAN), f"{known}, not {class_path!r}")
    return replace(TASKS["control" if issubclass(module, ControlledGAN) else "gan"], module=module)  # type: ignore[arg-type]


def as_config(settings: dict[str, Any], trusted: bool = False) -> list[str]:
    """Stored settings, as an option. Options that come later override it."""
    text = json.dumps({name: settings[name] for name in STORED_VALUES + STORED_GROUPS if name in settings})
    settings = json.loads(text)
    # The parser imports whatever a class path names, and opens a file that stands in for a group of options.
    plain = all(isinstance(settings.get(group, {}), dict) for group in STORED_GROUPS)
    require(plain and "class_path" not in text, "the checkpoint's stored settings are not plain values")
    for option in () if trusted else PREDICTOR_OPTIONS:
        *groups, key = option.split(".")
        holder = functools.reduce(lambda group, name: group.get(name, {}), groups, settings)
        require(isinstance(holder, dict), "the checkpoint's stored settings are not plain values")
        if isinstance(names := holder.get(key), dict):
            holder[key] = trusted_names(names, option)
        elif names:
            holder[key] = trusted_name(str(names), option)
    for network in NETWORKS:
        if resolution := settings.get("model", {}).get(network, {}).pop("resolution", None):
            settings.setdefault("data", {})["resolution"] = resolution
    return ["--config", json.dumps(settings)]


def quiet_lightning() -> None:
    for message in QUIETED:
        warnings.filterwarnings("ignore", message)
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)


def trainer_defaults() -> dict[str, Any]:
    device = choose_device("auto")
    processes = int(os.environ.get("WORLD_SIZE") or os.environ.get("SLURM_NTASKS") or 1)
    nodes = int(os.environ.get("GROUP_WORLD_SIZE") or os.environ.get("SLURM_NNODES") or 1)
    return {
        "accelerator": device.type,
        "devices": processes // nodes if processes > 1 else "auto",  # torchrun or SLURM has already decided.
        "num_nodes": nodes,
        "precision": fast_precision(device),
        "benchmark": True,
        "max_epochs": -1,
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "use_distributed_sampler": False,
        "num_sanity_val_steps": 0,
        # Under SLURM, Lightning would load any hpc_ckpt_N.ckpt that another job has left in the working folder.
        "default_root_dir": str(platformdirs.user_cache_path("ganformer") / "lightning"),
    }


class BuildingCLI(LightningCLI):
    """Builds the module, data, callbacks and trainer, and runs nothing."""

    def __init__(
        self, module: type, data: type, command: str, description: str, arguments: list[str], trainer: dict[str, Any]
    ) -> None:
        quiet_lightning()
        super().__init__(
            module,
            data,
            save_config_callback=None,
            trainer_defaults=trainer_defaults() | trainer,
            seed_everything_default=False,
            parser_kwargs={"prog": f"ganformer {command}", "description": description, "exit_on_error": False},
            args=arguments,
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def _instantiate_trainer(self, config: dict[str, Any], callbacks: list[Callback]) -> Trainer:
        """Lightning would requeue a SLURM job by itself, into a checkpoint that `fit` does not resume from."""
        if SLURMEnvironment.detect() and not TorchElasticEnvironment.detect() and not config.get("plugins"):
            config["plugins"] = [SLURMEnvironment(auto_requeue=False)]
        return super()._instantiate_trainer(config, callbacks)

    def _set_seed(self) -> None:
        """Modules and data derive their random numbers from their own seed, step by step."""


class TaskCLI(BuildingCLI):
    """For `fit`, `validate` and `test`."""

    def __init__(
        self, command: str, description: str, task: str, arguments: list[str], run_dir: str | None = None
    ) -> None:
        require(task not in OTHER_COMMANDS, f"that config is for `ganformer {OTHER_COMMANDS.get(task)}`")
        self.command = command
        self.task_name = task
        self.task = TASKS.get(task) or _own_task(task)
        trainer: dict[str, Any] = (
            {"limit_val_batches": 0} if command == "fit" else {"callbacks": [StopOnSigterm()], "inference_mode": False}
        )
        if command == "fit":
            trainer["callbacks"] = [KeepBest()]
        if run_dir:
            trainer["default_root_dir"] = run_dir
        super().__init__(self.task.module, self.task.data, command, description, arguments, trainer)

    def add_default_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.epilog = f"-c also takes a preset: {', '.join(preset_names())}."
        parser.add_argument(
            "--task",
            type=str,
            default=self.task_name,
            help=f"What to train: {', '.join(TASKS)}, or your GAN's class path.",
        )
        parser.add_argument("--run_dir", type=str | None, help="The folder for checkpoints, numbers and pictures.")
        parser.add_argument("--kimg", type=float, default=25000, help="Train until this many thousand images.")
        parser.add_argument("--seed", type=int, default=0, help="Decides every random number of the run.")
        if self.command == "fit" and issubclass(self.task.module, GAN):
            parser.add_argument(
                "--init_from", type=str | None, help="Fine-tune this checkpoint's networks in a new run."
            )
            parser.add_argument("--latents", type=str | None, help="Components and their size, such as 12x16.")
        elif self.command != "fit":
            parser.add_argument("--ckpt_path", type=str | None, help="One or more checkpoints, or run folders.")

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        for name, callback in self.task.callbacks.items():
            parser.add_lightning_class_args(callback, name)
        parser.add_argument("--wandb", type=WandbOptions, default=WandbOptions())
        parser.link_arguments("kimg", "model.kimg")
        for group in ("model", "data"):
            parser.link_arguments("seed", f"{group}.seed")
        if issubclass(self.task.module, GAN):
            for network in NETWORKS:
                parser.link_arguments("data.resolution", f"model.{network}.resolution")

    def before_instantiate_classes(self) -> None:
        """The images decide a generator's classes, and so they are looked at before it is built."""
        data = self.config.data
        if self.command != "fit" or not issubclass(self.task.module, GAN) or not data.path:
            return
        generator = self.config.model.generator
        require(
            data.classes or not generator.classes,
            "this model is conditional: give `data.classes=`, the column of the classes; none drops them",
        )
        generator.classes = ImageData(**data.as_dict()).class_names if data.classes else []

    def settings(self) -> dict[str, Any]:
        """Everything that `validate`, or a resume, needs to rebuild this run."""
        dumped = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))
        dumped["data"]["path"] = self.datamodule.path
        # A subclass's own arguments are kept too, unless they name classes.
        own = {name: value for name, value in dumped["model"].items() if "class_path" not in json.dumps(value)}
        dumped["model"] = {name: own[name] for name in own if name not in ("anchors", "objective")}
        dumped["model"] |= self.module.settings()
        if dumped["data"].get("labels"):
            dumped["data"]["labels"] = self.datamodule.labels
        return {name: dumped[name] for name in STORED_VALUES + STORED_GROUPS if name in dumped}

    @property
    def module(self) -> ScheduledModule:
        return cast(ScheduledModule, self.model)
