from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence

import ganformer
from ganformer.data.collection import ImageCollection
from ganformer.errors import UserError
from ganformer.figures.time_lapse import MOST_FRAMES, evenly_spread
from ganformer.imaging.parse_labels import PALETTE
from ganformer.latents.seeds import parse_scales
from tests import support
from tests.support import pixels, refusal

STORED = Path(__file__).parents[1] / "artifacts/stored/0.1"
MODEL = ["--ckpt_path", STORED / "run"]


def frames(path):
    with Image.open(path) as animation:
        return np.stack([np.asarray(frame.convert("RGB")).astype(int) for frame in ImageSequence.Iterator(animation)])


def test_a_face_is_mixed_and_then_moved(tmp_path):
    move = f"{STORED / 'direction'}=-2"
    support.ganformer("generate", *MODEL, "--seeds", 3, "--mix", 5, "--cut", 2, "--move", move, "--out", tmp_path)
    generator = ganformer.load_generator(STORED / "run")
    z = [np.random.RandomState(seed).randn(*generator.latent_shape) for seed in (3, 5)]
    own, other = generator.map(torch.tensor(np.stack(z)).float())
    step = torch.load(STORED / "direction/direction.pt", weights_only=True)["direction"]["step"]
    w = torch.stack([own] * 2 + [other] * (generator.style_count - 2)) - 2 * step
    expected = np.asarray(ganformer.to_pil(generator.synthesize(w[None]))[0])
    assert abs(pixels(tmp_path / "seed000003.png") - expected).max() <= 1
    assert "mix" in refusal("generate", *MODEL, "--seeds", 3, "--out", tmp_path)


def test_an_overlay_shows_the_masks_and_is_never_read_as_a_face(tmp_path):
    toy = ["generate", "--ckpt_path", "toy", "--seeds", 0]
    support.ganformer(*toy, "--masks", "--out", tmp_path / "plain")
    support.ganformer(*toy, "--overlay", "masks", "--out", tmp_path / "overlaid")
    face, mask = (pixels(tmp_path / folder / "seed000000.png") for folder in ("plain", "plain/masks"))
    assert abs(pixels(tmp_path / "overlaid/seed000000.png") - 0.55 * face - 0.45 * PALETTE[mask]).max() <= 1
    assert ImageCollection(tmp_path).names == ["plain/seed000000.png"]


def test_an_interpolation_passes_through_each_seed_and_returns(tmp_path):
    toy = ["generate", "--ckpt_path", "toy", "--seeds", "4,7", "--out", tmp_path]
    support.ganformer(*toy)
    moving = frames(support.ganformer(*toy, "--animation", "webp", "--steps", 3).strip())
    assert len(moving) == 6
    assert abs(moving[::3] - [pixels(tmp_path / f"seed00000{seed}.png") for seed in (4, 7)]).max() <= 1
    assert abs(moving[1] - moving[5]).max() <= 1 < abs(moving[1] - moving[2]).max()
    assert len(ImageCollection(tmp_path)) == 2


@pytest.mark.parametrize("command", ["generate", "edit"])
def test_a_sweep_goes_there_and_back(command, tmp_path):
    flags = ["--ckpt_path", "toy-control", "--seeds", 1, "--set", "yaw=-20:20:3", "--animation", "gif"]
    support.ganformer(command, *flags, "--out", tmp_path)
    (path,) = tmp_path.rglob("*.gif")
    faces = torch.tensor(frames(path)).permute(0, 3, 1, 2) / 127.5 - 1
    assert ganformer.load_predictor("pose", "toy")(faces)[:, 0].tolist() == pytest.approx([-20, 0, 20, 0], abs=5)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--move", "smile"], "smile/=0.5"),
        (["--move", "nowhere=1"], "nowhere"),
        (["--mix", 1, "--cut", 99], "cut must be"),
        (["--overlay", "layer99"], "this model has layer1"),
        (["--animation", "gif", "--sheet", "grid"], "only one of"),
        (["--animation", "gif", "--seeds", 1], "at least 2 seeds"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(flags, named, tmp_path):
    assert named in refusal("generate", *MODEL, *flags, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_scales_can_be_even_steps():
    assert parse_scales("-1, 0:1:3") == [-1, 0, 0.5, 1]
    for text in ("0:1", "0:1:1", "0:1:2.5", "0:1:99", "0:nan:3"):
        with pytest.raises(UserError):
            parse_scales(text)


def test_a_run_has_a_time_lapse_of_its_grids(smoke_run):
    grids = sorted(smoke_run.glob("samples/*.png"))
    moving = frames(smoke_run / "samples/time_lapse.gif")
    assert len(moving) == len(grids) == 2
    for frame, path in zip(moving, grids, strict=True):
        assert abs(frame[-len(pixels(path)) :] - pixels(path)).mean() < 8


@given(st.integers(1, 600))
def test_a_long_time_lapse_keeps_its_ends_and_has_no_wide_gap(count):
    kept = evenly_spread(range(count))
    assert (kept[0], kept[-1], len(kept)) == (0, count - 1, min(count, MOST_FRAMES))
    assert np.diff(kept).max(initial=0) <= max(2.5 * count / MOST_FRAMES, 1)
