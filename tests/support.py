"""Ways to run the real command line, and small data to run it on."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from ganformer.cli import main
from ganformer.imaging.toy_attributes import ToyFace
from ganformer.imaging.toy_faces import render

SNAPSHOTS = Path(__file__).parent / "snapshots/files"
CPU = ["--trainer.accelerator=cpu", "--trainer.precision=32-true"]
CONTROL = ["fit", "-c", "smoke", "-c", Path(__file__).parent / "commands/control.yaml", *CPU]
ANCHORED = ["fit", "-c", "smoke", "-c", Path(__file__).parent / "commands/anchored.yaml"]
DRAWN = [
    "synthesize",
    "--ckpt_path=toy-control",
    "--set=yaw=-20:20",
    "--training_faces=120",
    "--repel=0",
    "--device=cpu",
]
COMMAND = [sys.executable, "-m", "ganformer"]


class Calls:
    """Pickles as a call to `function`."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def ganformer(*arguments):
    """Runs a command in this process, and returns all that it printed."""
    output = io.StringIO()
    with redirect_stdout(output), redirect_stderr(output):
        main([str(argument) for argument in arguments])
    return output.getvalue()


def refusal(*arguments):
    """Runs a command that must fail, and returns its one line of explanation."""
    output = io.StringIO()
    with redirect_stderr(output), pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    assert stop.value.code in (1, 2)
    last_line = output.getvalue().splitlines()[-1]
    assert last_line.startswith("ganformer: error: ")
    return last_line


def start(*arguments, launcher=COMMAND, **environment):
    """Starts a command as its own process group."""
    return subprocess.Popen(
        [*launcher, *map(str, arguments)],
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finish(process, code=0, timeout=300):
    try:
        output = process.communicate(timeout=timeout)[0]
    finally:
        process.kill()
    assert process.returncode == code, output
    return output


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return str(listener.getsockname()[1])


def wait_until(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def checkpoint_of(run_dir):
    return torch.load(Path(run_dir) / "checkpoints/last.ckpt", weights_only=True)


def pixels(path):
    return np.asarray(Image.open(path)).astype(int)


def write_photos(folder, count, size=16):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    for index in range(count):
        Image.fromarray(random.integers(256, size=(size, size, 3), dtype=np.uint8)).save(folder / f"{index:03d}.png")
    return folder


def write_toy_faces(folder, count, size=32):
    """Each four in a row are one person."""
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        Image.fromarray(render(ToyFace.numbered(index), size).image).save(folder / f"{index:03d}.png")
    return folder


def relative_error(actual, expected):
    return float((actual - expected).detach().norm() / expected.detach().norm())


def randomise(network):
    """Gives biases and noise strengths, which start at constants, values that a mistake would show in."""
    with torch.no_grad():
        for name, weight in network.named_parameters():
            if name.endswith(("bias", "noise_strength", "centroid_weight")):
                weight += 0.3 * torch.randn_like(weight)
    return network


def write_gan_control_run(folder, **model):
    """GAN-Control's tiny snapshot, laid out as its trainer leaves a run."""
    edges = [0, 128, 192, 256, 320, 384, 448, 512]
    names = ["id", "expression", "orientation", "gamma", "age", "hair", "other"]
    groups = {name: {"place_in_latent": edges[place : place + 2]} for place, name in enumerate(names)}
    arguments = {"model_config": {"split_fc": True} | model, "training_config": {"sub_groups_dict": groups}}
    (folder / "checkpoint").mkdir(parents=True)
    (folder / "args.json").write_text(json.dumps(arguments, sort_keys=True))
    shutil.copy(SNAPSHOTS / "gan_control.pt", folder / "checkpoint/010000.pt")
    return folder
