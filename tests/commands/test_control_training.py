import json
import sys

import pytest
import torch

from ganformer import load_generator
from ganformer.callbacks.run_folder import read_metrics
from ganformer.losses import adversarial
from ganformer.predictors.panel import Panel
from tests.support import CONTROL, CPU, checkpoint_of, finish, ganformer, refusal, relative_error, start, write_photos

NARROW = ["--model.generator.channel_max=8", "--model.discriminator.channel_max=8", "--data.resolution=32"]


def first_gradient(run):
    """Adam has no momentum, so after one step it holds the gradient itself."""
    return torch.cat([own["exp_avg"].flatten() for own in checkpoint_of(run)["optimizer_states"][0]["state"].values()])


def test_micro_batches_and_ranks_give_the_whole_batchs_gradient(tmp_path, monkeypatch):
    """The adversarial term differs between them by its random numbers, so the control term is made to drown it."""
    flags = [*CONTROL, "--kimg=0.016", "--model.control.weight=1e6", "--model.recipe.path_length_weight=0"]
    flags += [f"--model.generator.{option}" for option in ("noise=false", "attention.dropout=0", "mapping.dropout=0")]
    flags += ["--quality.every_kimg=null"]
    ganformer(*flags, "--run_dir", tmp_path / "whole")
    ganformer(*flags, "--run_dir", tmp_path / "micro", "--model.micro_batch=5")
    finish(start(*flags, "--run_dir", tmp_path / "ranks", "--model.micro_batch=3", "--trainer.devices=2"))
    whole = first_gradient(tmp_path / "whole")
    assert whole.norm() > 1e3
    assert relative_error(first_gradient(tmp_path / "micro"), whole) < 1e-2
    assert relative_error(first_gradient(tmp_path / "ranks"), whole) < 1e-2


def test_a_micro_batch_is_drawn_alike_for_its_slope_and_its_gradient(tmp_path, monkeypatch):
    from ganformer.lightning_modules.controlled_gan import ControlledGAN

    read, seen = ControlledGAN._read, []
    monkeypatch.setattr(ControlledGAN, "_read", lambda gan, images: seen.append(images.detach()) or read(gan, images))
    ganformer(*CONTROL, "--kimg=0.016", "--model.micro_batch=8", "--run_dir", tmp_path)
    first, second_for_slope, second_for_gradient = seen
    torch.testing.assert_close(second_for_slope, second_for_gradient)
    assert not torch.allclose(first, second_for_slope)


def test_resuming_equals_one_run_bit_for_bit(controlled_run, tmp_path):
    ganformer(*CONTROL, "--kimg=0.03", "--run_dir", tmp_path)
    ganformer("fit", *CPU, "--kimg=0.05", "--run_dir", tmp_path)
    once, twice = (checkpoint_of(run)["state_dict"] for run in (controlled_run, tmp_path))
    torch.testing.assert_close(twice, once, rtol=0, atol=0)
    assert not any("predictor" in name or "panel" in name for name in once)


@pytest.mark.slow
def test_the_loss_alone_gathers_an_attribute_into_its_part(tmp_path, monkeypatch):
    monkeypatch.setattr(adversarial, "generator_loss", lambda logits: 0 * logits)
    flags = ["--model.control.predictors={hair_colour: toy}", "--model.recipe.generator_lr=0.02", "--kimg=1"]
    ganformer(*CONTROL, *flags, "--log.every_kimg=0.25", "--run_dir", tmp_path)
    losses = [value for _, name, value in read_metrics(tmp_path) if name == "loss/hair_colour"]
    assert losses[-1] < 0.7 * max(losses[:2])


def test_it_starts_from_an_undivided_checkpoint(smoke_run, tmp_path):
    ganformer(*CONTROL, "--init_from", smoke_run, "--model.recipe.generator_lr=1e-9", "--run_dir", tmp_path)
    divided, whole = load_generator(tmp_path), load_generator(smoke_run)
    w = torch.randn(2, *whole.latent_shape)
    torch.testing.assert_close(divided.synthesize(w), whole.synthesize(w), atol=1e-4, rtol=0)
    assert divided.config.parts["pose"] == 2


def test_a_generator_that_draws_no_hair_yet_trains_on(tmp_path, monkeypatch):
    read = Panel.values
    monkeypatch.setattr(Panel, "values", lambda panel, images: read(panel, images) * torch.nan)
    assert "No control scores" in ganformer(*CONTROL, "--control.every_kimg=0.016", "--run_dir", tmp_path)
    assert checkpoint_of(tmp_path)["progress"]["step"] == 4


