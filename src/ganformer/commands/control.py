"""`ganformer control`."""

from pathlib import Path
from typing import Any

from pytorch_lightning import Trainer

from ganformer.artifacts.checkpoints import companion
from ganformer.artifacts.folders import output_folder
from ganformer.artifacts.tables import write_table
from ganformer.artifacts.tensor_files import weights_hash
from ganformer.callbacks.signals import StopOnSigterm
from ganformer.commands.lightning_cli import quiet_lightning
from ganformer.errors import require
from ganformer.figures.sheets import save_png
from ganformer.inference.control_files import CONTROLS_FILE, load_controls, save_controls
from ganformer.inference.control_study import draw_controls, unresponsive_values
from ganformer.inference.controller import Controller
from ganformer.inference.loading import control_predictors, load_generator
from ganformer.lightning_modules.control_encoders import ControlEncoders, EncoderTraining
from ganformer.predictors.panel import Panel, PredictorNames

CHECKED_FACES = 256


def control(
    *,
    ckpt_path: str,
    out: Path | None = None,
    predictors: PredictorNames | None = None,
    nodis_like: str | None = None,
    samples: int = 10_000,
    steps: int = 2000,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """Label generated faces, and train the encoders with which --set turns values into latents.

    Args:
        ckpt_path: A controlled model's checkpoint, or its run folder.
        out: The folder to write; by default beside the checkpoint, where other commands find it.
        predictors: By part, the predictor that labels it, as --predictors.age NAME; by default those of training.
        nodis_like: For the NoDis ablation, on an uncontrolled model: the controlled one whose attributes to set.
        samples: Generated faces to label.
        steps: Steps of training.
        seed: Decides the encoders' initial weights and the order of the faces.
        device: auto, cpu, cuda or cuda:N.
    """
    generator, options = load_generator(ckpt_path, device), EncoderTraining(samples, steps, seed)
    require(
        bool(generator.config.parts) != bool(nodis_like),
        f"{ckpt_path} has parts, and NoDis is for a model without them"
        if nodis_like
        else f"{ckpt_path} has no parts: train from a preset like toy-control or, for the ablation, give -c nodis",
    )
    names = control_predictors(nodis_like or ckpt_path, predictors or {}, "--predictors")
    panel, generator_hash = Panel(names, "--predictors").to(generator.device), weights_hash(generator.state_dict())
    folder = out or companion(ckpt_path, "controls", generator_hash, writing=True)
    labellers = {member.label: member.predictor.record.name for member in panel.members}
    settings: dict[str, Any] = {"generator": generator_hash, "predictors": labellers} | vars(options)
    with output_folder(folder, "control encoders", settings):
        if not (folder / CONTROLS_FILE).exists():
            module, where = ControlEncoders(generator, panel, options), generator.device
            quiet_lightning()
            Trainer(
                accelerator=where.type,
                devices=1 if where.index is None else [where.index],
                max_steps=steps,
                callbacks=[StopOnSigterm()],
                barebones=True,
            ).fit(module)
            trained = Controller(generator, lambda: module.controls.to(where))
            module.controls.unresponsive = unresponsive_values(trained, panel, min(samples, CHECKED_FACES))
            save_controls(module.controls, generator, folder)
        controller = Controller(generator, lambda: load_controls(ckpt_path, generator, folder))
        rows = [(name, *ends, name not in controller.controls.unresponsive) for name, ends in controller.ranges.items()]
        write_table(folder / "ranges.csv", ("value", "lowest", "highest", "responds"), rows)
        save_png(draw_controls(controller), folder / "controls.png")
    for name, low, high, responds in rows:
        print(
            f"{name}: {low:g} to {high:g}" + "; it hardly follows what is asked, so --set refuses it" * (not responds)
        )
    print(f"The encoders and a picture of them are in {folder}")
