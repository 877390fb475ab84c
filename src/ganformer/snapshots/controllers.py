"""GAN-Control's released controllers, which lie beside its generator in folders that begin with their part's name."""

from pathlib import Path

import torch
from scipy.stats import qmc
from torch import Tensor

from ganformer.artifacts.unpickle import read_pickle
from ganformer.errors import require
from ganformer.latents.layout import Layout
from ganformer.latents.settings import COLOUR_COLUMNS
from ganformer.networks.controls import SEEN_VALUES, ImportedControls
from ganformer.snapshots.gan_control import PART_NAMES, arguments, last_file

# The files do not say what training saw, so these are ours. Expression and light are coefficients of a 3D face model.
RANGES: dict[str, dict[str, tuple[float, float]]] = {
    "orientation": {"yaw": (-45, 45), "pitch": (-25, 25), "roll": (-10, 10)},
    "age": {"age": (10, 80)},
    "hair": dict.fromkeys(COLOUR_COLUMNS, (0, 1)),
}


def read_controllers(folder: Path, layout: Layout) -> ImportedControls | None:
    """None if there are none."""
    columns, widths = {}, {}
    state: dict[str, Tensor] = {}
    ends: list[tuple[float, float]] = []
    for name, ranges in RANGES.items():
        part = PART_NAMES.get(name, name)
        runs = sorted(run for run in folder.glob(f"{name}*") if (run / "checkpoint").is_dir())
        if not runs or part not in layout.names:
            continue
        require(len(runs) == 1, f"{folder} has several controllers of {name}; keep one")
        stored = read_pickle(last_file(runs[0]))["controller"]
        rate = float(arguments(runs[0])["model_config"]["lr_mlp"])
        weights = [stored[f"fc_stack.{index}.weight"] for index in range(len(stored) // 2)]
        widths[part] = [weights[0].shape[1], *map(len, weights)]
        fits = (widths[part][0], widths[part][-1]) == (len(ranges), int(layout.mask([part]).sum()))
        require(fits, f"{runs[0]} does not turn {', '.join(ranges)} into this generator's {name}")
        columns[part] = list(ranges)
        ends += ranges.values()
        state |= {key.replace("fc_stack", part): tensor * rate for key, tensor in stored.items()}
    if not columns:
        return None
    controls = ImportedControls(columns, layout, widths)
    controls.encoders.load_state_dict(state)
    spread = qmc.Halton(len(ends), scramble=False).random(SEEN_VALUES)
    controls.seen.copy_(torch.from_numpy(qmc.scale(spread, *zip(*ends, strict=True))))
    return controls.requires_grad_(False)