def test_the_callback_scores_in_training_and_from_a_checkpoint(tmp_path):
    flags = ["--control.every_kimg=1", "--control.faces=80", "--model.control.pairing=paper"]
    ganformer(*CONTROL, *flags, "--run_dir", tmp_path)
    logged = {name.removeprefix("control/"): value for _, name, value in read_metrics(tmp_path) if "control/" in name}
    scores = json.loads(ganformer("validate", "--ckpt_path", tmp_path, *CPU).splitlines()[-2])
    assert {"mean_error_share", "mean_leak", "identity_match", "error_yaw"} <= logged.keys()
    assert logged == pytest.approx({name: scores[name] for name in logged}, rel=1e-3)
    assert "fd_pixels" in scores
    assert len(next(tmp_path.glob("control/*.csv")).read_text().splitlines()) == 1 + 5


@pytest.mark.slow
def test_two_ranks_share_the_smile_and_control_studies_and_score_as_one(tmp_path):
    flags = ["validate", "--ckpt_path=toy-control", *CPU, "--quality.metrics=[]", "--attention.every_kimg=null"]
    flags += ["--control.samples=65", "--control.steps=20", "--control.faces=21", "--smile.every_kimg=1"]
    flags += ["--smile.samples=101", "--smile.faces=9", "--smile.refine=2"]
    scores = []
    for devices in (1, 2):
        finish(start(*flags, "--trainer.devices", devices, "--run_dir", tmp_path / str(devices)))
        scores.append({name: value for _, name, value in read_metrics(tmp_path / str(devices))})
    assert {"control/error_yaw", "smile/identity_similarity"} <= scores[0].keys()
    assert scores[1] == pytest.approx(scores[0], rel=0.01, abs=1e-3, nan_ok=True)


@pytest.mark.parametrize(("preset", "missing"), [("faces", "age"), ("paintings", "age"), ("dogs", "identity")])
def test_a_preset_names_the_predictor_that_it_lacks(preset, missing, tmp_path):
    photos = write_photos(tmp_path / "photos", 2)
    line = refusal("fit", "-c", f"{preset}-control", *NARROW, "--data.path", photos, "--run_dir", tmp_path / "run")
    assert f"--model.control.predictors.{missing} " in line
    assert "fit -c predictor" in line
    assert not (tmp_path / "run").exists()


def test_a_part_can_be_left_uncontrolled(tmp_path):
    flags = ["--model.control.weights.age=2", "--model.control.predictors.age=none", "--kimg=0.016"]
    ganformer(*CONTROL, *flags, "--run_dir", tmp_path)
    assert {"loss/pose", "loss/age"} & {name for _, name, _ in read_metrics(tmp_path)} == {"loss/pose"}


@pytest.mark.hub
@pytest.mark.parametrize(
    ("preset", "size", "own"),
    [
        ("faces", 128, ["identity=toy", "age=toy", "illumination=toy", "hair_colour=toy"]),
        ("paintings", 128, ["identity=toy", "age=toy"]),
        ("dogs", 192, ["identity=[toy, 'timm:resnet18.a1_in1k']"]),
    ],
)
@pytest.mark.slow
def test_a_preset_trains_once_it_has_them(preset, size, own, published_weights, tmp_path):
    flags = [*(f"--model.control.predictors.{choice}" for choice in own), "--kimg=0.008", "--data.batch_size=8"]
    flags += [f"--{name}.every_kimg=null" for name in ("quality", "control", "samples")]
    flags += ["--model.control.start_kimg=0", "--model.control.real_images=8", "--model.generator.mapping.layers=2"]
    ganformer(
        "fit", "-c", f"{preset}-control", *CPU, *NARROW, *flags, "--trainer.precision=bf16-mixed", "--run_dir", tmp_path
    )
    losses = {name for _, name, value in read_metrics(tmp_path) if value > 0}
    assert {
        "loss/identity",
        "loss/pose",
        {"dogs": "loss/identity_2", "faces": "loss/age"}.get(preset, "loss/style"),
    } <= losses
    assert load_generator(tmp_path).config.parts["identity"] == size


@pytest.mark.parametrize(
    ("flag", "named"),
    [
        ("--model.generator.parts.age=3", "add up to 10"),
        ("--model.generator.part_components.pose=2", "add up to 5"),
        ("--model.control.predictors.beard=toy", "beard"),
        ("--model.control.weights.other=2", "no predictor"),
        ("--model.recipe.style_mixing=0.5", "mixing"),
        ("--data.batch_size=2", "batch of at least 5"),
    ],
)
def test_bad_options_get_one_line(flag, named, tmp_path):
    assert named in refusal(*CONTROL, flag, "--run_dir", tmp_path)


def test_a_checkpoint_cannot_name_a_predictor_to_import(controlled_run, tmp_path):
    checkpoint = checkpoint_of(controlled_run)
    checkpoint["settings"]["model"]["control"]["predictors"]["age"] = ["this.Zen"]
    torch.save(checkpoint, tmp_path / "foreign.ckpt")
    assert "--predictors.age" in refusal("control", "--ckpt_path", tmp_path / "foreign.ckpt")
    assert "predictors.age" in refusal(
        "validate", "--ckpt_path", tmp_path / "foreign.ckpt", "--run_dir", tmp_path / "v"
    )
    assert "this" not in sys.modules
