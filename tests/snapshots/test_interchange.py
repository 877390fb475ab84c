import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file

from ganformer import load_generator
from tests.support import SNAPSHOTS, ganformer, refusal, relative_error


@pytest.mark.parametrize(
    "name", [pytest.param("ganformer_two_heads", marks=pytest.mark.slow), "stylegan2_ada_conditional"]
)
def test_onnx_runtime_gives_the_official_images(name, tmp_path):
    import onnxruntime

    expected = load_file(SNAPSHOTS / f"{name}.safetensors")
    ganformer("export", "--ckpt_path", SNAPSHOTS / f"{name}.pkl", "--out", tmp_path / "g.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "g.onnx")
    for key, truncation, count in (("image", 1.0, 1), ("image_psi07", 0.7, 3)):
        inputs = {"z": expected["z"][:count], "truncation": torch.tensor(truncation)}
        if "c" in expected:
            inputs["labels"] = expected["c"][:count].argmax(1)
        (images,) = session.run(["images"], {name: tensor.numpy() for name, tensor in inputs.items()})
        assert relative_error(torch.from_numpy(images), expected[key][:count]) < 1e-4


def test_safetensors_hold_the_generator_and_its_settings_but_no_path(smoke_run, tmp_path):
    out, generator = tmp_path / "g.safetensors", load_generator(smoke_run)
    ganformer("export", "--ckpt_path", smoke_run, "--out", out)
    torch.testing.assert_close(load_file(out), generator.state_dict(), rtol=0, atol=0)
    with safe_open(out, "pt") as file:
        text = file.metadata()["ganformer"]
    assert json.loads(text)["settings"]["model"]["generator"]["components"] == 4
    assert str(smoke_run) not in text
    assert load_generator(out).fingerprint() == generator.fingerprint()


def test_other_safetensors_are_refused(tmp_path):
    (tmp_path / "cut.safetensors").write_bytes((SNAPSHOTS / "rosinality.safetensors").read_bytes()[:100])
    flags = ["generate", "--out", tmp_path / "out", "--ckpt_path"]
    assert "cut short" in refusal(*flags, tmp_path / "cut.safetensors")
    assert "not a ganformer checkpoint" in refusal(*flags, SNAPSHOTS / "rosinality.safetensors")
