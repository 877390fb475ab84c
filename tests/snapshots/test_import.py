import os
import pickle
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from torch.nn import functional as F

from ganformer import load_generator
from ganformer.artifacts.tensor_files import with_prefix
from ganformer.artifacts.unpickle import read_pickle
from ganformer.errors import UserError
from ganformer.losses.adversarial import gradient_penalty
from ganformer.networks.config import DiscriminatorConfig
from ganformer.networks.discriminator import Discriminator
from ganformer.snapshots import conversion
from tests.support import SNAPSHOTS, Calls, checkpoint_of, ganformer, refusal, relative_error, write_gan_control_run

NAMES = [path.name for path in sorted(SNAPSHOTS.glob("*.pkl"))] + ["rosinality.pt", "gan_control"]


def imported(name, folder):
    ganformer("import", SNAPSHOTS / f"{name}.pkl", "--out", folder / "imported.ckpt")
    return folder / "imported.ckpt"


@pytest.mark.parametrize("name", NAMES)
def test_outputs_match_the_official_program(name, tmp_path):
    source = write_gan_control_run(tmp_path / name) if name == "gan_control" else SNAPSHOTS / name
    path, expected = tmp_path / "imported.ckpt", load_file((SNAPSHOTS / name).with_suffix(".safetensors"))
    ganformer("import", source, "--out", path)
    generator, z = load_generator(path), expected.pop("z")
    assert load_generator(source).fingerprint() == generator.fingerprint()
    labels = expected.pop("c").argmax(1) if "c" in expected else None
    if "w_avg" in expected:  # Neither the file nor we have more than an estimate of it.
        assert relative_error(generator.w_mean[0], expected["w_avg"]) < 0.03
        generator.w_mean.copy_(expected.pop("w_avg"))
    actual = {
        "w": generator.map(z, labels=labels),
        "image": generator(z, labels=labels),
        "image_psi07": generator(z, truncation=0.7, labels=labels),
    }
    if "logit" in expected:
        checkpoint = torch.load(path, weights_only=True)
        config = DiscriminatorConfig(**checkpoint["settings"]["model"]["discriminator"])
        critic = Discriminator(config, len(generator.config.classes))
        critic.load_state_dict(with_prefix(checkpoint["state_dict"], "discriminator"))
        images = expected["image"].clone().requires_grad_()
        logits = critic(images, labels=labels)
        actual |= {"logit": logits[:, None], "r1": gradient_penalty(logits, images)}
    if "attention" in expected:
        layers = generator.trace(generator.map(z[:1]))[1].attention
        maps = torch.stack([F.interpolate(layer[:, 0], expected["image"].shape[2:]) for layer in layers], dim=2)
        assert relative_error(maps, expected.pop("attention").float()) < 1e-3  # Stored as float16.
    for key, value in expected.items():
        assert relative_error(actual[key], value) < 1e-4, key


@pytest.mark.parametrize("name", ["ganformer_two_heads", "stylegan2_ada"])
def test_an_import_can_be_fine_tuned(name, tmp_path):
    path = imported(name, tmp_path)
    ganformer(
        "fit",
        "-c",
        "smoke",
        "--init_from",
        SNAPSHOTS / f"{name}.pkl",
        "--data.path=toy",
        "--run_dir",
        tmp_path / "run",
        "--kimg",
        0.016,
    )
    before, after = torch.load(path, weights_only=True)["state_dict"], checkpoint_of(tmp_path / "run")["state_dict"]
    for network in ("generator_ema.synthesis.constant", "discriminator.conv.weight"):
        assert 0 < relative_error(after[network], before[network]) < 0.01


def test_validating_an_import_asks_for_real_images(tmp_path):
    assert "--data.path" in refusal("validate", "--ckpt_path", imported("ganformer_query_key", tmp_path))


@pytest.mark.parametrize(
    ("name", "section", "setting", "value"),
    [
        ("ganformer_query_key", "synthesis_kwargs", "img_gate", True),
        ("ganformer_query_key", "synthesis_kwargs", "iterative", True),
        ("ganformer_query_key", "synthesis_kwargs", "pos_type", "trainable"),
        ("ganformer_query_key", "synthesis_kwargs", "resample_kernel", [1, 2, 1]),
        ("ganformer_query_key", "synthesis_kwargs", "never_heard_of", 1),
        ("ganformer_query_key", "mapping_kwargs", "shared", True),
        ("ganformer_default", None, "c_dim", 10),
        ("stylegan2_from_stylegan3", None, "activation", "relu"),
        ("stylegan2_tensorflow", None, "synthesis_func", "G_synthesis_stylegan_revised"),
        ("stylegan2_tensorflow", None, "label_size", 10),
        ("ganformer_2021", None, "resolution", 2048),
        ("ganformer_tensorflow", None, "tanh", True),
        ("ganformer_tensorflow", None, "img2img", 5),
    ],
)
def test_an_unsupported_setting_is_refused_by_name(name, section, setting, value, tmp_path, monkeypatch):
    content = read_pickle(SNAPSHOTS / f"{name}.pkl")
    if isinstance(content, dict):
        settings = (content.get("Gs") or content["G_ema"]).state["_init_kwargs"]
    else:
        settings = content[2].state["static_kwargs"]
    (settings[section] if section else settings)[setting] = value
    monkeypatch.setattr(conversion, "read_pickle", lambda _: content)
    assert f"{setting}={value!r} is not supported; " in refusal("import", "any.pkl", "--out", tmp_path / "out.ckpt")
    assert not list(tmp_path.iterdir())


