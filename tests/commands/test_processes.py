"""What only real processes show: DDP, launchers, signals and W&B."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
import torch

from ganformer.callbacks.run_folder import read_metrics
from tests.support import CPU, checkpoint_of, finish, free_port, ganformer, pixels, start, wait_until, write_photos

FIT = ["fit", "-c", "smoke", *CPU]
REPOSITORY = str(Path(__file__).parents[2])


@pytest.mark.slow
def test_two_torchrun_nodes_agree_on_weights_differ_in_latents_and_count_each_image_once(tmp_path):
    run, probe = (
        tmp_path / "run",
        {"class_path": "tests.commands.rank_probe.RankProbe", "init_args": {"folder": str(tmp_path)}},
    )
    flags = ["--data.path", write_photos(tmp_path / "photos", 33), "--quality.samples", 21, "--model.micro_batch", 4]
    flags += ["--trainer.callbacks", json.dumps([probe]), "--data.mirror", "false"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    torchrun.append(f"--master-port={free_port()}")
    launchers = [[*torchrun, f"--node-rank={node}", "-m", "--", "ganformer"] for node in (0, 1)]
    nodes = [start(*FIT, *flags, "--run_dir", run, launcher=own, PYTHONPATH=REPOSITORY) for own in launchers]
    output, _ = map(finish, nodes)
    assert "2 x cpu" in output

    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first["state"], second["state"], rtol=0, atol=0)
    assert first["state"]["path_length_mean"] > 0
    assert not torch.isclose(first["z"], second["z"]).any()
    assert len(torch.cat([first["images"][:16], second["images"][:16]]).unique(dim=0)) == 32
    assert (run / "quality/000000.256kimg.csv").read_text().splitlines()[1].endswith(",21,33")

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty cache"))
        alone = json.loads(ganformer("validate", "--ckpt_path", run, *CPU).splitlines()[-2])
    together = {name.removeprefix("quality/"): value for _, name, value in read_metrics(run) if "quality" in name}
    assert together == pytest.approx({name: alone[name] for name in together}, rel=1e-3)
    assert (run / "attention/layers/000000.256kimg.csv").read_text() == next(
        run.glob("validate*/attention/layers/*")
    ).read_text()
    assert "Resuming at 0.256" in ganformer("fit", *CPU, "--run_dir", run, "--kimg", 0.3)


@pytest.mark.slow
def test_slurm_tasks_save_together_when_one_is_told_to_stop(tmp_path):
    job = {
        "SLURM_NTASKS": "2",
        "SLURM_NTASKS_PER_NODE": "2",
        "SLURM_NNODES": "1",
        "SLURM_NODEID": "0",
        "SLURM_JOB_ID": "1",
    }
    job |= {"SLURM_JOB_NAME": "gan", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    tasks = [
        start(*FIT, "--kimg", 1000, "--run_dir", tmp_path, **job, SLURM_PROCID=rank, SLURM_LOCALID=rank)
        for rank in "01"
    ]
    wait_until((tmp_path / "checkpoints/last.ckpt").exists, tasks[0])
    tasks[1].send_signal(signal.SIGTERM)
    output = finish(tasks[0], 143)
    finish(tasks[1])
    assert "2 x cpu" in output
    assert f"saved at {checkpoint_of(tmp_path)['progress']['images_seen'] / 1000:g} kimg" in output


def test_sigterm_to_the_whole_job_saves_and_exits_143(tmp_path):
    process = start(*FIT, "--kimg", 1000, "--checkpoints.every_kimg", 500, "--data.workers", 1, "--run_dir", tmp_path)
    wait_until(lambda: any(kimg > 0.1 for kimg, *_ in read_metrics(tmp_path)), process)
    os.killpg(process.pid, signal.SIGTERM)
    assert "Traceback" not in finish(process, 143)
    assert checkpoint_of(tmp_path)["progress"]["images_seen"] > 100


def test_a_kill_during_a_save_leaves_the_last_checkpoint_whole(run_copy):
    process = start(*FIT, "--kimg", 1000, "--checkpoints.every_kimg", 0.016, "--run_dir", run_copy)

    def frozen_in_a_save():
        if not list(run_copy.glob("checkpoints/.*")):
            return False
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        caught = bool(list(run_copy.glob("checkpoints/.*")))
        process.send_signal(signal.SIGKILL if caught else signal.SIGCONT)
        return caught

    wait_until(frozen_in_a_save, process)
    finish(process, -signal.SIGKILL)
    kimg = checkpoint_of(run_copy)["progress"]["images_seen"] / 1000
    assert f"Resuming at {kimg:g}" in ganformer(*FIT, "--kimg", kimg + 0.01, "--run_dir", run_copy)
    assert sorted(path.name for path in run_copy.glob("checkpoints/*")) == ["best.ckpt", "last.ckpt"]


@pytest.mark.slow
def test_without_a_login_wandb_runs_offline_as_one_run_across_resumes(tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    for kimg in (0.05, 0.1):
        finish(start(*FIT, "--kimg", kimg, "--run_dir", tmp_path))
    sessions = sorted(tmp_path.glob("wandb/offline-run-*"))
    run_id = json.loads((tmp_path / "ganformer.json").read_text())["wandb_id"]
    assert [session.name.split("-")[-1] for session in sessions] == [run_id, run_id]
    journal = (sessions[1] / f"run-{run_id}.wandb").read_bytes()
    assert all(key in journal for key in (b"kimg", b"loss/generator", b"quality/fd_pixels", b"tables/quality"))
    sent = {pixels(path).tobytes() for path in tmp_path.glob("wandb/offline-run-*/files/media/images/samples*")}
    assert sent == {pixels(path).tobytes() for path in tmp_path.glob("samples/*.png")}
    films = {path.read_bytes() for path in sessions[1].glob("files/media/videos/time_lapse*")}
    assert (tmp_path / "samples/time_lapse.gif").read_bytes() in films


def test_top_level_help_imports_no_heavy_library():
    script = "import sys; from ganformer.cli import main; main(['--help']); assert 'torch' not in sys.modules"
    assert "generate" in finish(start(launcher=[sys.executable, "-c", script]))
