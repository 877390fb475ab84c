import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional as F

from ganformer import load_generator
from ganformer.callbacks.run_folder import read_metrics
from ganformer.imaging.pixels import from_arrays
from ganformer.imaging.toy_attributes import ToyFace
from ganformer.latents.codes import Encoder
from ganformer.losses import anchored
from tests.support import ANCHORED, CPU, checkpoint_of, finish, ganformer, pixels, refusal, start, write_toy_faces

pytestmark = pytest.mark.hub
PHOTOS = 40


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_toy_faces(tmp_path_factory.mktemp("private") / "photos", PHOTOS)


@pytest.fixture
def fit(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(name, *flags, call=ganformer):
        return call(*ANCHORED, *CPU, "--data.path", photos, "--run_dir", tmp_path / name, *flags)

    return run


@pytest.fixture(scope="module")
def trained(photos, tmp_path_factory):
    """A run that has learned to reconstruct, and its codes."""
    folder = tmp_path_factory.mktemp("anchored")
    flags = ["--kimg=2", "--model.anchors.warm_up_kimg=1.9", "--model.recipe.generator_lr=0.02"]
    flags += ["--model.generator.quiet_start=true", "--model.generator.channel_max=16", "--model.anchors.plain=[0]"]
    flags += ["--quality.every_kimg=2", "--attention.every_kimg=2", "--smile.predictor=toy", "--smile.samples=16"]
    flags += ["--smile.faces=2", "--smile.refine=1"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        ganformer(*ANCHORED, *CPU, *flags, "--data.path", photos, "--run_dir", folder / "run")
    return folder / "run", cached_codes(folder / "cache")


def cached_codes(cache):
    stored = (torch.load(path, weights_only=True)["tensors"] for path in cache.rglob("*.pt"))
    (codes,) = (tensors["codes"].float() for tensors in stored if "codes" in tensors)
    return codes


def reconstruction_errors(run, generator, codes, photos):
    """Of each photo's latent (rows) against each photo (columns)."""
    encoder = Encoder(**{name: value for name, value in checkpoint_of(run)["encoder"].items() if name != "statistics"})
    z = torch.randn(len(codes), *generator.latent_shape, generator=torch.Generator().manual_seed(0))
    z[:, -1] = encoder.latents(codes, torch.zeros_like(codes))
    real = from_arrays(np.stack([pixels(path) for path in sorted(photos.iterdir())]).astype(np.uint8))
    return torch.cdist(generator(z).flatten(1), real.flatten(1), p=1) / real[0].numel()


def test_a_code_draws_its_own_photo_and_every_callback_runs(trained, photos):
    run, codes = trained
    errors = reconstruction_errors(run, load_generator(run), codes[:, 0], photos)
    assert errors.diagonal().mean() < 0.75 * errors.mean()
    names = {name for _, name, _ in read_metrics(run)}
    assert {"loss/pixels", "loss/features", "loss/identity", "loss/discriminator", "quality/fd_pixels"} <= names
    assert "loss/matching" in names
    assert any(name.startswith("attention/") for name in names)


def test_the_pose_part_holds_the_pose_and_a_mirror_image_has_the_opposite_yaw(trained):
    run, codes = trained
    pose = codes[:, :, load_generator(run).config.layout.slices["pose"]]
    yaw = torch.tensor([[ToyFace.numbered(index).yaw * side for side in (1, -1)] for index in range(PHOTOS)])
    inputs = F.pad(pose.flatten(0, 1), (0, 1), value=1.0)
    fitted = inputs @ torch.linalg.lstsq(inputs, yaw.view(-1, 1)).solution
    assert (fitted.flatten() - yaw.flatten()).std() < 0.3 * yaw.std()


def test_its_parts_are_swapped_and_set_as_a_controlled_models_are(trained, tmp_path):
    model, everything = ["--ckpt_path", trained[0]], "identity+pose+other=@1"
    ganformer("generate", *model, "--seeds", "0-1", "--out", tmp_path / "plain")
    ganformer("generate", *model, "--seeds", "0", "--set", everything, "--out", tmp_path / "swapped")
    assert abs(pixels(tmp_path / "swapped/seed000000-000.png") - pixels(tmp_path / "plain/seed000001.png")).max() <= 1
    assert "yaw: " in ganformer("control", *model, "--samples", 32, "--steps", 2, "--out", tmp_path / "controls")


@pytest.mark.parametrize("precision", ["32-true", pytest.param("bf16-mixed", marks=pytest.mark.slow)], indirect=True)
def test_resuming_equals_one_run_bit_for_bit_even_with_no_cache(precision, fit, tmp_path):
    fit("once", "--trainer.precision", precision, "--checkpoints.keep_every_kimg=0.08")
    (tmp_path / "twice/checkpoints").mkdir(parents=True)
    shutil.copy(tmp_path / "once/checkpoints/000000.080kimg.ckpt", tmp_path / "twice/checkpoints/last.ckpt")
    shutil.rmtree(tmp_path / "cache")
    assert "Resuming at 0.08" in fit("twice", "--trainer.precision", precision)
    once, twice = (checkpoint_of(tmp_path / name)["state_dict"] for name in ("once", "twice"))
    torch.testing.assert_close(twice, once, rtol=0, atol=0)


def test_micro_batches_add_up_to_the_whole_batchs_gradient(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(anchored, "Jitter", lambda like: lambda images: images)
    flags = ["--kimg=0.016", "--model.anchors.warm_up_kimg=0", "--model.generator.noise=false"]
    flags += ["--model.generator.attention.dropout=0", "--model.generator.mapping.dropout=0"]
    fit("first", *flags, "--model.recipe.generator_lr=1e-9")
    moments = []
    for size in (16, 5):  # From one checkpoint, so that both have the same codes.
        shutil.copytree(tmp_path / "first", tmp_path / str(size))
        fit(str(size), *flags, "--kimg=0.032", "--model.micro_batch", size)
        states = [optimizer["state"].values() for optimizer in checkpoint_of(tmp_path / str(size))["optimizer_states"]]
        moments.append([torch.cat([own["exp_avg"].flatten() for own in state]) for state in states])
    for whole, parts in zip(*moments, strict=True):  # Only the critic's estimate of its spectral norms differs.
        assert (parts - whole).norm() < 0.05 * whole.norm()


@pytest.mark.slow
def test_two_ranks_share_the_encoding_and_agree(trained, photos, tmp_path):
    probe = {"class_path": "tests.commands.rank_probe.RankProbe", "init_args": {"folder": str(tmp_path)}}
    flags = ["--trainer.devices=2", "--trainer.callbacks", json.dumps([probe]), "--model.micro_batch=6"]
    environment = {"PYTHONPATH": str(Path(__file__).parents[2]), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    finish(start(*ANCHORED, *CPU, *flags, "--data.path", photos, "--run_dir", tmp_path / "run", **environment))
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first["state"], second["state"], rtol=0, atol=0)
    torch.testing.assert_close(first["moments"], second["moments"], rtol=0, atol=0)
    assert first["moments"]["pixels"]["mean"].any()
    assert not torch.isclose(first["z"], second["z"]).any()
    identity = load_generator(tmp_path / "run").config.layout.slices["identity"]
    together, alone = (codes[..., identity].abs() for codes in (cached_codes(tmp_path / "cache"), trained[1]))
    torch.testing.assert_close(together, alone, atol=0.05, rtol=0)


def test_an_export_holds_the_generator_and_nothing_of_the_photos(trained, photos, tmp_path):
    ganformer("export", "--ckpt_path", trained[0], "--out", tmp_path / "shared.ckpt")
    exported = torch.load(tmp_path / "shared.ckpt", weights_only=True)
    assert set(exported) == {"format", "version", "settings", "progress", "state_dict"}
    networks = {name.split(".")[0] for name, tensor in exported["state_dict"].items() if tensor.ndim}
    assert networks == {"generator_ema"}
    assert photos.parent.name.encode() not in (tmp_path / "shared.ckpt").read_bytes()
    assert "give --data.path" in refusal("validate", "--ckpt_path", tmp_path / "shared.ckpt")
    assert "give --data.path" in refusal(
        *ANCHORED, "--init_from", tmp_path / "shared.ckpt", "--run_dir", tmp_path / "b"
    )


def test_fine_tuning_an_export_finds_codes_that_its_generator_already_follows(trained, fit, tmp_path):
    ganformer("export", "--ckpt_path", trained[0], "--out", tmp_path / "shared.ckpt")
    others = write_toy_faces(tmp_path / "others", 2 * PHOTOS)
    for path in sorted(others.iterdir())[:PHOTOS]:
        path.unlink()
    output = fit("tuned", "--init_from", tmp_path / "shared.ckpt", "--data.path", others, "--kimg=0.096")
    assert "starts afresh" in output
    codes = cached_codes(tmp_path / "cache")[:, 0]
    errors = reconstruction_errors(tmp_path / "tuned", load_generator(trained[0]), codes, others)
    assert errors.diagonal().mean() < 0.92 * errors.mean()


def test_a_grown_generator_starts_as_the_old_one_enlarged(trained, fit, tmp_path):
    fit("grown", "--init_from", trained[0], "--data.resolution=64", "--kimg=0.016", "--model.recipe.generator_lr=1e-9")
    small, large = load_generator(trained[0]), load_generator(tmp_path / "grown")
    z = torch.randn(4, *small.latent_shape, generator=torch.Generator().manual_seed(0))
    enlarged = F.interpolate(small(z), scale_factor=2, mode="bilinear")
    torch.testing.assert_close(large(z)[..., 1:-1, 1:-1], enlarged[..., 1:-1, 1:-1], atol=1e-4, rtol=0)


def test_a_stylegan2_trains_at_256_px_with_no_recogniser_past_a_broken_file(tmp_path):
    (tmp_path / "photos").mkdir()
    for index in range(5):
        Image.effect_mandelbrot((256, 256), (-2, -1, index / 4, 1), 20).save(tmp_path / f"photos/{index}.png")
    (tmp_path / "photos/2.png").write_bytes(b"not a picture")
    flags = ["-c", "fast", "-c", "no-identity", "--data.resolution=256", "--data.batch_size=2", "--kimg=0.004"]
    flags += ["--model.generator.components=0", "--model.generator.part_components.other=0"]
    flags += ["--model.generator.channel_max=8", "--model.anchors.warm_up_kimg=0", "--quality.every_kimg=null"]
    output = ganformer("fit", *CPU, *flags, "--data.path", tmp_path / "photos", "--run_dir", tmp_path / "run")
    assert output.count("Skipping 2.png") == 1
    assert "loss/identity" not in {name for _, name, _ in read_metrics(tmp_path / "run")}
    generator = load_generator(tmp_path / "run")
    assert generator.synthesize(generator.map(torch.randn(1, 1, 192))).shape == (1, 3, 256, 256)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--model.recipe.augment=adaptive"], "its own augmentation"),
        (["--model.anchors.backbones=[resnet81]"], "resnet81"),
        (["--model.anchors.backbones=[resnet18@big]"], "size after @"),
        (["--model.anchors.predictors.age=toy"], "age has a predictor"),
        (["--model.anchors.predictors.other=toy"], "must have no predictor"),
        (["--model.anchors.plain=[0,2]"], "share"),
        (["--model.anchors.identity=[]"], "anchors.identity"),
    ],
)
def test_bad_options_get_one_line_and_write_nothing(flags, named, fit, tmp_path):
    assert named in fit("run", *flags, call=refusal)
    assert not (tmp_path / "run").exists()


def test_a_run_keeps_its_loss_and_its_frozen_networks(trained, tmp_path):
    resume = ["fit", *CPU, "--run_dir", shutil.copytree(trained[0], tmp_path / "run"), "--kimg=3"]
    assert "another kind of loss" in refusal(*resume, "--model.recipe.loss=logistic")
    assert "anchors.predictors.pose" in refusal(*resume, "--model.anchors.predictors.pose=none")
    assert "anchors.backbones" in refusal(*resume, "--model.anchors.backbones=[resnet18.a1_in1k]")
