import sys
from pathlib import Path

import pytest
import torch

from tests import support
from tests.devices.jobs import COMMANDS, HUB, TASKS, prepare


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


@pytest.mark.gpu
@pytest.mark.parametrize("cards", [1, 2])
@pytest.mark.parametrize("task", marked(TASKS))
def test_a_task_trains_on_gpus(task, cards, tmp_path, monkeypatch):
    if cards > torch.cuda.device_count():
        pytest.skip(f"needs {cards} CUDA devices")
    monkeypatch.chdir(tmp_path)
    prepare(task)
    flags = ["--trainer.accelerator=cuda", f"--trainer.devices={cards}", "--trainer.precision=bf16-mixed"]
    command = [*TASKS[task], *flags, "--data.workers=0", "--run_dir", "run"]
    if cards == 1:
        support.ganformer(*command)
    else:
        support.finish(support.start(*command))
    assert all(tensor.isfinite().all() for tensor in support.checkpoint_of("run")["state_dict"].values())
