"""Using a controlled model: the packaged one, whose faces the toy predictors can read."""

import csv
import re
import shlex

import numpy as np
import pytest
import torch
from PIL import Image

from ganformer import load_controller, load_predictor
from ganformer.imaging.pixels import from_arrays
from ganformer.imaging.toy_attributes import Identity, ToyFace
from ganformer.imaging.toy_faces import render
from ganformer.projection.store import FolderStore
from ganformer.sampling.rendering import map_seeds
from tests.support import CONTROL, ganformer, pixels, refusal, write_photos

MODEL = ["--ckpt_path", "toy-control"]
QUICK = ["--samples", 32, "--steps", 5]


def read(role, paths):
    return load_predictor(role, "toy")(from_arrays(np.stack([pixels(path) for path in paths]).astype(np.uint8)))


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("truncation", [1, 0.3])
def test_a_grid_of_values_is_what_a_predictor_then_reads(truncation, tmp_path):
    flags = ["--seeds", "0-5", "--truncation", truncation, "--set", "yaw=-15:15:2", "smile=0.1,0.9"]
    ganformer("generate", *MODEL, *flags, "--out", tmp_path)
    assert [row["setting"] for row in rows(tmp_path / "settings.csv")][:2] == ["yaw=-15 smile=0.1", "yaw=-15 smile=0.9"]
    files = sorted(tmp_path.glob("seed*.png"))
    assert (read("pose", files)[:, 0] - torch.tensor([-15, -15, 15, 15] * 6)).abs().mean() < 4
    assert (read("smile", files)[:, 0] - torch.tensor([0.1, 0.9] * 12)).abs().mean() < 0.1
    assert "set" in refusal("generate", *MODEL, *flags[:4], "--set", "yaw=3", "--out", tmp_path)


def test_setting_yaw_leaves_a_face_its_pitch_and_its_other_parts():
    controller = load_controller("toy-control")
    generator, pose = controller.generator, load_predictor("pose", "toy")
    w = map_seeds(generator, range(24))
    turned = controller.set(w, yaw=10)
    before, after = (pose(generator.synthesize(latents)) for latents in (w, turned))
    assert (after[:, 1] - before[:, 1]).abs().mean() < 0.5 * before[:, 1].std()
    assert not (turned != w)[:, ~generator.config.layout.mask(["pose"])].any()


def test_a_range_is_drawn_for_each_seed_whatever_its_batch(tmp_path):
    for name, seeds in (("all", "0-7"), ("one", "5")):
        ganformer("generate", *MODEL, "--seeds", seeds, "--set", "yaw=-20:20", "--out", tmp_path / name)
    drawn = [float(Image.open(path).text["yaw"]) for path in sorted(tmp_path.glob("all/*.png"))]
    assert len(set(drawn)) == 8
    assert np.corrcoef(drawn, read("pose", sorted(tmp_path.glob("all/*.png")))[:, 0])[0, 1] > 0.9
    assert abs(pixels(tmp_path / "all/seed000005-000.png") - pixels(tmp_path / "one/seed000005-000.png")).max() <= 1


def test_examples_need_no_encoders_and_all_their_parts_make_the_example(controlled_run, tmp_path):
    flags = ["--ckpt_path", controlled_run, "--seeds", "1,2", "--out", tmp_path, "--sheet", "grid"]
    sheet = pixels(ganformer("generate", *flags, "--set", "identity+pose+age+hair_colour+other=@7,@8").strip())
    assert sheet.shape[:2] == (196, 196)
    assert abs(sheet[66:130, 66:] - sheet[:64, 66:]).max() <= 1
    assert "ganformer control" in refusal("generate", *flags, "--set", "age=30")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("yaw=80", r"saw yaw from -\d+ to \d+; --extrapolate"),
        ("age=30:200", "saw age from"),
        ("hair_colour=lime", "nothing nearer than #"),
        ("yaww=3", "did you mean yaw"),
        ("pose=3", "yaw, pitch, roll"),
        ("yaw", "write yaw=20"),
        ("beard=@3", "no part 'beard'"),
        ("pose=@anna.png", "neither a seed"),
    ],
)
def test_what_cannot_be_set_is_refused_before_anything_is_written(setting, message, tmp_path):
    assert re.search(message, refusal("generate", *MODEL, "--set", setting, "--out", tmp_path / "out"))
    assert not (tmp_path / "out").exists()


