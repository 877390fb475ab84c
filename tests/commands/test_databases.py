import csv
import json
import re
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from ganformer import load_generator, load_predictor
from ganformer.callbacks.run_folder import read_metrics
from ganformer.figures.report import Section, report_page
from ganformer.imaging.pixels import from_arrays, to_arrays
from tests.support import CPU, finish, ganformer, pixels, refusal, start

TOY = ["--ckpt_path", "toy"]


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def read(role, paths):
    return load_predictor(role, "toy")(from_arrays(np.stack([pixels(path) for path in paths])))


def files(folder):
    return {path.relative_to(folder): pixels(path) for path in sorted(folder.rglob("*.png"))}


@pytest.fixture(scope="module")
def smile(tmp_path_factory):
    out = tmp_path_factory.mktemp("smile")
    ganformer("direction", *TOY, "--out", out, "--samples", 400, "--faces", 20, "--refine", 30)
    return out


def synthesis(smile, out, *flags):
    return [
        "synthesize",
        *TOY,
        "--direction",
        smile,
        "--out",
        out,
        "--identities",
        12,
        "--training_faces",
        300,
        "--device=cpu",
        *flags,
    ]


@pytest.fixture(scope="module")
def database(smile, tmp_path_factory):
    out = tmp_path_factory.mktemp("database")
    ganformer(*synthesis(smile, out, "--masks", "--arcface"))
    return out


def test_a_direction_makes_unseen_seeds_smile(smile, smoke_run, tmp_path):
    assert json.loads((smile / "report.json").read_text())["verdict"] == "works"
    assert {"strength", "identity_similarity", "drift/yaw"} <= rows(smile / "curves.csv")[0].keys()
    ganformer("edit", *TOY, "--direction", smile, "--seeds", "0-7", "--scales", "0,1", "--out", tmp_path)
    neutral, smiling = (read("smile", sorted(tmp_path.glob(f"*/0{column}-*"))) for column in (1, 2))
    assert neutral.mean() < 0.3 < 0.7 < smiling.mean()
    assert len(list(tmp_path.glob("*/strip.png"))) == 8
    assert "another generator" in refusal(
        "edit", "--ckpt_path", smoke_run, "--direction", smile, "--out", tmp_path / "no"
    )


def test_a_direction_that_changes_nothing_is_said_to_have_failed_and_is_refused(smoke_run, tmp_path):
    source = ["--ckpt_path", smoke_run]
    assert "failed" in refusal(
        "direction", *source, "--out", tmp_path / "smile", "--samples", 100, "--faces", 20, "--refine", 0
    )
    assert "failed" in refusal("synthesize", *source, "--direction", tmp_path / "smile", "--out", tmp_path / "faces")


@pytest.mark.hub
@pytest.mark.slow
def test_from_photos_to_an_svd_direction_and_back(smile, tmp_path, quick_calibration):
    ganformer("edit", *TOY, "--direction", smile, "--seeds", "0-5", "--scales", "0,1", "--out", tmp_path / "pairs")
    (tmp_path / "photos").mkdir()
    lines = ["file,identity,expression"]
    for person in range(6):
        # The last person's second photo is mislabelled: it does not smile.
        for expression, column in (("neutral", 1), ("Smiling", 2 if person < 5 else 1)):
            shutil.copy(
                next(tmp_path.glob(f"pairs/seed00000{person}/0{column}-*")),
                tmp_path / f"photos/{person}{expression}.png",
            )
            lines.append(f"{person}{expression}.png,{person},{expression}")
    (tmp_path / "photos/labels.csv").write_text("\n".join(lines))
    ganformer("project", tmp_path / "photos", *TOY, "--out", tmp_path / "projected", "--steps", 15)
    flags = ["--projections", tmp_path / "projected", "--method", "svd", "--pair_fmr", 1, "--faces", 20, "--refine", 20]
    ganformer("direction", *TOY, *flags, "--out", tmp_path / "svd")
    counts = json.loads((tmp_path / "svd/report.json").read_text())["counts"]
    assert (counts["pairs"], counts["too_faint"] >= 1) == (6, True)
    assert "no identity has both" in refusal(
        "direction", *TOY, *flags, "--attribute", "pose=left", "--output", "yaw", "--out", tmp_path / "no"
    )
    photo = ["--photos", tmp_path / "photos/0neutral.png", "--variation", 0.2, "--tuning", 2]
    ganformer("edit", *TOY, "--direction", tmp_path / "svd", *photo, "--out", tmp_path / "edited")
    original, *_, smiling = read("smile", sorted(tmp_path.glob("edited/0neutral*/0*.png")))
    assert smiling > original + 0.3


@pytest.mark.slow
def test_the_callback_fits_its_own_direction(tmp_path):
    flags = [
        "--smile.predictor=toy",
        "--smile.samples=300",
        "--smile.faces=20",
        "--smile.refine=10",
        "--attention.every_kimg=null",
    ]
    ganformer("validate", *TOY, *CPU, *flags, "--quality.metrics=[]", "--run_dir", tmp_path)
    scores = {name: value for _, name, value in read_metrics(tmp_path)}
    assert scores["smile/success_rate"] > 0.5
    assert 0 < scores["smile/identity_similarity"] < 1
    assert len(list(tmp_path.glob("smile/*.png"))) == 1


