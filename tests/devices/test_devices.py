import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from ganformer.callbacks.run_folder import read_metrics
from ganformer.studio.model import Model, View
from tests import support
from tests.devices.jobs import COMMANDS, HUB, MODEL, TASKS, prepare


def marked(jobs):
    return [pytest.param(name, marks=[pytest.mark.hub] * (name in HUB)) for name in jobs]


@pytest.mark.hub
@pytest.mark.parametrize(
    "chosen",
    [
        "never_involves and (stylegan2 or recogniser) or generate",
        pytest.param("never_involves", marks=pytest.mark.slow),
        pytest.param("not never_involves", marks=pytest.mark.slow),
    ],
)
def test_the_rules_of_a_gpu_are_kept_on_a_pretend_one(chosen):
    tests = Path(__file__).with_name("on_card.py")
    process = support.start(tests, "-k", chosen, launcher=[sys.executable, "-m", "pytest"])
    assert " passed" in support.finish(process, timeout=900)


def test_apples_gpu_is_refused_with_the_reason(tmp_path):
    assert "float64" in support.refusal("generate", "--ckpt_path", "toy", "--device", "mps", "--out", tmp_path)


@pytest.mark.gpu
@pytest.mark.parametrize("name", marked(COMMANDS))
def test_a_command_runs_on_a_gpu(name, tmp_path, monkeypatch, quick_calibration):
    monkeypatch.chdir(tmp_path)
    prepare(name)
    support.ganformer(*COMMANDS[name], "--device", "cuda", "--out", "out")
    assert len(list(Path("out").iterdir())) > 2


@pytest.fixture(params=[1, 2])
def on_cards(request, tmp_path, monkeypatch):
    """Runs a command of Lightning's on that many GPUs."""
    if request.param > torch.cuda.device_count():
        pytest.skip(f"needs {request.param} CUDA devices")
    monkeypatch.chdir(tmp_path)

    def run(*command):
        command = [*command, "--trainer.accelerator=cuda", f"--trainer.devices={request.param}"]
        return support.ganformer(*command) if request.param == 1 else support.finish(support.start(*command))

    return run


@pytest.mark.gpu
@pytest.mark.parametrize("task", marked(TASKS))
def test_a_task_trains_on_gpus(task, on_cards):
    prepare(task)
    on_cards(*TASKS[task], "--trainer.precision=bf16-mixed", "--data.workers=0", "--run_dir", "run")
    assert all(tensor.isfinite().all() for tensor in support.checkpoint_of("run")["state_dict"].values())


@pytest.mark.gpu
@pytest.mark.parametrize("command", ["validate", "test"])
def test_gpus_score_as_the_cpu_does(command, smoke_run, on_cards):
    on_cards(command, "--ckpt_path", smoke_run, "--run_dir", "gpu")
    support.ganformer(command, "--ckpt_path", smoke_run, *support.CPU, "--run_dir", "cpu")
    on_gpu, on_cpu = ({name: value for _, name, value in read_metrics(Path(folder))} for folder in ("gpu", "cpu"))
    assert on_gpu["quality/fd_pixels"] == pytest.approx(on_cpu["quality/fd_pixels"], rel=0.01)


@pytest.mark.gpu
@pytest.mark.hub
def test_gpus_project_photos(on_cards, quick_calibration):
    prepare("project")
    assert "4 projections" in on_cards("project", "people/0", *MODEL, "--steps=2", "--out=out")


@pytest.mark.gpu
def test_the_studio_draws_the_same_face_on_a_gpu():
    view = View(seed=7, values={"yaw": 10, "smile": 0.9})
    on_gpu, on_cpu = (np.asarray(Model("faces", device=device).draw(view)[0], int) for device in ("cuda", "cpu"))
    assert abs(on_gpu - on_cpu).max() <= 2
