"""`ganformer demo`."""

from pathlib import Path
from typing import Any

from ganformer.artifacts.atomic import write_text
from ganformer.artifacts.folders import output_folder
from ganformer.auditing.job import audit
from ganformer.commands.attention import attention
from ganformer.commands.demo_report import demo_page
from ganformer.commands.edit import edit
from ganformer.commands.fit import fit
from ganformer.commands.generate import generate
from ganformer.databases.options import DatabaseOptions
from ganformer.databases.synthesis import synthesize
from ganformer.editing.editor import USUAL_TUNING, Changes
from ganformer.errors import require
from ganformer.projection.job import project
from ganformer.projection.projector import Method
from ganformer.sampling.loading import load_generator

MODEL = "faces"
SWEEPS = {"smile": "smile=0.05:0.95:5", "yaw": "yaw=-25:25:5", "age": "age=25:60:5", "light": "light=-0.15:0.15:5"}
PHOTO_SEEDS = "100-101"
FIRST_TRAINING_SEED = 1000


def demo(*, out: Path = Path("runs/demo"), size: float = 1.0) -> None:
    """Tour the packaged generator of real faces, and write report.html. A rerun reuses the long steps' results.

    It needs no account, GPU or data set. It downloads the weights of VGG16 and ResNet-18, once.

    Args:
        out: The folder to write.
        size: A factor on the work of each step.
    """
    require(0 < size <= 20, "size must be above 0 and at most 20")
    tour = Tour(out, size)
    steps = {
        "Samples, and set values": tour.sample,
        "Attention and masks": tour.look_inside,
        "Projecting and editing": tour.edit,
        "A database, and its audit": tour.make_database,
        "A short training run": tour.train,
    }
    with output_folder(out, "demo", {"size": size, "model": MODEL}):
        for title, step in steps.items():
            print(f"\n== {title} ==", flush=True)
            step()
        write_text(out / "report.html", demo_page(out, list(SWEEPS)))
    print(f"\nOpen {out / 'report.html'}")


class Tour:
    """Generated faces stand in wherever a step takes photos, and the packaged predictors for any that download."""

    def __init__(self, out: Path, size: float) -> None:
        self.out = out
        self.size = size
        self.generator = load_generator(MODEL, "auto")

    def sample(self) -> None:
        self._generate("samples", "0-35", sheet="grid")
        for name, values in SWEEPS.items():
            self._generate(name, "0-2", sheet="grid", set=[values], truncation=0.8)

    def look_inside(self) -> None:
        attention(ckpt_path=[MODEL], out=self.out / "attention", samples=self._scaled(300, 4), seeds="0-1")
        self._generate("masks", "0-15", sheet="grid", overlay="masks")

    def edit(self) -> None:
        photos = self._generate("photos", PHOTO_SEEDS)
        method = Method(space="parts", steps=self._scaled(30, 2), tuning=self._scaled(USUAL_TUNING, 1))
        projections = self.out / "projections"
        project(self.generator, photos, method, align="none", identity="none", out=projections)
        values = ["yaw=-15,15", "smile=0.05,0.95"]
        edit(ckpt_path=MODEL, out=self.out / "edits", projections=projections, set=values, changes=Changes())

    def make_database(self) -> None:
        folder = self.out / "database"
        options = DatabaseOptions(self._scaled(24, 4), images=8, identity="steering", skip_checks=["face"], fmr=0.01)
        synthesize(self.generator, options=options, out=folder)
        audit(folder, identity=["steering"], attributes=["faces"], out=self.out / "audit")

    def train(self) -> None:
        count = self._scaled(400, 32)
        photos = self._generate("training_set", f"{FIRST_TRAINING_SEED}-{FIRST_TRAINING_SEED + count - 1}")
        options = {
            "run_dir": self.out / "training",
            "kimg": 0.6 * self.size,
            "trainer.devices": 1,
            "data.path": photos,
            "data.framing": "fairface",
            "model.recipe.generator_lr": 0.001,
            "quality.extractor": "resnet18.a1_in1k",
            "quality.samples": count,
            "quality.real_samples": count,
            "attention.samples": self._scaled(100, 4),
            "smile.samples": self._scaled(600, 64),
            "smile.faces": self._scaled(30, 4),
            "smile.refine": 0,
        }
        fit(["-c", "fine-tune", *(f"--{name}={value}" for name, value in options.items())])

    def _generate(self, name: str, seeds: str, overlay: str | None = None, **options: Any) -> Path:
        generate(ckpt_path=MODEL, out=self.out / name, seeds=seeds, changes=Changes(overlay=overlay), **options)
        return self.out / name

    def _scaled(self, count: int, least: int) -> int:
        return max(round(count * self.size), least)
