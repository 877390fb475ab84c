import csv

import numpy as np
import pytest
import torch

from ganformer import load_generator, load_predictor
from ganformer.callbacks.run_folder import read_metrics
from ganformer.imaging.parse_labels import Label
from ganformer.imaging.pixels import from_arrays
from ganformer.latents.seeds import latents_for_seeds
from tests.support import CPU, SNAPSHOTS, checkpoint_of, ganformer, pixels, refusal


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_the_table_holds_numpys_correlation(tmp_path):
    ganformer("attention", "--ckpt_path", "toy", "--out", tmp_path, "--samples", 6, "--seeds", 0, "--device", "cpu")
    assert {path.name for path in tmp_path.glob("*.png")} == {"dominant.png", "probabilities.png", "correlation.png"}
    generator = load_generator("toy")
    images, trace = generator.trace(generator.map(latents_for_seeds(range(6), generator.latent_shape)))
    hair = load_predictor("parser", "toy")(images.clamp(-1, 1)).argmax(1) == Label.HAIR
    winners = trace.attention[6][:, 0].argmax(1).repeat_interleave(2, 1).repeat_interleave(2, 2)
    for row in [row for row in rows(tmp_path / "correlation.csv") if row["layer"] == "7"]:
        wins = (winners == int(row["component"])).flatten()
        assert (row["status"] == "active") == bool(wins.any()) == bool(row["hair"])
        if wins.any():
            assert float(row["hair"]) == pytest.approx(np.corrcoef(wins, hair.flatten())[0, 1], abs=1e-3)
    assert rows(tmp_path / "layers.csv")[6]["active"] == str(len(winners.unique()))


def test_checkpoints_are_compared_in_one_table_with_no_parser(smoke_run, tmp_path):
    for name in ("ganformer_two_heads", "stylegan2_ada"):
        ganformer("import", SNAPSHOTS / f"{name}.pkl", "--out", tmp_path / name)
    ganformer(
        "attention",
        "--ckpt_path",
        smoke_run,
        tmp_path / "ganformer_two_heads",
        "--out",
        tmp_path / "out",
        "--samples",
        4,
    )
    assert [(row["components"], row["latent_dim"]) for row in rows(tmp_path / "out/summary.csv")] == [
        ("4", "8"),
        ("4", "16"),
    ]
    assert len(rows(next(tmp_path.glob("out/2-*/layers.csv")))) == 10
    assert "no attention" in refusal(
        "attention", "--ckpt_path", tmp_path / "stylegan2_ada", "--out", tmp_path / "other"
    )


def test_the_callback_logs_what_the_command_shows_and_stores_no_parser(tmp_path):
    ganformer("fit", "-c", "smoke", *CPU, "--kimg=0.02", "--attention.parser=toy", "--run_dir", tmp_path / "run")
    ganformer(
        "attention", "--ckpt_path", tmp_path / "run", "--out", tmp_path / "out", "--samples", 16, "--device", "cpu"
    )
    assert rows(next(tmp_path.glob("run/attention/correlation/*.csv"))) == rows(tmp_path / "out/correlation.csv")
    assert np.array_equal(
        pixels(next(tmp_path.glob("run/attention/dominant/*"))), pixels(tmp_path / "out/dominant.png")
    )
    checkpoint = checkpoint_of(tmp_path / "run")
    assert not [name for name in checkpoint["state_dict"] if "backbone" in name]
    checkpoint["settings"]["attention"]["parser"] = "no_such_module.Parser"
    torch.save(checkpoint, tmp_path / "foreign.ckpt")
    assert "Not using the stored predictor" in ganformer(
        "validate", "--ckpt_path", tmp_path / "foreign.ckpt", *CPU, "--run_dir", tmp_path / "scores"
    )


@pytest.mark.slow
def test_the_balance_penalty_evens_out_the_components(tmp_path):
    def final_imbalance(weight):
        flags = [f"--model.recipe.component_balance={weight}", "--model.recipe.generator_lr=0.02", "--kimg=0.6"]
        ganformer("fit", "-c", "smoke", *CPU, *flags, "--run_dir", tmp_path / weight)
        return [value for _, name, value in read_metrics(tmp_path / weight) if name == "loss/imbalance"][-1]

    assert final_imbalance("10") < 0.8 * final_imbalance("1e-9")


def test_the_packaged_generator_hands_out_masks_that_match_its_faces(tmp_path):
    for flags, out in ((["--masks"], "with"), ([], "without")):
        ganformer("generate", "--ckpt_path", "toy", "--seeds", "0-15", "--out", tmp_path / out, *flags)
    faces, plain, masks = (
        np.stack([pixels(path) for path in sorted(tmp_path.glob(f"{folder}/*.png"))])
        for folder in ("with", "without", "with/masks")
    )
    assert np.array_equal(faces, plain)
    assert (load_predictor("parser", "toy")(from_arrays(faces)).argmax(1).numpy() == masks).mean() > 0.93


def test_a_segmenter_from_16_painted_masks_beats_both_baselines(tmp_path):
    ganformer("generate", "--ckpt_path", "toy", "--seeds", "0-15", "--masks", "--out", tmp_path / "painted")
    ganformer(
        "segment",
        "--ckpt_path",
        "toy",
        "--masks",
        tmp_path / "painted",
        "--held_out",
        32,
        "--steps",
        100,
        "--out",
        tmp_path / "out",
    )
    position, single_layer, attention, both = (float(row["miou"]) for row in rows(tmp_path / "out/iou.csv"))
    assert max(position, single_layer) < attention < both


def test_a_segmenter_is_found_beside_its_checkpoint_and_refused_by_another(run_copy, tmp_path):
    generate = ["generate", "--seeds", 0, "--masks", "--out", tmp_path / "faces", "--ckpt_path"]
    assert "ganformer segment" in refusal(*generate, run_copy)
    ganformer("segment", "--ckpt_path", run_copy, "--samples", 8, "--held_out", 8, "--steps", 20)
    ganformer(*generate, run_copy)
    assert pixels(tmp_path / "faces/masks/seed000000.png").shape == (16, 16)
    assert "another generator" in refusal(
        *generate, "toy", "--segmenter", next(run_copy.glob("checkpoints/segmenter-*"))
    )


def test_an_export_samples_alike_but_cannot_be_resumed(smoke_run, tmp_path):
    ganformer("export", "--ckpt_path", smoke_run, "--half", "--out", tmp_path / "checkpoints/last.ckpt")
    z = torch.randn(2, 5, 8)
    torch.testing.assert_close(load_generator(tmp_path)(z), load_generator(smoke_run)(z), atol=0.03, rtol=0)
    assert "--init_from" in refusal("fit", "--run_dir", tmp_path)