def test_a_setting_that_the_stored_source_never_reads_is_no_reason_to_refuse(monkeypatch):
    content = read_pickle(SNAPSHOTS / "ganformer_2021.pkl")
    monkeypatch.setattr(conversion, "read_pickle", lambda _: content)
    content[2].state["static_kwargs"]["sharpness"] = 2
    known = " ".join(content[2].state["static_kwargs"])
    content[2].state["build_module_src"] = f"def G_GANsformer(): {known}"
    with pytest.raises(UserError, match="sharpness=2"):
        conversion.convert_snapshot(Path("any.pkl"))
    content[2].state["build_module_src"] = f"def G_GANsformer(): {known.replace('sharpness', '')}"
    assert conversion.convert_snapshot(Path("any.pkl"))["imported_from"] == "GANformer (TensorFlow)"


def test_a_converted_rosinality_file_needs_only_its_averaged_generator(tmp_path):
    stored, expected = read_pickle(SNAPSHOTS / "rosinality.pt"), load_file(SNAPSHOTS / "rosinality.safetensors")
    content = {"g_ema": stored["g_ema"], "latent_avg": expected["w_avg"], "args": Namespace(size=32)}
    torch.save(content, tmp_path / "converted.pt")
    assert relative_error(load_generator(tmp_path / "converted.pt")(expected["z"], 0.7), expected["image_psi07"]) < 1e-4
    flags = ["--init_from", tmp_path / "converted.pt", "--data.path=toy", "--run_dir", tmp_path / "run", "--kimg=0.016"]
    assert "starts afresh" in ganformer("fit", "-c", "smoke", *flags)


def test_our_own_checkpoint_may_have_an_official_suffix(tmp_path):
    ganformer("export", "--ckpt_path", "toy", "--out", tmp_path / "mine.pt")
    assert load_generator(tmp_path / "mine.pt").fingerprint() == load_generator("toy").fingerprint()


def test_no_code_in_a_file_runs(tmp_path):
    direct = pickle.dumps(Calls(os.mkdir, str(tmp_path / "ran")))
    files = {"direct": direct, "nested": pickle.dumps(Calls(torch.storage._load_from_bytes, direct))}
    files["objects"] = pickle.dumps(np.array([None]), protocol=4)
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    torch.save({"g_ema": Calls(os.mkdir, str(tmp_path / "ran"))}, tmp_path / "zipped")
    for name in (*files, "zipped"):
        assert "cannot import" in refusal("import", tmp_path / name, "--out", tmp_path / "out.ckpt")
    assert {path.name for path in tmp_path.iterdir()} == {*files, "zipped"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\n<!DOCTYPE html><html>Quota exceeded", "web page"),
        (b"", "not a pickle"),
        (pickle.dumps({"a": 1}), "neither"),
    ],
)
def test_other_files_are_explained(data, cause, tmp_path):
    (tmp_path / "file.pkl").write_bytes(data)
    assert cause in refusal("import", tmp_path / "file.pkl", "--out", tmp_path / "out.ckpt")


@given(share=st.floats(0, 0.999))
def test_a_snapshot_cut_short_is_an_error_for_the_user(share, tmp_path_factory):
    data, path = (SNAPSHOTS / "stylegan2_ada.pkl").read_bytes(), tmp_path_factory.mktemp("cut") / "cut.pkl"
    path.write_bytes(data[: int(len(data) * share)])
    with pytest.raises(UserError, match="cannot import"):
        conversion.convert_snapshot(path)


def test_an_existing_file_is_kept_unless_asked(tmp_path):
    out = tmp_path / "out.ckpt"
    out.write_text("mine")
    assert "--overwrite" in refusal("import", SNAPSHOTS / "stylegan2_ada.pkl", "--out", out)
    assert out.read_text() == "mine"
    ganformer("import", "--overwrite", SNAPSHOTS / "stylegan2_ada.pkl", "--out", out)
    assert load_generator(out).latent_shape == (1, 32)
