import json

import numpy as np
import torch
from torch.nn import functional as F

from ganformer import load_controller, load_generator
from ganformer.artifacts.tables import read_table
from ganformer.imaging.pixels import to_arrays
from tests.support import SNAPSHOTS, ganformer, pixels, refusal, relative_error, write_gan_control_run

POSE = slice(192, 256)


def write_controller(folder, sizes):
    """Returns its function, written out from the definition of an equalised layer."""
    random, rate, state = torch.Generator().manual_seed(0), 0.01, {}
    for index in range(len(sizes) - 1):
        state[f"fc_stack.{index}.weight"] = torch.randn(sizes[index + 1], sizes[index], generator=random) / rate
        state[f"fc_stack.{index}.bias"] = torch.randn(sizes[index + 1], generator=random) / rate
    (folder / "checkpoint").mkdir(parents=True)
    (folder / "args.json").write_text(json.dumps({"model_config": {"lr_mlp": rate}}))
    torch.save({"controller": state}, folder / "checkpoint/800000.pt")

    def encode(x):
        for index, size in enumerate(sizes[:-1]):
            x = x @ state[f"fc_stack.{index}.weight"].T * rate / size**0.5 + state[f"fc_stack.{index}.bias"] * rate
            x = F.leaky_relu(x, 0.2) * 2**0.5
        return x

    return encode


def test_its_parts_keep_their_places_and_can_be_taken_from_an_example(tmp_path):
    file = write_gan_control_run(tmp_path / "run") / "checkpoint/010000.pt"
    generator = load_generator(file)
    assert generator.config.layout.slices["pose"] == POSE
    ganformer("generate", "--ckpt_path", file, "--seeds", 1, "--set", "pose=@2", "--out", tmp_path / "set")
    z, other = (torch.tensor(np.random.RandomState(seed).randn(1, 1, 512)).float() for seed in (1, 2))
    z[..., POSE] = other[..., POSE]
    assert abs(pixels(tmp_path / "set/seed000001-000.png") - to_arrays(generator(z))[0]).max() <= 1


def test_control_trains_encoders_for_the_parts_that_are_given_predictors(tmp_path):
    flags = [
        "--ckpt_path",
        write_gan_control_run(tmp_path / "run"),
        "--samples=32",
        "--steps=2",
        "--out",
        tmp_path / "c",
    ]
    assert "--predictors for some of identity, expression, pose" in refusal("control", *flags)
    ganformer("control", *flags, "--predictors.pose=toy")
    assert [row["value"] for row in read_table(tmp_path / "c/ranges.csv")] == ["yaw", "pitch", "roll"]


def test_released_controllers_set_what_they_set_there(tmp_path):
    write_gan_control_run(tmp_path / "release/generator")
    encode = write_controller(tmp_path / "release/orientation_loss_20210101", [3, 32, 32, 32, 64])
    write_controller(tmp_path / "release/age_loss_20210101", [1, 32, 32, 32, 64])
    assert "yaw, pitch, roll, age" in ganformer("import", tmp_path / "release", "--out", tmp_path / "model.ckpt")
    controller = load_controller(tmp_path / "model.ckpt")
    w = controller.generator.map(torch.randn(1, 1, 512, generator=torch.Generator().manual_seed(0)))
    wanted = w.clone()
    wanted[..., POSE] = encode(torch.tensor([20.0, -10, 3]))
    turned = controller.set(w, yaw=20, pitch=-10, roll=3)
    assert relative_error(turned, wanted) < 1e-5
    assert (controller.controls.read(turned)[0, :3] - torch.tensor([20, -10, 3])).abs().max() < 4


def test_what_cannot_be_read_is_explained(tmp_path):
    out = ["--out", tmp_path / "out.ckpt"]
    assert "args.json" in refusal("import", SNAPSHOTS / "gan_control.pt", *out)
    assert "g_noise_mode='zeros'" in refusal(
        "import", write_gan_control_run(tmp_path / "a", g_noise_mode="zeros"), *out
    )
    write_gan_control_run(tmp_path / "b/generator")
    write_controller(tmp_path / "b/age", [2, 8, 64])
    assert "does not turn age" in refusal("import", tmp_path / "b", *out)
    assert not (tmp_path / "out.ckpt").exists()
