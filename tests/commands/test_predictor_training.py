import json

import numpy as np
import pytest
import torch
from PIL import Image

from ganformer import load_predictor
from ganformer.callbacks.run_folder import read_metrics
from ganformer.datamodules.labelled import LabelledData
from ganformer.errors import UserError
from ganformer.imaging.parse_labels import PALETTE, mask_image, read_mask
from ganformer.imaging.pixels import from_arrays
from ganformer.imaging.toy_attributes import ToyFace
from ganformer.imaging.toy_faces import render
from tests.support import CPU, checkpoint_of, ganformer, refusal, write_toy_faces

SMALL = ["--model.widths=[12,12,24,48]", "--data.resolution=32", "--data.batch_size=16", "--log.every_kimg=1", *CPU]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """40 people whose colour is their identity; a bright bar, the hair, lies at the top when they smile."""
    root, random = tmp_path_factory.mktemp("labelled"), np.random.default_rng(0)
    for part in ("images", "masks"):
        (root / part).mkdir()
    lines = ["Study of 2026", "", "File;Identity;Expression;Age"]
    for person in range(40):
        colour = random.integers(140, size=3)
        for smiling in (0, 1):
            mask = np.zeros((32, 32), np.uint8)
            mask[slice(0, 12) if smiling else slice(20, 32)] = 10
            Image.fromarray(np.where(mask[..., None], 250, colour).astype(np.uint8)).save(
                root / f"images/{person}-{smiling}.png"
            )
            mask_image(mask).save(root / f"masks/{person}-{smiling}.png")
            lines.append(
                f"images/{person}-{smiling}.png;{person:03d};{('neutral', 'Smiling')[smiling]};{20 + colour[0] // 3},5"
            )
    (root / "labels.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    return root


def train(folder, run_dir, kind, *flags, run=ganformer):
    output = run(
        "fit", "-c", "toy-predictor", *SMALL, "--data.path", folder, "--data.kind", kind, "--run_dir", run_dir, *flags
    )
    return (
        {name.removeprefix("held_out/"): value for _, name, value in read_metrics(run_dir)}
        if run is ganformer
        else output
    )


def test_a_classifier_serves_as_the_smile_predictor(folder, tmp_path):
    assert train(folder, tmp_path, "classifier", "--data.columns", "Expression", "--kimg", 0.6)["accuracy"] == 1
    images = torch.full((2, 3, 64, 64), -0.5)
    images[0, :, 40:] = images[1, :, :24] = 0.96
    assert (load_predictor("smile", tmp_path)(images)[:, 0] > 0.5).tolist() == [False, True]
    assert json.loads(ganformer("validate", "--ckpt_path", tmp_path, *CPU).splitlines()[-2])["accuracy"] == 1
    with pytest.raises(UserError, match="cannot serve as age"):
        load_predictor("age", tmp_path)
    assert "holds no generator" in refusal("generate", "--ckpt_path", tmp_path, "--out", tmp_path / "out")


def test_a_regressor_answers_in_the_units_of_its_table_and_resumes(folder, tmp_path):
    train(folder, tmp_path, "regressor", "--data.columns", "age", "--kimg", 0.1)
    assert "Resuming" in ganformer("fit", *CPU, "--run_dir", tmp_path, "--kimg", 1.5)
    assert read_metrics(tmp_path)[-1][2] < 5  # Always answering the mean would be 11 years off.


def test_a_mirrored_column_changes_sign_with_its_image(tmp_path):
    """Every photo is bright on its right, so only their mirror images can teach the other side."""
    (tmp_path / "photos").mkdir()
    picture = np.zeros((32, 32, 3), np.uint8)
    picture[:, 16:] = 255
    for number in range(20):
        Image.fromarray(picture).save(tmp_path / f"photos/{number}.png")
    rows = "".join(f"{number}.png,{20 + 10 * (-1) ** number}\n" for number in range(20))
    (tmp_path / "photos/labels.csv").write_text(f"file,yaw\n{rows}")
    assert "roll" in train(tmp_path / "photos", tmp_path / "no", "regressor", "--model.mirrored=[roll]", run=refusal)
    train(tmp_path / "photos", tmp_path / "run", "regressor", "--model.mirrored=[yaw]", "--kimg", 0.8)
    right, left = load_predictor("pose", tmp_path / "run")(from_arrays(np.stack([picture, picture[:, ::-1]])))[:, 0]
    assert left < -5 < 5 < right


def test_a_parser_learns_from_varied_images(folder, tmp_path):
    assert train(folder, tmp_path, "parser", "--kimg", 1, "--model.vary=true", "--model.lr=0.02")["hair"] > 0.85
    assert load_predictor("hair_colour", tmp_path).outputs == ["hair_red", "hair_green", "hair_blue"]


def test_an_embedder_is_scored_on_people_that_it_has_not_seen(folder, tmp_path):
    assert train(folder, tmp_path, "embedder", "--kimg", 1.5)["eer"] < 0.15
    training, held_out = (
        {name.split("-")[0] for name in part.names} for part in LabelledData(str(folder), "embedder").sets
    )
    assert (len(training), len(held_out), training & held_out) == (32, 8, set())


@pytest.mark.hub
def test_the_preset_starts_from_a_pretrained_backbone(folder, tmp_path):
    import timm

    flags = [
        "--data.path",
        folder,
        "--data.columns=age",
        "--data.resolution=32",
        "--kimg=0.03",
        "--model.lr=1e-9",
        *CPU,
    ]
    ganformer("fit", "-c", "predictor", *flags, "--run_dir", tmp_path)
    published = timm.create_model("resnet18.a1_in1k", pretrained=True).conv1.weight
    torch.testing.assert_close(checkpoint_of(tmp_path)["state_dict"]["network.backbone.conv1.weight"], published)


def test_unclear_labels_are_explained(folder, tmp_path):
    assert "expression, age" in train(folder, tmp_path, "classifier", run=refusal)
    assert "line 4: expression 'neutral' is not a number" in train(
        folder, tmp_path, "regressor", "--data.columns=expression", run=refusal
    )


def test_masks_read_the_same_as_numbers_colours_or_a_reordered_palette():
    labels = np.arange(144, dtype=np.uint8).reshape(12, 12) % 12
    coloured = Image.fromarray(PALETTE[labels])
    for image in (
        Image.fromarray(labels),
        Image.fromarray(labels).convert("RGB"),
        mask_image(labels),
        coloured,
        coloured.quantize(12),
    ):
        assert np.array_equal(read_mask(image, 12, "ganformer", "mask"), labels)
    assert read_mask(Image.new("L", (4, 4), 13), 4, "facesynthetics", "mask")[0, 0] == 10
    with pytest.raises(UserError, match="mask_values"):
        read_mask(Image.new("L", (4, 4), 13), 4, "ganformer", "mask")


@pytest.mark.slow
def test_a_student_learns_its_teachers_embeddings_from_unlabelled_photos(tmp_path):
    photos = write_toy_faces(tmp_path / "photos", 96)
    flags = ["--data.path", photos, "--data.resolution=32", "--data.batch_size=32", "--model.widths=[16,16,32,32]"]
    fit = ["fit", "-c", "student", *CPU, *flags, "--model.backbone=resnet10t", "--run_dir", tmp_path / "run"]
    assert "--model.teacher" in refusal(*fit)
    ganformer(*fit, "--model.teacher=toy", "--kimg=5")
    assert all(name.startswith("network.") for name in checkpoint_of(tmp_path / "run")["state_dict"])
    faces = from_arrays(np.stack([render(ToyFace.numbered(index), 32).image for index in range(96)]))
    learned, taught = (load_predictor("identity", name)(faces) for name in (tmp_path / "run", "toy"))
    cosines = learned @ taught.T
    assert cosines.diagonal().mean() > cosines.mean() + 0.1
    assert "teacher" in refusal("validate", "--ckpt_path", tmp_path / "run")
