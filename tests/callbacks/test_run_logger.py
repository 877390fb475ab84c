from unittest.mock import MagicMock

import pytest
import wandb

from ganformer.callbacks.run_logger import RunLogger, WandbOptions, read_metrics
from ganformer.errors import UserError


@pytest.fixture
def opened(monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setattr(wandb, "init", MagicMock())
    return wandb.init


def test_a_logged_in_user_goes_online_and_resumes_on_a_kimg_axis(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(wandb, "login", lambda prompt, verify: not prompt)
    RunLogger(tmp_path, "abc").log_scalars(1.5, {"loss": 2.0})
    assert {"mode": "online", "id": "abc", "resume": "allow"}.items() <= opened.call_args.kwargs.items()
    opened.return_value.define_metric.assert_called_once_with("*", step_metric="kimg")
    opened.return_value.log.assert_called_once_with({"kimg": 1.5, "loss": 2.0})
    assert read_metrics(tmp_path) == [(1.5, "loss", 2.0)]


def test_asking_for_online_without_a_login_does_not_prompt(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(wandb, "login", lambda prompt, verify: False)
    with pytest.raises(UserError, match="wandb login"):
        RunLogger(tmp_path, options=WandbOptions(mode="online")).log_scalars(0, {})