def test_the_user_may_insist(tmp_path):
    ganformer("generate", *MODEL, "--seeds", 0, "--set", "yaw=80", "--extrapolate", "--out", tmp_path)
    assert read("pose", tmp_path.glob("*.png"))[0, 0] > 15


def test_a_database_varies_by_value_and_its_card_makes_it_again(tmp_path, monkeypatch):
    flags = ["--identities", 4, "--training_set", "none", "--threshold", 0.8, "--neutral", "smile=0.05", "yaw=0"]
    ganformer("synthesize", *MODEL, *flags, "--set", "yaw=-15,5:20", "--out", tmp_path / "a")
    manifest = rows(tmp_path / "a/manifest.csv")
    asked = torch.tensor([float(row["yaw"]) for row in manifest])
    assert asked[[0, 1, 3]].tolist() == [0, -15, 0]
    assert {row["smile"] for row in manifest} == {"0.05"}
    assert (read("pose", [tmp_path / "a" / row["file"] for row in manifest])[:, 0] - asked).abs().mean() < 4
    monkeypatch.chdir(tmp_path / "a")
    command = re.search("ganformer (synthesize .*)", (tmp_path / "a/README.md").read_text())[1]
    ganformer(
        *shlex.split(command.replace("CKPT", "toy-control").replace("RECOGNISER", "toy").replace("NEW_FOLDER", "../b"))
    )
    assert rows(tmp_path / "b/manifest.csv") == manifest


@pytest.mark.hub
@pytest.mark.slow
def test_a_photo_is_edited_by_value_and_by_another_photo(precision, tmp_path, quick_calibration):
    (tmp_path / "photos").mkdir()
    for name, yaw in (("anna", -15), ("ben", 15)):
        Image.fromarray(render(ToyFace(Identity.numbered(len(name)), yaw=yaw), 64).image).save(
            tmp_path / f"photos/{name}.png"
        )
    options = [
        *MODEL,
        "--out",
        tmp_path / "projected",
        "--space",
        "parts_pca",
        "--steps",
        15,
        "--trainer.precision",
        precision,
    ]
    ganformer("project", tmp_path / "photos", *options)
    w, layout = (
        FolderStore(tmp_path / "projected").read("anna.png")["w"],
        load_controller("toy-control").generator.config.layout,
    )
    assert layout.take(w, "pose").std(0).max() < 1e-5 < layout.take(w, "identity").std(0).max()
    for name, setting in (("value", "yaw=15"), ("example", "pose=@ben.png")):
        ganformer("edit", *MODEL, "--projections", tmp_path / "projected", "--set", setting, "--out", tmp_path / name)
        before, after = read("pose", sorted(tmp_path.glob(f"{name}/anna*/0*.png")))[:, 0]
        assert after > before + 10


def test_encoders_belong_to_their_generator(controlled_run, smoke_run, tmp_path):
    output = ganformer("control", "--ckpt_path", controlled_run, *QUICK, "--out", tmp_path / "controls")
    assert re.search(r"yaw: \S+ to ", output)
    flags = ["--controls", tmp_path / "controls", "--set", "yaw=0", "--out", tmp_path / "faces"]
    assert "another generator" in refusal("generate", *MODEL, *flags)
    assert "hardly follows" in refusal("generate", "--ckpt_path", controlled_run, *flags)
    assert "no parts" in refusal("control", "--ckpt_path", smoke_run)
    assert "controlled model" in refusal(
        "project",
        write_photos(tmp_path / "x", 1),
        "--ckpt_path",
        smoke_run,
        "--out",
        tmp_path / "o",
        "--space",
        "parts",
    )


