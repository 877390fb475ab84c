"""`ganformer studio`."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

from ganformer.errors import require
from ganformer.studio.model import Model


def studio(
    *,
    ckpt_path: str,
    port: int = 7860,
    direction: Sequence[str] = (),
    controls: str | None = None,
    segmenter: str | None = None,
    browser: bool = True,
    device: str = "auto",
) -> None:
    """Open a page that shows a model's faces, with a slider for all that it can change. Only this machine can reach it.

    Args:
        ckpt_path: The checkpoint, or its run folder.
        port: Where to listen; 0 takes any that is free.
        direction: One or more folders from `ganformer direction`.
        controls: The folder from `ganformer control`, if it is not the one beside the checkpoint.
        segmenter: The folder from `ganformer segment`, if it is not the one beside the checkpoint.
        browser: Open the page in your browser.
        device: auto, cpu, cuda or cuda:N.
    """
    require(find_spec("nicegui"), 'the studio needs NiceGUI: run `pip install ".[studio]"` in the ganformer checkout')
    require(0 <= port < 2**16, "port must be from 0 to 65535")
    model = Model(ckpt_path, direction, controls, segmenter, device)
    import_module("ganformer.studio.server").serve(model, port, browser)
