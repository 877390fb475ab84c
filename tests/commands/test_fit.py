import json

import pytest
import torch
import yaml

from ganformer import load_generator
from ganformer.artifacts.atomic import exclusive_folder
from ganformer.callbacks.quality import Quality
from ganformer.callbacks.run_folder import read_metrics
from ganformer.commands.fit import _parse
from ganformer.commands.presets import config_file, preset_names
from ganformer.lightning_modules import anchoring
from ganformer.losses import adversarial
from tests.support import CPU, checkpoint_of, ganformer, refusal, write_photos


def fit(run_dir, *flags, run=ganformer):
    return run("fit", "-c", "smoke", *CPU, "--run_dir", run_dir, *flags)


def trained_state(run_dir):
    checkpoint = checkpoint_of(run_dir)
    return checkpoint["state_dict"], [optimizer["state"] for optimizer in checkpoint["optimizer_states"]]


def test_a_run_leaves_its_numbers_pictures_and_settings(smoke_run):
    names = {name for _, name, _ in read_metrics(smoke_run)}
    assert {"loss/generator", "loss/discriminator", "loss/r1", "loss/path_length", "augment/probability"} <= names
    assert {"speed/images_per_second", "quality/fd_pixels", "quality/recall_pixels"} <= names
    assert [path.name for path in sorted(smoke_run.glob("samples/*"))] == [
        "000000.000kimg.png",
        "000000.256kimg.png",
        "time_lapse.gif",
    ]
    assert checkpoint_of(smoke_run)["progress"] == {"step": 16, "images_seen": 256}
    generator = load_generator(smoke_run / "checkpoints/last.ckpt")
    assert not generator.training
    assert generator(torch.randn(2, 5, 8)).shape == (2, 3, 16, 16)


def test_the_saved_settings_repeat_the_run(smoke_run, tmp_path):
    ganformer("fit", "-c", smoke_run / "settings.yaml", *CPU, "--run_dir", tmp_path)
    torch.testing.assert_close(trained_state(tmp_path), trained_state(smoke_run), rtol=0, atol=0)


def test_resuming_equals_one_run_bit_for_bit(tmp_path):
    """15 steps make 0.24 kimg, which lands between regularisation steps and between updates of the augmentation."""
    data = ["--data.path", write_photos(tmp_path / "photos", 50)]
    fit(tmp_path / "once", *data, "--kimg", 0.6)
    fit(tmp_path / "twice", *data, "--kimg", 0.24)
    assert "Resuming at 0.24 kimg" in ganformer("fit", *CPU, "--run_dir", tmp_path / "twice", "--kimg", 0.6)
    torch.testing.assert_close(trained_state(tmp_path / "twice"), trained_state(tmp_path / "once"), rtol=0, atol=0)
    assert trained_state(tmp_path / "once")[0]["augmentation.probability"] != pytest.approx(0.2)
    assert "already trained" in fit(tmp_path / "twice", *data, "--kimg", 0.6)


def test_a_resume_takes_a_new_learning_rate_and_forgets_unsaved_rows(run_copy):
    with (run_copy / "metrics.csv").open("a") as file:
        file.write("0.27,loss/generator,123\n0.28,loss/gen")
    fit(run_copy, "--kimg", 0.3, "--model.recipe.discriminator_lr", 0.001)
    assert checkpoint_of(run_copy)["optimizer_states"][1]["param_groups"][0]["lr"] == pytest.approx(0.001 * 4 / 5)
    assert 123 not in [value for *_, value in read_metrics(run_copy)]


