import csv
import json
from unittest.mock import MagicMock

import pytest
import wandb

from ganformer.callbacks.run_folder import read_metrics
from ganformer.commands.fit_help import OPTIONS
from tests.support import CPU, checkpoint_of, ganformer, refusal

FIT = ["fit", "-c", "smoke", *CPU, "--kimg=0.032", "--attention.every_kimg=null"]


@pytest.fixture
def opened(monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setattr(wandb, "init", MagicMock())
    monkeypatch.setattr(wandb, "login", lambda prompt, verify: not prompt)
    return wandb.init


def test_a_logged_in_user_goes_online_and_resumes_on_a_kimg_axis(opened, tmp_path):
    ganformer(*FIT, "--run_dir", tmp_path)
    run_id = json.loads((tmp_path / "ganformer.json").read_text())["wandb_id"]
    assert {"mode": "online", "id": run_id, "resume": "allow"}.items() <= opened.call_args.kwargs.items()
    run = opened.return_value
    run.define_metric.assert_called_with("*", step_metric="kimg")
    run.finish.assert_called_once_with(exit_code=0)
    sent = {
        (call.args[0]["kimg"], *item)
        for call in run.log.call_args_list
        for item in call.args[0].items()
        if isinstance(item[1], float | int)
    }
    assert set(read_metrics(tmp_path)) <= sent
    assert all(not call.kwargs for call in run.log.call_args_list)  # No `step`, which would drop rows after a resume.


def test_asking_for_online_without_a_login_does_not_prompt(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(wandb, "login", lambda prompt, verify: False)
    assert "wandb login" in refusal(*FIT, "--wandb.mode=online", "--run_dir", tmp_path)


def test_each_trial_of_a_sweep_has_its_own_folder_and_run(opened, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep")
    for trial, rate in (("first", 0.001), ("second", 0.004)):
        monkeypatch.setenv("WANDB_RUN_ID", trial)
        ganformer(*FIT, "--run_dir", tmp_path, f"--model.recipe.generator_lr={rate}")
        assert opened.call_args.kwargs["id"] == trial
        assert checkpoint_of(tmp_path / trial)["settings"]["model"]["recipe"]["generator_lr"] == rate


def test_a_logger_that_the_command_names_gets_the_same_scores(tmp_path):
    logger = {"class_path": "CSVLogger", "init_args": {"save_dir": str(tmp_path / "own")}}
    ganformer(*FIT, "--run_dir", tmp_path / "run", "--trainer.logger", json.dumps(logger))
    with next(tmp_path.glob("own/**/metrics.csv")).open() as file:
        (logged,) = (float(row["quality/fd_pixels"]) for row in csv.DictReader(file) if row["quality/fd_pixels"])
    assert (0.032, "quality/fd_pixels", logged) in read_metrics(tmp_path / "run")


def test_the_help_fits_a_screen_and_names_real_options(capsys):
    from ganformer.cli import main

    assert len(ganformer("fit", "--help").splitlines()) < 30
    with pytest.raises(SystemExit):
        main(["fit", "--help_all"])
    everything = capsys.readouterr().out
    assert all(f"{option.split()[0]} " in everything for option in OPTIONS if option != "--help_all")
    assert "Most images on a device" in everything
