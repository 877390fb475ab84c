"""Every task and command on the pretend accelerator. `test_devices.py` runs this in a process of its own."""

from collections import Counter

import pytest
import torch
from pytorch_lightning.accelerators import CPUAccelerator
from pytorch_lightning.strategies import SingleDeviceStrategy

from ganformer.lightning_modules.gan import GAN
from ganformer.lightning_modules.predictor import PredictorTraining
from tests import support
from tests.devices import card
from tests.devices.jobs import COMMANDS, MODEL, TASKS, prepare
from tests.support import CPU


@pytest.fixture(autouse=True)
def on_the_card(tmp_path, monkeypatch, quick_calibration):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GANFORMER_DEBUG", "1")
    monkeypatch.setattr(torch, "Generator", card.Generator)
    monkeypatch.setattr(CPUAccelerator, "setup_device", lambda *_: None)
    monkeypatch.setattr(SingleDeviceStrategy, "root_device", card.CARD)
    monkeypatch.setattr("ganformer.directions.study.CALIBRATION_FACES", 4)
    monkeypatch.setattr("ganformer.networks.generator.require_w", lambda w, _: bool(w.any()))  # As at a real size.
    with card.Rules(), torch.autograd.set_multithreading_enabled(False):
        yield


@pytest.mark.parametrize("task", TASKS)
def test_a_training_step_never_involves_the_host(task, monkeypatch):
    prepare(task)
    stalls, devices = Counter(), set()

    def watch(step):
        def watched_step(own, batch):
            devices.add(own.device)
            with card.watched(stalls if own.step else Counter()):  # The first makes what later ones reuse.
                return step(own, batch)

        return watched_step

    for module in (GAN, PredictorTraining):
        monkeypatch.setattr(module, "training_step", watch(module.training_step))
    support.ganformer(*TASKS[task], *CPU, "--run_dir", "run")
    assert (devices, dict(stalls)) == ({card.CARD}, {})


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_keeps_each_call_on_one_device(name):
    prepare(name)
    transfers = Counter()
    with card.watched(transfers):
        support.ganformer(*COMMANDS[name], "--device", card.NAME, "--out", "out")
    assert transfers


def test_a_checkpoint_is_scored(smoke_run):
    assert "fd_pixels" in support.ganformer("validate", "--ckpt_path", smoke_run, *CPU)


@pytest.mark.parametrize(
    ("flags", "option"),
    [
        (["project", "people/0", *MODEL, *CPU, "--model.method.identity_weight=1"], "--steps"),
        (["project", "people/0", *MODEL, *CPU, "-c", "thesis"], "--steps"),
        (["project", "people/0", *MODEL, *CPU, "--steps=1"], "--model.method.tuning"),
        ([*COMMANDS["direction"], "--device", card.NAME], "--refine"),
        ([*COMMANDS["segment"], "--device", card.NAME], "--steps"),
        ([*COMMANDS["control"], "--device", card.NAME], "--steps"),
    ],
)
def test_more_steps_of_a_search_involve_the_host_no_more(flags, option):
    prepare(None)
    counts = [Counter(), Counter(), Counter()]  # The first run fills the caches.
    least = 20 if "segment" in flags else 2
    for number, (stalls, steps) in enumerate(zip(counts, (least, least, least + 2), strict=True)):
        with card.watched(stalls):
            support.ganformer(*flags, option, steps, "--out", f"out{number}")
    assert counts[1]
    assert dict(counts[2] - counts[1]) == {}