def test_a_database_holds_distinct_identities_and_all_that_goes_with_them(database):
    manifest = rows(database / "manifest.csv")
    assert [(row["attribute"], float(row["scale"])) for row in manifest[:3]] == [
        ("neutral", 0),
        ("smile", 0.5),
        ("smile", 1),
    ]
    assert [len(files(database / kind)) for kind in ("images", "masks", "arcface")] == [len(manifest)] * 3 == [36] * 3
    neutral = read("identity", [database / row["file"] for row in manifest[::3]])
    card = (database / "README.md").read_text()
    assert (neutral @ neutral.T).fill_diagonal_(-1).max() <= float(re.search(r"cosine above (\S+) ", card)[1]) + 1e-3
    assert "checked against 300 of the 100,000 training faces" in card
    w = torch.load(database / "latents/id0000000.pt", weights_only=True)["w"]
    assert (
        abs(to_arrays(load_generator("toy").synthesize(w[11, 2:]))[0] - pixels(database / manifest[-1]["file"])).max()
        <= 1
    )


@pytest.mark.slow
def test_the_cards_command_on_two_processes_makes_the_same_database(database, tmp_path, monkeypatch):
    command = re.search(r"ganformer (synthesize .*)", (database / "README.md").read_text())[1].split()
    filled = {"CKPT": "toy", "RECOGNISER": "toy", "TRAINING_SET": "toy", "NEW_FOLDER": tmp_path}
    monkeypatch.chdir(database)
    finish(start(*(filled.get(word, word) for word in command), "--devices", 2, "--device", "cpu"))
    for name in ("manifest.csv", "pairs.txt"):
        assert (tmp_path / name).read_text() == (database / name).read_text()
    again, before = files(tmp_path / "images"), files(database / "images")
    assert max(abs(again[name] - before[name]).max() for name in before) <= 1


def test_a_rerun_continues_from_a_half_made_selection(database, smile, tmp_path):
    out = shutil.copytree(
        database, tmp_path / "copy", ignore=shutil.ignore_patterns("latents", "manifest.csv", "id0000007")
    )
    stored = torch.load(out / "selection.pt", weights_only=True)
    accepted = stored["selection"]["accepted"][:5]
    stored["selection"] |= {"accepted": accepted, "tried": accepted[-1] + 1}
    torch.save(stored, out / "selection.pt")
    assert "unfinished" in refusal("audit", out, "--out", tmp_path / "audit")
    ganformer(*synthesis(smile, out, "--masks", "--arcface"))
    assert rows(out / "manifest.csv") == rows(database / "manifest.csv")
    assert files(out).keys() == files(database).keys()


def test_running_out_of_identities_says_how_many_were_found(smile, tmp_path):
    message = refusal(*synthesis(smile, tmp_path, "--threshold", -0.2, "--patience", 40, "--training_set", "none"))
    assert f"{len(list(tmp_path.glob('images/*')))} of 12 were found" in message
    assert "**not** checked" in (tmp_path / "README.md").read_text()


def test_a_training_face_is_found_by_the_audit_and_rejected_by_synthesis(database, smile, tmp_path):
    ganformer("generate", *TOY, "--seeds", "0-59", "--out", tmp_path / "training")
    shutil.copy(database / "images/id0000003/id0000003_0003.png", tmp_path / "training/=leak.png")
    ganformer("audit", database, "--out", tmp_path / "audit", "--training_set", tmp_path / "training")
    worst = rows(tmp_path / "audit/leakage.csv")[0]
    assert (worst["identity"], worst["nearest_training_face"], round(float(worst["score"]), 3)) == (
        "id0000003",
        "'=leak.png",
        1,
    )
    summary = json.loads((tmp_path / "audit/audit.json").read_text())
    assert (summary["mated_pairs"], summary["non_mated_pairs"]) == (36, 594)
    assert summary["fnmr_at_fmr_0.001"] is None
    ganformer(*synthesis(smile, tmp_path / "clean", "--training_set", tmp_path / "training", "--threshold", 0.99))
    leaked = rows(database / "manifest.csv")[9]["candidate"]
    kept = {row["candidate"] for row in rows(tmp_path / "clean/manifest.csv")}
    assert leaked not in kept
    assert max(map(int, kept)) > int(leaked)


def test_the_audit_finds_a_duplicate_in_any_folder_of_identities(database, tmp_path):
    folder = shutil.copytree(database / "images", tmp_path / "faces")
    shutil.copytree(folder / "id0000002", folder / "twin")
    ganformer("audit", folder, "--out", tmp_path / "audit", "--identity", "toy")
    assert ("twin", "id0000002") in [
        (row["identity"], row["nearest_identity"]) for row in rows(tmp_path / "audit/duplicates.csv")
    ]


def test_text_in_a_report_stays_text(tmp_path):
    Image.new("RGB", (2, 2)).save(tmp_path / "a.png")
    page = report_page("<b>", [Section("<b>", "<b>", [tmp_path / "a.png"], {"<b>": "<b>"})])
    assert "<b>" not in page
    assert page.count("&lt;b&gt;") == 6


@pytest.mark.hub
@pytest.mark.slow
def test_the_demo_ends_in_one_self_contained_page(tmp_path, quick_calibration):
    ganformer("demo", "--out", tmp_path, "--size", 0.01)
    sources = re.findall(r'(?:src|href)="(.{5})', (tmp_path / "report.html").read_text())
    assert sources == ["data:"] * 15