@pytest.mark.parametrize(("batch", "micro_batch"), [(1, "null"), (2, "null"), (3, "null"), (5, "null"), (5, 2)])
def test_odd_batches_on_fewer_images_than_a_batch(batch, micro_batch, tmp_path):
    flags = ["--data.path", write_photos(tmp_path / "photos", 2), "--data.batch_size", batch]
    fit(tmp_path / "run", *flags, "--model.micro_batch", micro_batch, "--kimg", 0.01)
    assert checkpoint_of(tmp_path / "run")["progress"]["step"] == -(-10 // batch)


def test_bfloat16_trains_float32_weights_to_nearly_the_same_losses(smoke_run, tmp_path):
    fit(tmp_path, "--trainer.precision", "bf16-mixed", "--kimg", 0.016)
    assert {tensor.dtype for tensor in checkpoint_of(tmp_path)["state_dict"].values()} == {torch.float32}
    low, full = (
        next(row[2] for row in read_metrics(run) if row[1] == "loss/discriminator") for run in (tmp_path, smoke_run)
    )
    assert low != full
    assert low == pytest.approx(full, rel=0.05)


def test_the_compiled_phase_is_one_graph_with_the_same_losses(smoke_run, tmp_path, monkeypatch):
    compile_ = torch.compile  # The tracing is ours to get right; generating machine code would take minutes.
    monkeypatch.setattr(
        torch, "compile", lambda call, **options: compile_(call, backend="eager", fullgraph=True, **options)
    )
    fit(tmp_path, "--model.compile", "true", "--kimg", 0.016)
    compiled, eager = (
        [row[2] for row in read_metrics(run) if row[0] == 0.016 and "loss" in row[1]] for run in (tmp_path, smoke_run)
    )
    assert compiled == pytest.approx(eager, rel=1e-2)


@pytest.mark.slow
def test_training_moves_the_samples_towards_the_data(tmp_path):
    fit(
        tmp_path,
        "--kimg",
        3,
        "--quality.every_kimg",
        0.2,
        "--model.recipe.augment",
        "none",
        "--model.recipe.augment_probability",
        0,
    )
    distances = [value for _, name, value in read_metrics(tmp_path) if name == "quality/fd_pixels"]
    assert distances[-1] < distances[0] * 0.6


def test_an_evaluation_that_was_cut_short_is_made_up_without_training_on(smoke_run, tmp_path, monkeypatch):
    def out_of_memory(*_):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(Quality, "measure", out_of_memory)
        assert "out of memory" in fit(tmp_path, run=refusal)
    fit(tmp_path)
    assert checkpoint_of(tmp_path)["progress"] == checkpoint_of(smoke_run)["progress"]
    table = "quality/000000.256kimg.csv"
    assert (tmp_path / table).read_text() == (smoke_run / table).read_text()
    assert "already trained" in fit(tmp_path)


def test_a_nan_stops_the_run_and_keeps_the_last_checkpoint(run_copy, monkeypatch):
    loss, calls = adversarial.generator_loss, iter(range(1000))
    monkeypatch.setattr(
        adversarial, "generator_loss", lambda logits: loss(logits) * (1 if next(calls) < 3 else torch.nan)
    )
    assert "diverged" in fit(
        run_copy, "--kimg", 1, "--log.every_kimg", 5, "--checkpoints.every_kimg", 0.016, run=refusal
    )
    checkpoint = checkpoint_of(run_copy)
    assert checkpoint["progress"]["step"] == 16 + 3
    assert all(tensor.isfinite().all() for tensor in checkpoint["state_dict"].values())


def test_missing_weights_show_before_any_training(tmp_path):
    flags = ["--quality.extractor", "inception", "--quality.weights", tmp_path / "nowhere"]
    assert "nowhere" in fit(tmp_path / "run", *flags, run=refusal)
    assert not (tmp_path / "run/checkpoints").exists()


def test_a_corrupt_photo_is_named_once_and_counted(tmp_path):
    photos = write_photos(tmp_path / "photos", 5)
    (photos / "002.png").write_bytes((photos / "002.png").read_bytes()[:200])
    output = fit(tmp_path / "run", "--data.path", photos, "--kimg", 0.05)
    assert output.count("Skipping 002.png") == 1
    assert [value for _, name, value in read_metrics(tmp_path / "run") if name == "data/unreadable"][-1] == 1


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--model.generator.componets", 3], "componets"),
        (["-c", "smok"], "did you mean smoke"),
        (["--data.path", "no/such/folder"], "does not exist"),
        (["--data.resolution", 48], "resolution"),
        (["--model.generator.attention.kind", "triplex"], "triplex"),
        (["--latents", "many"], "12x16"),
        (["--trainer.max_steps", 5], "kimg"),
        (["--kimg", 0], "kimg"),
    ],
)
def test_bad_options_get_one_line(flags, named, tmp_path):
    assert named in fit(tmp_path, *flags, run=refusal)


def test_a_folder_holds_one_run(run_copy, tmp_path):
    before = (run_copy / "checkpoints/last.ckpt").read_bytes()
    assert "latent_dim" in fit(run_copy, "--kimg", 1, "--latents", "4x16", run=refusal)
    assert "data.path" in fit(run_copy, "--kimg", 1, "--data.path", write_photos(tmp_path / "photos", 2), run=refusal)
    with exclusive_folder(run_copy):
        assert "in use" in fit(run_copy, "--kimg", 1, run=refusal)
    assert (run_copy / "checkpoints/last.ckpt").read_bytes() == before
    (tmp_path / "metrics.csv").write_text("mine")
    assert "metrics.csv" in fit(tmp_path, run=refusal)
    assert (tmp_path / "metrics.csv").read_text() == "mine"


def test_fine_tuning_starts_a_new_run_from_the_averaged_weights(smoke_run, tmp_path):
    fit(tmp_path, "--init_from", smoke_run, "--kimg", 0.016, "--model.recipe.generator_lr", 1e-9)
    tuned, source = checkpoint_of(tmp_path), checkpoint_of(smoke_run)
    assert tuned["progress"]["step"] == 1
    torch.testing.assert_close(
        tuned["state_dict"]["generator.embeddings"], source["state_dict"]["generator_ema.embeddings"]
    )
    assert json.loads((tmp_path / "ganformer.json").read_text()) != json.loads(
        (smoke_run / "ganformer.json").read_text()
    )


@pytest.mark.hub
@pytest.mark.parametrize("preset", [name for name in preset_names() if "task:" not in config_file(name).read_text()])
def test_every_preset_trains(preset, tmp_path, request):
    configs = ["-c", "fast", "-c", preset] if preset == "no-identity" else ["-c", preset]
    flags = ["--data.path", write_photos(tmp_path / "photos", 4), "--data.batch_size=4", "--kimg=0.004"]
    flags += [f"--{group}.every_kimg=null" for group in ("quality", "attention", "smile")]
    if preset == "faces":
        request.getfixturevalue("published_weights")
        flags += ["--model.anchors.warm_up_kimg=0"]
    if preset == "fine-tune":
        request.getfixturevalue("monkeypatch").setattr(anchoring, "TURNING_FACES_PER_COORDINATE", 1.1)
    else:
        flags += ["--data.resolution=16", "--model.generator.channel_max=8", "--model.discriminator.channel_max=8"]
    ganformer("fit", *configs, *CPU, *flags, "--samples.count=4", "--run_dir", tmp_path / "run")
    assert yaml.safe_load((tmp_path / "run/settings.yaml").read_text())["data"]["batch_size"] == 4
    assert checkpoint_of(tmp_path / "run")["progress"]["step"] == 1


def test_a_thesis_variant_is_one_flag_from_the_released_recipe():
    generator = _parse(["-c", "ffhq256", "--latents", "12x16"])[0].model.generator
    assert generator.latent_shape == (13, 16)
    assert sum(layer.attention is not None for block in generator.synthesis.blocks for layer in block.layers) == 11