def test_new_encoders_set_what_they_are_asked(tmp_path):
    assert "hardly" not in ganformer(
        "control", *MODEL, "--samples", 200, "--steps", 150, "--out", tmp_path / "controls"
    )
    flags = ["--controls", tmp_path / "controls", "--seeds", "0-7", "--set", "yaw=-12", "--out", tmp_path / "faces"]
    ganformer("generate", *MODEL, *flags)
    assert (read("pose", tmp_path.glob("faces/*.png"))[:, 0] + 12).abs().mean() < 4


def test_explore_draws_each_part(tmp_path):
    ganformer("explore", *MODEL, "--out", tmp_path)
    parts = {row["part"]: row for row in rows(tmp_path / "parts.csv")}
    assert len(parts) == 7
    assert 1 <= int(parts["pose"]["axes_for_half"]) < int(parts["pose"]["size"])
    assert pixels(tmp_path / "parts.png").std() > 10


def test_the_ablations_are_rows_of_one_table(controlled_run, smoke_run, tmp_path):
    ganformer(*CONTROL, "-c", "e2e", "--run_dir", tmp_path / "e2e")
    models, folders = [controlled_run, tmp_path / "e2e", smoke_run], [tmp_path / name for name in "abc"]
    for model, folder in zip(models, folders, strict=True):
        nodis = ["-c", "nodis", "--nodis_like", controlled_run] if model == smoke_run else []
        ganformer("control", *nodis, "--ckpt_path", model, *QUICK, "--out", folder)
    flags = [
        "--extractor",
        "pixels",
        "--samples",
        32,
        "--faces",
        8,
        "--baseline",
        smoke_run,
        "--out",
        tmp_path / "table",
    ]
    ganformer("compare", "--ckpt_path", *models, "--controls", *folders, *flags)
    table = rows(tmp_path / "table/comparison.csv")
    assert [row["method"] for row in table] == ["GAN-Control", "E2E", "NoDis", "baseline"]
    assert table[2]["distance"] == table[3]["distance"] != table[2]["distance_when_set"]
    # No model here has learned anything, so each misses by about as much as two real faces' yaws differ.
    spread = float(np.std([ToyFace.numbered(index).yaw for index in range(200)]))
    assert all(0.3 * spread < float(row["error_yaw"]) < 5 * spread for row in table[:3])


def test_a_random_part_is_each_faces_own_and_repeats():
    controller = load_controller("toy-control")
    layout = controller.generator.config.layout
    w = map_seeds(controller.generator, [0, 0])
    drawn = controller.set(w, other="Random")
    assert [name for name in layout.names if (layout.take(drawn, name) != layout.take(w, name)).any()] == ["other"]
    assert (drawn[0] != drawn[1]).any()
    assert (drawn == controller.set(w, other="random")).all()
    assert "cannot set identity" in refusal("synthesize", *MODEL, "--set", "identity=random", "--out", "unused")


def test_shifting_sets_the_values_of_a_generator_with_no_parts(tmp_path):
    toy = ["--ckpt_path", "toy"]
    shift = ["control", *toy, "--method", "shift", "--out", tmp_path / "controls"]
    assert "--predictors" in refusal(*shift)
    ganformer(*shift, "--predictors.smile", "toy", "--samples", 700, "--steps", 150)
    flags = ["--controls", tmp_path / "controls", "--seeds", "0-11", "--set", "smile=0.1,0.9"]
    ganformer("generate", *toy, *flags, "--out", tmp_path / "faces")
    low, high = read("smile", sorted(tmp_path.glob("faces/*.png"))).view(-1, 2).mean(0)
    assert low < 0.35 < 0.65 < high
