"""`ganformer control`."""

from pathlib import Path
from typing import Any, Literal

from ganformer.artifacts.folders import output_folder
from ganformer.artifacts.tables import write_table
from ganformer.control.controller import Controller
from ganformer.control.encoders import EncoderTraining, fit_controls
from ganformer.control.files import (
    CONTROLS_FILE,
    Method,
    control_predictors,
    load_controls,
    packaged_only,
    save_controls,
    shift_predictors,
)
from ganformer.control.study import draw_controls, unresponsive_values
from ganformer.errors import require
from ganformer.figures.sheets import save_png
from ganformer.networks.generator import Generator
from ganformer.networks.shift_controls import ShiftControls
from ganformer.predictors.panel import Panel, PredictorNames
from ganformer.sampling.loading import companion_of, load_generator, load_model

CHECKED_FACES = 256


def control(
    *,
    ckpt_path: str,
    out: Path | None = None,
    predictors: PredictorNames | None = None,
    method: Literal["parts", "shift"] | None = None,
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
        method: `parts` replaces a part of the latent, as GAN-Control does. `shift` moves the whole latent, needs no
            parts, and is the default for an anchored model of aligned photos, with the packaged predictors.
        nodis_like: For the NoDis ablation, on an uncontrolled or anchored model: the controlled one to take after.
        samples: Generated faces to label.
        steps: Steps of training.
        seed: Decides the encoders' initial weights and the order of the faces.
        device: auto, cpu, cuda or cuda:N.
    """
    generator = load_generator(ckpt_path, device)
    options = EncoderTraining(samples, steps, seed)
    require(not (method and nodis_like), "NoDis is a method of its own; leave out `method=`")
    chosen = method or _usual_method(generator, ckpt_path, nodis_like)
    if chosen == "shift":
        names = shift_predictors(generator, predictors or {}, "predictors")
    else:
        _require_suited(generator, ckpt_path, chosen)
        names = control_predictors(nodis_like or ckpt_path, predictors or {}, "predictors")
    panel = Panel(names, "predictors").to(generator.device)
    generator_hash = generator.fingerprint()
    folder = out or companion_of(generator, "controls", writing=True)
    labellers = {member.label: member.predictor.record.name for member in panel.members}
    settings: dict[str, Any] = {"generator": generator_hash, "predictors": labellers} | vars(options)
    settings["shift"] = chosen == "shift" or None
    with output_folder(folder, "control encoders", settings):
        if not (folder / CONTROLS_FILE).exists():
            controls = fit_controls(generator, panel, options, chosen)
            if isinstance(controls, ShiftControls):
                controls.predictors = packaged_only(names)
            trained = Controller(generator, lambda: controls)
            missed = {*controls.unresponsive, *unresponsive_values(trained, panel, min(samples, CHECKED_FACES))}
            controls.unresponsive = [name for name in controls.names if name in missed]
            save_controls(controls, generator, folder)
        controller = Controller(generator, lambda: load_controls(generator, folder))
        rows = [(name, *ends, name not in controller.controls.unresponsive) for name, ends in controller.ranges.items()]
        write_table(folder / "ranges.csv", ("value", "lowest", "highest", "responds"), rows)
        save_png(draw_controls(controller), folder / "controls.png")
    for name, low, high, responds in rows:
        warning = "" if responds else "; it hardly follows what is asked, so --set refuses it"
        print(f"{name}: {low:g} to {high:g}{warning}")
    print(f"The encoders and a picture of them are in {folder}")


def _is_anchored(ckpt_path: str) -> bool:
    return "anchors" in load_model(ckpt_path)["settings"]["model"]


def _usual_method(generator: Generator, ckpt_path: str, nodis_like: str | None) -> Method:
    if nodis_like:
        return "joint"
    return "shift" if generator.framing and _is_anchored(ckpt_path) else "parts"


def _require_suited(generator: Generator, ckpt_path: str, method: Method) -> None:
    if method == "joint":
        undivided = not generator.config.parts or _is_anchored(ckpt_path)
        require(undivided, f"{ckpt_path} has parts, and NoDis is for a model without them")
        return
    require(
        generator.config.parts,
        f"{ckpt_path} has no parts: give --method shift, train from a preset like toy-control or, for the ablation, "
        "give -c nodis",
    )
