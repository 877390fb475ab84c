"""`ganformer export`."""

from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from ganformer.artifacts.tensor_files import save_tensors
from ganformer.errors import require
from ganformer.sampling.loading import load_generator, load_model
from ganformer.snapshots.interchange import save_onnx, save_safetensors

# An anchored run's encoder is not among them: it derives from the photos.
KEPT = ("settings", "progress", "predictor", "imported_from")
FOLDER_OPTIONS = ("path", "labels", "weights", "lpips_weights", "photos", "pairs")


def export(*, ckpt_path: str, out: Path, half: bool = False, overwrite: bool = False) -> None:
    """Write a small checkpoint for sharing, without your paths. It can be sampled, scored and fine-tuned, not resumed.

    Args:
        ckpt_path: The checkpoint, or its run folder.
        out: The file to write. Named .safetensors or .onnx, it holds just the generator, in that format.
        half: Store the weights as float16, which halves the file and changes the outputs very slightly.
        overwrite: Replace the file if it exists.
    """
    require(overwrite or not out.exists(), f"{out} exists; choose another name, or pass --overwrite")
    kind = out.suffix.lower()
    require(not (half and kind == ".onnx"), "an ONNX file is written in float32; leave out `half=`")
    if kind == ".onnx":
        save_onnx(out, load_generator(ckpt_path))
    elif kind == ".safetensors":
        checkpoint = _shareable(load_model(ckpt_path), half)
        require("generator" in checkpoint["settings"]["model"], f"{ckpt_path} holds no generator")
        save_safetensors(out, checkpoint)
    else:
        save_tensors(out, "checkpoint", _shareable(load_model(ckpt_path), half))
    print(f"{out}: {out.stat().st_size / 1e6:.1f} MB")


def _shareable(checkpoint: dict[str, Any], half: bool) -> dict[str, Any]:
    # A critic is soon learned again, and could tell which photos it has seen.
    anchored = "anchors" in checkpoint["settings"]["model"]
    dropped = ["generator.", "centres"]  # A recogniser's centres are the embeddings of its training people.
    if anchored:
        dropped.append("discriminator.")
    state = {name: tensor for name, tensor in checkpoint["state_dict"].items() if not name.startswith(tuple(dropped))}
    if half:
        state = {
            name: tensor.half() if tensor.is_floating_point() and tensor.ndim > 1 else tensor
            for name, tensor in state.items()
        }
    kept = {name: checkpoint[name] for name in KEPT if name in checkpoint}
    return kept | {"settings": _without_paths(kept["settings"]), "state_dict": state}


def _without_paths(settings: Any) -> Any:
    """A folder's option is left out, NAME:FOLDER keeps its name, and a predictor's own path must be given again."""
    if isinstance(settings, dict):
        return {
            name: value if name == "classes" else _without_paths(value)  # A class may have any name.
            for name, value in settings.items()
            if not (name in FOLDER_OPTIONS and isinstance(value, str) and value != "toy")
        }
    if isinstance(settings, list):
        return [_without_paths(value) for value in settings]
    if not isinstance(settings, str):
        return settings
    if _is_absolute(settings):
        return "required"
    name, _, argument = settings.partition(":")
    return name if argument and name != "timm" else settings


def _is_absolute(text: str) -> bool:
    return text.startswith("~") or PurePosixPath(text).is_absolute() or PureWindowsPath(text).is_absolute()
