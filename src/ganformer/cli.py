"""The `ganformer` command. A command's module is imported only when it runs, so that `--help` answers at once."""

import atexit
import difflib
import gc
import inspect
import os
import re
import sys
from argparse import ArgumentError
from importlib import import_module
from types import ModuleType

from ganformer.commands.allocator import keep_freed_memory
from ganformer.errors import UserError, with_flags

COMMANDS = {
    "demo": ("demo:demo", "tour the packaged generator of real faces"),
    "prepare": ("prepare:prepare", "turn photos into square PNGs with a manifest"),
    "fit": ("fit:fit", "train a generator or a predictor, or resume its training"),
    "validate": ("evaluate:validate", "score checkpoints"),
    "test": ("evaluate:test", "score checkpoints on fresh latents"),
    "import": ("import_snapshot:import_snapshot", "convert an official GANformer, StyleGAN2 or GAN-Control model"),
    "export": ("export:export", "shrink a checkpoint for sharing, or write safetensors or ONNX"),
    "generate": ("generate:generate", "make images, grids, interpolations and mixing sheets"),
    "studio": ("studio:studio", "see a model's faces in the browser, and move its sliders"),
    "attention": ("attention:attention", "draw the attention, and correlate it with parts of the face"),
    "segment": ("segment:segment", "fit a segmenter, so that generated faces come with masks"),
    "project": ("project:project", "find the latents of real photos"),
    "predict": ("project:project", "Lightning's name for project"),
    "explore": ("explore:explore", "show the latent space, and projections in it"),
    "sweep": ("sweep:sweep", "compare projection priors on generated faces"),
    "direction": ("direction:direction", "fit and judge a direction, such as the smile"),
    "edit": ("edit:edit", "change seeds, projections or photos, by value or along directions"),
    "control": ("control:control", "train the encoders that set a controlled model's attributes by value"),
    "compare": ("compare:compare", "put generators in one table: image quality, and any control"),
    "synthesize": ("synthesize:synthesize", "write a database of distinct identities"),
    "audit": ("audit:audit", "measure a database's error rates, variety, duplicates and leakage"),
    "pack": ("pack:pack", "write a database as WebDataset shards, or for insightface"),
    "verify": ("verify:verify", "test face recognisers on pairs of photos, as LFW does"),
}


def usage() -> str:
    lines = [f"  {name:<12}{summary}" for name, (_, summary) in COMMANDS.items()]
    return "\n".join(
        ["usage: ganformer COMMAND [options]", "", *lines, "", "`ganformer COMMAND --help` lists the options."]
    )


def main(arguments: list[str] | None = None) -> None:
    name, *options = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print(usage())
        return
    if name == "--version":
        print(import_module("importlib.metadata").version("ganformer-lightning"))
        return
    try:
        _run(name, options)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        message = _explain(error)
        if message is None or os.environ.get("GANFORMER_DEBUG"):
            raise
        print("ganformer: error:", " ".join(message.split()), file=sys.stderr)
        sys.exit(2 if isinstance(error, ArgumentError) else 1)


def _run(name: str, options: list[str]) -> None:
    if name not in COMMANDS:
        close = difflib.get_close_matches(name, COMMANDS, n=1)
        raise UserError(
            f"unknown command {name!r}; " + (f"did you mean {close[0]}?" if close else "see ganformer --help")
        )
    keep_freed_memory()
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # Or each retry of a download is two more lines.
    module, function = COMMANDS[name][0].split(":")
    command = getattr(_import_quickly(f"ganformer.commands.{module}"), function)
    if list(inspect.signature(command).parameters) == ["arguments"]:  # LightningCLI parses its own options.
        command(options)
    else:
        from ganformer.commands.flags import parse_flags  # Slow to import, and `--help` does without it.

        command(**parse_flags(name, command, options))


def _import_quickly(name: str) -> ModuleType:
    """The libraries' objects live until the exit, and searching them for garbage is a quarter of the start-up."""
    if name in sys.modules:
        return sys.modules[name]
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.unfreeze)  # Or Triton reports its frozen objects as leaks, in many lines.


def _explain(error: BaseException | None) -> str | None:
    """One line for an error that the user can put right; None for a fault of ours, which keeps its traceback."""
    chain = []
    while error is not None:  # The option parser wraps what a constructor raises.
        chain.append(error)
        error = error.__cause__
    for cause in chain:
        if isinstance(cause, UserError):
            return with_flags(str(cause))
    error = chain[0]
    kinds = {kind.__name__ for kind in type(error).__mro__}  # By name, so that no library is imported for this.
    if kinds & {"MemoryError", "OutOfMemoryError"} or "can't allocate memory" in str(error):
        return "out of memory; lower --model.micro_batch (in training) or --batch_size"
    if "DistError" in kinds or re.search(r"gloo.*(Connection (closed|reset)|Broken pipe)", str(error)):
        return "lost touch with another process of this job; run the same command again to go on from the last save"
    if isinstance(error, UnicodeDecodeError):
        return f"a text file is not in the expected encoding ({error}); save it as UTF-8, and use a UTF-8 locale"
    return str(error) if kinds & {"ArgumentError", "OSError", "YAMLError", "MisconfigurationException"} else None
