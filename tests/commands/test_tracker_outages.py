"""The real W&B client, against a server of our own."""

import subprocess
import sys

import pytest
import wandb

from tests.commands.wandb_server import WandbServer
from tests.support import CPU, checkpoint_of, ganformer

FIT = ["fit", "-c", "smoke", *CPU, "--kimg=0.032", "--attention.every_kimg=null", "--log.every_kimg=0.016"]
NUMBERS_ONLY = ["--quality.every_kimg=null", "--samples.every_kimg=null"]


@pytest.fixture
def server(monkeypatch):
    with WandbServer() as server:
        monkeypatch.delenv("WANDB_MODE")
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("WANDB_X_DISABLE_META", "true")  # It would look for a cloud's metadata service.
        monkeypatch.setenv("WANDB_X_DISABLE_STATS", "true")
        wandb.teardown()
        yield server
        wandb.teardown()
        server.shutdown()


def logged_kimg(server):
    (rows,) = server.history.values()
    return [row["kimg"] for _, row in sorted(rows.items()) if "loss/generator" in row]


@pytest.mark.slow
def test_a_run_that_finds_no_server_goes_offline_and_its_resumes_sync_as_one(server, tmp_path):
    server.down_after = 0
    assert "going on offline" in ganformer(*FIT, *NUMBERS_ONLY, "--run_dir", tmp_path, "--wandb.patience=2")
    ganformer(*FIT, *NUMBERS_ONLY, "--run_dir", tmp_path, "--kimg=0.064", "--wandb.mode=offline")
    server.history.clear()
    server.down_after = float("inf")
    parts = sorted(tmp_path.glob("wandb/offline-run-*"))
    subprocess.run([sys.executable, "-m", "wandb", "sync", *parts], check=True, timeout=100)
    assert logged_kimg(server) == [0.016, 0.032, 0.048, 0.064]


def test_an_outage_at_the_end_is_waited_for_only_so_long(server, tmp_path):
    server.down_after = 1
    assert "wandb sync" in ganformer(*FIT, *NUMBERS_ONLY, "--run_dir", tmp_path, "--wandb.patience=5")
    assert checkpoint_of(tmp_path)["progress"]["images_seen"] == 32


def test_an_unwritable_home_loses_no_table(server, tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # Not even root can make a folder inside a file.
    for name in ("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "WANDB_CONFIG_DIR", "NETRC"):
        monkeypatch.setenv(name, str(tmp_path / "file/home"))
    monkeypatch.delenv("WANDB_DATA_DIR")
    output = ganformer(*FIT, "--run_dir", tmp_path / "run", "--wandb.mode=offline")
    assert "missed" not in output
    assert list(tmp_path.glob("run/wandb/offline-run-*/files/media/table/tables/quality*"))
