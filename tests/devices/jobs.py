"""The smallest run of every training task and command. They need no download, but for those in HUB."""

from pathlib import Path

import ganformer
from tests import support
from tests.support import ANCHORED, CONTROL

STORED = support.SNAPSHOTS.parents[1] / "artifacts/stored"
MODEL = ["--ckpt_path", STORED / "0.1/run"]
DIRECTION = STORED / "0.1/direction"
SMALL = ["--model.widths=[8,8,8,8]", "--data.resolution=32", "--data.batch_size=8", "--kimg=0.032"]
FEW = ["--samples", 16, "--steps", 2]
UNCHECKED = ["--threshold", 0.99999, "--training_faces", 50, "--skip_checks", "face", "match"]
TASKS = {
    "gan": ["fit", "-c", "smoke", "--kimg=0.144", "--attention.parser=toy", "--model.recipe.component_balance=0.1"],
    "stylegan2": ["fit", "-c", "smoke", "--kimg=0.048", "--model.generator.components=0", "--model.micro_batch=6"],
    "classes": ["fit", "-c", "smoke", "--kimg=0.048", "--data.path=people", "--data.classes=folder"],
    "anchored": [*ANCHORED, "--data.path=people", "--kimg=0.096"],
    "control": [*CONTROL, "--control.every_kimg=1"],
    "e2e": [*CONTROL, "-c", "e2e"],
    "parser": [
        "fit",
        "-c",
        "toy-predictor",
        *SMALL,
        "--data.kind=parser",
        "--model.vary=true",
        "--held_out.every_kimg=null",
    ],
    "regressor": ["fit", "-c", "toy-predictor", *SMALL, "--model.mirrored=[yaw]", "--held_out.every_kimg=null"],
    "student": ["fit", "-c", "student", *SMALL, "--data.path=people", "--model.teacher=toy"],
    "recogniser": ["fit", "-c", "recogniser", *SMALL, "--data.path=people", "--data.held_out=0.3"],
}
COMMANDS = {
    "generate": ["generate", "--ckpt_path", "toy-control", "--seeds", "0-1", "--set", "yaw=-9:9", "--masks"],
    "sheet": ["generate", *MODEL, "--seeds", "0-1", "--sheet", "style_mixing", "--overlay", "layer1"],
    "animation": ["generate", *MODEL, "--seeds", "0-1", "--animation", "gif", "--space", "z", "--mix", 3],
    "attention": ["attention", *MODEL, "--samples", 4],
    "segment": ["segment", *MODEL, "--samples", 8, "--held_out", 8, "--steps", 20],
    "explore": ["explore", *MODEL, "--projections", STORED / "0.1/projections"],
    "sweep": ["sweep", *MODEL, "--targets", 2, "--steps", 2, "--schedules", "[linear]", "--weights", "[0.1]"],
    "direction": ["direction", *MODEL, "--samples", 32, "--faces", 4, "--refine", 2],
    "pairs": ["direction", *MODEL, "--projections", STORED / "0.1/projections", "--faces", 4, "--predictor", "none"],
    "edit": ["edit", *MODEL, "--direction", DIRECTION, "--photos", "people/0/000.png", "--tuning", 2, "--paste"],
    "real photo": ["edit", "--ckpt_path", "faces", "--projections", "projected", "--set", "smile=0.9", "other=random"],
    "control": ["control", "--ckpt_path", STORED / "0.2/run", *FEW],
    "shift": ["control", *MODEL, "--method", "shift", "--predictors", "{smile: toy, identity: toy}", *FEW],
    "compare": ["compare", "--ckpt_path", "toy-control", "--extractor", "pixels", "--samples", 8, "--faces", 4],
    "synthesize": ["synthesize", *MODEL, "--direction", DIRECTION, "--identities", 3, "--arcface", *UNCHECKED],
    "drawn": ["synthesize", "--ckpt_path", "toy-control", "--identities", 2, "--images", 3, "--training_faces", 50],
    "audit": ["audit", STORED / "0.1/database", "--attributes", "toy", "--training_faces", 50],
    "verify": ["verify", STORED / "0.1/database", "--identity", "steering", "--align", "none"],
}
HUB = {"anchored", "sweep", "edit", "real photo"}


def prepare(job):
    """Writes what it reads into the working folder."""
    for person in range(6):
        support.write_toy_faces(Path(f"people/{person}"), 4)
    if job == "real photo":
        options = {"align": "none", "identity": "none", "calibrated": False, "prior": "none", "steps": 1, "lr": 0.01}
        ganformer.project(ganformer.load_generator("faces"), "people/0/000.png", out="projected", **options)
