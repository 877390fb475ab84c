"""Conditional generators, on pictures whose class is their brightness."""

import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pytorch_lightning import Trainer
from torch.utils.data import DataLoader, TensorDataset

from ganformer import load_generator, quality
from ganformer.artifacts.tables import read_table
from ganformer.callbacks.run_folder import read_metrics
from ganformer.data.classes import ClassImages
from ganformer.errors import UserError
from ganformer.latents.classes import class_numbers
from ganformer.latents.codes import Source, fit_encoder
from ganformer.lightning_modules import GAN
from ganformer.lightning_modules.recipe import Recipe
from ganformer.networks.config import DiscriminatorConfig, GeneratorConfig, MappingConfig
from ganformer.networks.generator import Generator
from ganformer.sampling.rendering import seed_classes
from tests.support import ANCHORED, CONTROL, CPU, SNAPSHOTS, checkpoint_of, ganformer, pixels, refusal, relative_error

LEVELS = {"dark": 50, "light": 200}
FIT = ["fit", "-c", "smoke", *CPU, "--quality.every_kimg=null", "--attention.every_kimg=null"]
PLAIN = ["--model.recipe.augment=none", "--model.recipe.path_length_weight=0", "--model.recipe.generator_lr=0.02"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """48 dark pictures and 16 light ones."""
    folder, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for name, count in (("dark", 48), ("light", 16)):
        (folder / name).mkdir()
        for number in range(count):
            picture = LEVELS[name] + random.integers(-20, 20, (32, 32, 3)) + random.integers(-20, 20, 3)
            Image.fromarray(picture.astype(np.uint8)).save(folder / name / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def run(photos, tmp_path_factory, private_environment):
    folder = tmp_path_factory.mktemp("conditional") / "run"
    flags = ["--data.path", photos, "--data.classes=folder", "--kimg=1.6", "--quality.every_kimg=2"]
    ganformer(*FIT, *PLAIN, "--model.recipe.discriminator_lr=0.02", *flags, "--run_dir", folder)
    return folder


def latents(generator, count=64):
    return torch.randn(count, *generator.latent_shape, generator=torch.Generator().manual_seed(5))


def lightness_gap(generator):
    """From the dark class to the light one, where the pictures have 1.18."""
    dark, light = (generator(latents(generator), labels=name).clamp(-1, 1).mean() for name in LEVELS)
    return float(light - dark)


def test_a_ganformer_learns_its_classes_and_each_is_scored(run):
    generator = load_generator(run)
    assert lightness_gap(generator) > 0.5
    assert generator.class_shares.tolist() == [0.75, 0.25]
    logged = {name: value for _, name, value in read_metrics(run)}
    scores = quality(generator, extractor="pixels", samples=64)
    assert scores.summary["class_light/fd_pixels"] == pytest.approx(logged["quality/class_light/fd_pixels"], rel=1e-3)
    real_counts = {name: count for name, _, _, count in scores.tables["quality"][1]}
    assert (real_counts["class_dark/fd_pixels"], real_counts["class_light/fd_pixels"]) == (48, 16)


@pytest.mark.hub
@pytest.mark.slow
def test_an_anchored_generator_learns_them(photos, tmp_path):
    flags = ["--data.path", photos, "--data.classes=auto", "--kimg=1.6", "--model.anchors.warm_up_kimg=1.55"]
    flags += ["--model.generator.quiet_start=true", "--model.anchors.plain=[0]"]
    ganformer(*ANCHORED, *CPU, *flags, "--model.recipe.generator_lr=0.03", "--run_dir", tmp_path)
    assert lightness_gap(load_generator(tmp_path)) > 0.5


def test_a_stylegan2_learns_them_from_a_plain_dataloader():
    labels = torch.arange(64) % 2
    images = 0.2 + 0.6 * labels.view(-1, 1, 1, 1) + 0.1 * torch.rand(64, 3, 16, 16, generator=torch.Generator())
    mapping = MappingConfig(layers=2, residual=False)
    config = GeneratorConfig(16, 512, 8, "skip", components=0, latent_dim=8, mapping=mapping, classes=list(LEVELS))
    recipe = Recipe(loss="relativistic", generator_lr=0.02, discriminator_lr=0.02, augment="none")
    gan = GAN(config, DiscriminatorConfig(16, 512, 8), recipe, kimg=1.6)
    trainer = Trainer(accelerator="cpu", logger=False, enable_checkpointing=False, max_epochs=-1)
    trainer.fit(gan, DataLoader(TensorDataset(images, labels), 16))
    assert lightness_gap(gan.generator_ema) > 0.5


def test_a_controlled_gan_trains_on_them(photos, tmp_path):
    ganformer(*CONTROL, "--data.path", photos, "--data.classes=folder", "--model.micro_batch=6", "--run_dir", tmp_path)
    state = checkpoint_of(tmp_path)["state_dict"]
    name = "mapping.parts.0.global_stack.class_shifts"
    assert not torch.equal(state[f"generator.{name}"], state[f"generator_ema.{name}"])


def test_resuming_is_exact_and_refuses_other_labels(photos, tmp_path):
    own = shutil.copytree(photos, tmp_path / "photos")
    files = sorted(path.relative_to(own).as_posix() for path in own.glob("*/*.png"))
    table = tmp_path / "table.csv"
    table.write_text("File;Kind\n" + "".join(f"{file};{'AB'[row % 2]}\n" for row, file in enumerate(files)))
    flags = [*FIT, "--data.path", own, "--data.labels", table, "--data.classes=Kind", "--model.micro_batch=6"]
    ganformer(*flags, "--kimg=0.096", "--run_dir", tmp_path / "whole")
    for kimg in (0.048, 0.096):
        ganformer(*flags, "--kimg", kimg, "--run_dir", tmp_path / "parts")
    whole, parts = (checkpoint_of(tmp_path / name)["state_dict"] for name in ("whole", "parts"))
    torch.testing.assert_close(parts, whole, rtol=0, atol=0)
    table.write_text(table.read_text().replace(";A", ";B", 1))
    assert "have changed" in refusal(*flags, "--kimg=0.2", "--run_dir", tmp_path / "parts")


def test_truncation_pulls_towards_the_mean_of_the_class(run):
    generator = load_generator(run)
    z = latents(generator, 4000)
    for label in (0, 1):
        centre = generator.map(z[:1], 0, label)[0]
        assert relative_error(centre, generator.map(z, labels=label).mean(0)) < 0.1
        assert relative_error(centre, generator.map(z, labels=1 - label).mean(0)) > 0.3


def test_generate_draws_the_class_asked_for_or_notes_the_one_drawn(run, tmp_path):
    ganformer("generate", "--ckpt_path", run, "--seeds=0-15", "--out", tmp_path / "all")
    ganformer("generate", "--ckpt_path", run, "--seeds=0-15", "--classes=Light", "--out", tmp_path / "light")
    drawn = {path.name: Image.open(path).info["class"] for path in (tmp_path / "all").glob("*.png")}
    assert set(drawn.values()) == set(LEVELS)
    for file, name in drawn.items():
        assert (abs(pixels(tmp_path / "all" / file) - pixels(tmp_path / "light" / file)).max() <= 1) == (
            name == "light"
        )
    assert "classes" in refusal("generate", "--ckpt_path", run, "--classes=dark", "--out", tmp_path / "light")
    assert "are dark, light" in refusal("generate", "--ckpt_path", run, "--classes=grey", "--out", tmp_path / "grey")


def test_a_config_may_name_one_class_by_its_number(run, tmp_path):
    (tmp_path / "options.yaml").write_text("classes: 0\nseeds: 0-15\n")
    ganformer("generate", "--ckpt_path", run, "-c", tmp_path / "options.yaml", "--out", tmp_path / "out")
    assert {Image.open(path).info["class"] for path in (tmp_path / "out").glob("*.png")} == {"dark"}


def test_all_images_of_an_identity_have_its_class(run, tmp_path):
    flags = ["--identity=toy", "--threshold=1", "--training_set=none", "--identities=8", "--images=3", "--repel=0"]
    flags += ["--skip_checks", "face", "match", "--classes", "dark", "light"]
    ganformer("synthesize", "--ckpt_path", run, *flags, "--out", tmp_path)
    levels = {name: [] for name in LEVELS}
    for row in read_table(tmp_path / "manifest.csv"):
        levels[row["class"]].append(pixels(tmp_path / row["file"]).mean())
    assert max(levels["dark"]) < min(levels["light"])
    assert "--classes dark light" in (tmp_path / "README.md").read_text()


def test_new_classes_start_as_the_old_generator(photos, tmp_path):
    source = SNAPSHOTS / "stylegan2_ada.pkl"
    flags = [*FIT, "--data.path", photos, "--kimg=0.016", "--model.recipe.generator_lr=1e-9"]
    assert "afresh" not in ganformer(
        *flags, "--init_from", source, "--data.classes=folder", "--run_dir", tmp_path / "a"
    )
    old, new = load_generator(source), load_generator(tmp_path / "a")
    assert relative_error(new(latents(old, 2), labels=[0, 1]), old(latents(old, 2))) < 1e-4
    assert "--data.classes" in refusal(*flags, "--init_from", tmp_path / "a", "--run_dir", tmp_path / "b")
    ganformer(*flags, "--init_from", tmp_path / "a", "--data.classes=none", "--run_dir", tmp_path / "b")
    assert not load_generator(tmp_path / "b").config.classes


def test_stylegans_labels_keep_their_numbers_and_none_may_be_missing(photos, tmp_path):
    own = shutil.copytree(photos / "light", tmp_path / "photos")
    (own / "dataset.json").write_text(json.dumps({"labels": [[f"{number}.png", number] for number in range(16)]}))
    images = ClassImages(own, 16, "auto")
    assert [f"{label}.png" for label in images.labels] == list(images.files.names)
    shutil.copy(own / "0.png", own / "new.png")
    with pytest.raises(UserError, match=r"no class, such as new\.png"):
        ClassImages(own, 16, "auto")


@pytest.mark.parametrize(
    ("labels", "cause"), [(None, "give"), (torch.eye(2), "one-hot"), ([0, 2], "0 to 1"), ([0, 1, 1], "one for each")]
)
def test_wrong_labels_are_explained(labels, cause, run):
    generator = load_generator(run)
    with pytest.raises(UserError, match=cause):
        generator(latents(generator, 2), labels=labels)


def test_a_name_that_looks_like_a_number_is_never_taken_for_a_place():
    assert class_numbers(["2", "1"], ["1", "2"]).tolist() == [1, 0]
    with pytest.raises(UserError, match="no class '0'"):
        class_numbers(["0"], ["1", "2"])


@given(counts=st.lists(st.integers(0, 9), min_size=2, max_size=5).filter(any))
def test_seeds_draw_classes_as_often_as_training_met_them(counts):
    generator = Generator(GeneratorConfig(16, 64, 4, components=0, classes=list("abcde"[: len(counts)])))
    shares = torch.tensor(counts) / sum(counts)
    generator.class_shares.copy_(shares)
    drawn = seed_classes(generator, range(1000)).bincount(minlength=len(counts)) / 1000
    assert (drawn - shares).abs().max() < 0.06
    assert not drawn[shares == 0].any()


def test_a_photos_code_says_nothing_of_its_class():
    labels = torch.arange(2000) % 2
    readings = torch.randn(2000, 6, generator=torch.Generator().manual_seed(0)) + 3 * labels[:, None]
    encoder = fit_encoder([Source([readings], torch.arange(4), 0.9)], 4, labels, 2)
    codes = encoder.codes(readings, labels)
    assert (codes[0::2].mean(0) - codes[1::2].mean(0)).abs().max() < 1e-3
