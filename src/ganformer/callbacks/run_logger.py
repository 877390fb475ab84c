"""Sends every number, picture and table to the run folder, and to W&B."""

import csv
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from PIL import Image
from pytorch_lightning import Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities import rank_zero_only

from ganformer.artifacts.tables import format_rows, write_table
from ganformer.errors import UserError
from ganformer.figures.sheets import save_png

METRICS_FILE = "metrics.csv"
METRICS_COLUMNS = ("kimg", "name", "value")


@dataclass
class WandbOptions:
    """Weights & Biases.

    Args:
        mode: By default WANDB_MODE; without that, online if you are logged in and offline if not.
        project: By default WANDB_PROJECT, or ganformer.
        entity: The user or team.
        name: The run's name; by default its folder's.
    """

    mode: Literal["online", "offline", "disabled"] | None = None
    project: str | None = None
    entity: str | None = None
    name: str | None = None


def read_metrics(folder: Path) -> list[tuple[float, str, float]]:
    path = folder / METRICS_FILE
    # A kill can cut the last line short; only whole lines count.
    lines = path.read_text(encoding="utf-8").split("\n")[1:-1] if path.exists() else []
    return [(float(kimg), name, float(value)) for kimg, name, value in csv.reader(lines)]


class RunLogger(Logger):
    """Everything is logged against kimg. W&B's own step is left to W&B, which drops rows that go back in time."""

    def __init__(
        self,
        folder: str | Path,
        run_id: str | None = None,
        options: WandbOptions | None = None,
        settings: dict[str, Any] | None = None,
        job: str = "fit",
    ) -> None:
        super().__init__()
        self.folder, self.run_id, self.job = Path(folder), run_id, job
        self.options, self.settings = options or WandbOptions(), settings or {}
        self._run: Any = None
        self._opened, self._kimg = False, 0.0

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def version(self) -> str | None:
        return self.run_id

    @property
    def save_dir(self) -> str:
        return str(self.folder)

    @rank_zero_only
    def rewind(self, kimg: float) -> None:
        """Forgets what a killed run logged after its last checkpoint, which the resumed run will log again."""
        rows = [row for row in read_metrics(self.folder) if 0 < row[0] <= kimg]
        write_table(self.folder / METRICS_FILE, METRICS_COLUMNS, rows)

    @rank_zero_only
    def log_scalars(self, kimg: float, values: Mapping[str, float]) -> None:
        path, self._kimg = self.folder / METRICS_FILE, kimg
        if not path.exists():
            write_table(path, METRICS_COLUMNS, [])
        with path.open("a", encoding="utf-8", newline="") as file:
            file.write(format_rows((kimg, name, value) for name, value in values.items()))
        if run := self._wandb_run():
            run.log({"kimg": kimg, **values})

    @rank_zero_only
    def log_image(self, kimg: float, name: str, image: Image.Image) -> None:
        """Only for generated faces: whatever comes here goes to W&B."""
        path = self._file(kimg, name, "png")
        save_png(image, path)
        if run := self._wandb_run():
            import wandb

            run.log({"kimg": kimg, name: wandb.Image(str(path))})

    @rank_zero_only
    def log_table(self, kimg: float, name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        write_table(self._file(kimg, name, "csv"), columns, rows)
        if run := self._wandb_run():
            import wandb

            run.log({"kimg": kimg, f"tables/{name}": wandb.Table(list(columns), [list(row) for row in rows])})

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """What a user's callback gives to `LightningModule.log` joins the latest entry."""
        self.log_scalars(self._kimg, {name: value for name, value in metrics.items() if name != "epoch"})

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The settings go to W&B when the run opens."""

    @rank_zero_only
    def finalize(self, status: str) -> None:
        if self._run is not None:
            self._run.finish(exit_code=int(status != "success"))
        self._run, self._opened = None, False

    def _file(self, kimg: float, name: str, suffix: str) -> Path:
        return self.folder / name / f"{kimg:010.3f}kimg.{suffix}"

    def _wandb_run(self) -> Any:
        mode = self.options.mode or os.environ.get("WANDB_MODE")
        if not self._opened and mode != "disabled":
            self._run = self._open(mode)
        self._opened = True
        return self._run

    def _open(self, mode: Any) -> Any:
        import wandb

        if mode in (None, "online"):
            logged_in = wandb.login(prompt=False, verify=False)
            if mode and not logged_in:
                raise UserError("W&B is set to online, but you are not logged in: run `wandb login`")
            mode = "online" if logged_in else "offline"
        try:
            run = wandb.init(
                dir=self.folder,
                id=self.run_id,
                resume="allow" if mode == "online" else None,
                mode=mode,
                project=self.options.project or os.environ.get("WANDB_PROJECT", "ganformer"),
                entity=self.options.entity,
                name=self.options.name or self.folder.resolve().name,
                job_type=self.job,
                config=self.settings,
                allow_val_change=True,
                # The console stays here: it names unreadable photos, and file names are often people's names.
                settings=wandb.Settings(console="off", quiet=True),
            )
        except wandb.Error as error:
            raise UserError(f"cannot start W&B ({error}); --wandb.mode offline works without it") from error
        run.define_metric("*", step_metric="kimg")
        return run


def run_logger(trainer: Trainer) -> RunLogger:
    for logger in trainer.loggers:
        if isinstance(logger, RunLogger):
            return logger
    raise UserError("this callback needs a ganformer RunLogger among the trainer's loggers")
