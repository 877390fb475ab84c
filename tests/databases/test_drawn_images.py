import csv
import pickle
import shutil

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.utils.data import DataLoader

import ganformer
from ganformer.errors import UserError
from ganformer.imaging.pixels import from_arrays
from tests import support
from tests.support import DRAWN, pixels, refusal

UNCHECKED = {"training_set": "none", "skip_checks": ["face", "match"]}


@pytest.fixture(scope="module")
def generator():
    return ganformer.load_generator("toy-control")


@pytest.fixture(scope="module")
def database(generator):
    """The one that `drawn_database` holds."""
    return ganformer.synthesize(generator, identities=6, images=5, set=["yaw=-20:20"], training_faces=120, repel=0)


def manifest(folder):
    with (folder / "manifest.csv").open() as file:
        return list(csv.DictReader(file))


def test_each_image_has_its_own_values_and_is_still_its_identity(drawn_database, database):
    rows = manifest(drawn_database)
    images = from_arrays(np.stack([pixels(drawn_database / row["file"]) for row in rows]))
    drawn = [index for index, row in enumerate(rows) if row["attribute"] == "drawn"]
    asked = torch.tensor([float(rows[index]["yaw"]) for index in drawn])
    assert len(asked.unique()) == len(drawn) == 6 * 4
    assert (ganformer.load_predictor("pose", "toy")(images)[drawn, 0] - asked).abs().mean() < 4
    embeddings = ganformer.load_predictor("identity", "toy")(images).unflatten(0, (6, 5))
    assert (embeddings[:, 1:] * embeddings[:, :1]).sum(2).min() > database.limits["match_threshold"] - 1e-3


def test_the_identity_part_is_shared_and_no_other_unless_it_is_kept(generator):
    w = ganformer.synthesize(generator, identities=1, images=3, keep=["age"], threshold=1, repel=0, **UNCHECKED).w[0]
    layout = generator.config.layout
    assert {name for name in layout.names if layout.take(w, name).std(0).max() < 1e-5} == {"identity", "age"}


def test_only_the_other_part_is_truncated_further(generator):
    options = {"identities": 1, "images": 3, "threshold": 1, "repel": 0} | UNCHECKED
    usual, whole = (ganformer.synthesize(generator, other_truncation=own, **options).w[0] for own in (None, 1))
    shares = torch.where(generator.config.layout.mask(["other"]), 0.6, 1)
    torch.testing.assert_close(usual - generator.w_mean, shares * (whole - generator.w_mean))


def test_without_parts_images_are_dispersed_and_spread_along_a_direction(tmp_path):
    toy = ganformer.load_generator("toy")
    direction = ganformer.fit_direction(toy, "smile", samples=128, faces=8, refine=0)
    ganformer.synthesize(toy, direction, identities=2, images=12, threshold=1, repel=0, out=tmp_path, **UNCHECKED)
    w = torch.load(tmp_path / "latents/id0000000.pt", weights_only=True)["w"]
    positions = torch.tensor([float(row["smile_position"]) for row in manifest(tmp_path)])
    assert torch.allclose(direction.direction.position(w.flatten(0, 1)), positions, atol=1e-3)
    assert 0 == positions.min() < 0.5 < positions.max() <= 1
    rest = direction.direction.move(w.flatten(0, 1), -positions).view_as(w)
    assert 0 < (rest[0, 1:] - rest[0, 0]).flatten(1).norm(dim=1).min() < (rest[1, 0] - rest[0, 0]).norm() / 2


def test_a_database_grows_into_the_one_that_is_made_at_once_and_no_file_of_a_face_changes(drawn_database, tmp_path):
    support.ganformer(*DRAWN, "--identities", 3, "--images", 2, "--out", tmp_path)
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.rglob("*.png")}
    support.ganformer(*DRAWN, "--identities", 6, "--images", 5, "--out", tmp_path)
    assert len(before) == 6
    assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in before}
    for name in ("manifest.csv", "pairs.txt", "README.md", "ganformer.json"):
        assert (tmp_path / name).read_text() == (drawn_database / name).read_text()
    for row in manifest(tmp_path):
        assert abs(pixels(tmp_path / row["file"]) - pixels(drawn_database / row["file"])).max() <= 1
    assert "images = 5, not 4" in refusal(*DRAWN, "--identities", 6, "--images", 4, "--out", tmp_path)


def test_a_loader_gives_the_faces_that_are_on_disk(drawn_database, database):
    dataset = pickle.loads(pickle.dumps(database.dataset()))  # As a spawned worker receives it.
    images, labels = map(torch.cat, zip(*DataLoader(dataset, batch_size=7), strict=True))
    stored = np.stack([pixels(drawn_database / row["file"]) for row in manifest(drawn_database)])
    assert abs(images.permute(0, 2, 3, 1).numpy() - stored).max() <= 1
    assert labels.tolist() == [index // 5 for index in range(30)]
    assert database.dataset(lambda image: image.shape)[-1] == ((3, 64, 64), 5)
    with pytest.raises(IndexError):
        dataset[30]


class Colours(ganformer.Predictor):
    """A cheap stand-in: the colours of a face's quarters, less a fixed mean."""

    record = ganformer.WeightsRecord("colours", "none", "", "", "MIT")

    def __init__(self, generator):
        super().__init__()
        z = torch.randn(32, *generator.latent_shape, generator=torch.Generator().manual_seed(0))
        self.mean = F.adaptive_avg_pool2d(generator(z), 3).mean(0)

    def forward(self, images):
        return (F.adaptive_avg_pool2d(images, 3) - self.mean).flatten(1)


def test_pushing_wastes_fewer_candidates_than_rejection_and_survives_growth(smoke_run, tmp_path, monkeypatch):
    monkeypatch.setattr("ganformer.databases.choosing.BLOCK", 4)
    generator = ganformer.load_generator(smoke_run)
    options = {"identity": Colours(generator), "threshold": 0.5, **UNCHECKED}
    rejected, pushed = (ganformer.synthesize(generator, identities=10, repel=steps, **options) for steps in (0, 20))
    assert pushed.selection.tried < rejected.selection.tried
    embeddings = F.normalize(options["identity"](generator.synthesize(pushed.w[:, 0]).clamp(-1, 1)))
    assert (embeddings @ embeddings.T).fill_diagonal_(-1).max() < 0.52
    for count in (6, 10):
        grown = ganformer.synthesize(generator, identities=count, repel=20, out=tmp_path, **options)
    assert torch.allclose(grown.w, pushed.w, atol=1e-5)


class Hair(ganformer.Predictor):
    record = ganformer.WeightsRecord("hair", "none", "", "", "MIT")
    outputs = ("=dark", "fair")

    def forward(self, images):
        fair = (images[:, :, 8:14, 28:36].mean((1, 2, 3)) > 0).float()
        return torch.stack([1 - fair, fair], dim=1)


def test_the_groups_of_a_classifier_get_equal_numbers(generator, tmp_path):
    ganformer.synthesize(generator, identities=8, balance=Hair(), threshold=1, out=tmp_path, **UNCHECKED)
    rows = manifest(tmp_path)
    fair = Hair()(from_arrays(np.stack([pixels(tmp_path / row["file"]) for row in rows])))[:, 1]
    assert [row["group"] for row in rows] == ["fair" if own else "'=dark" for own in fair]
    assert fair.sum() == 4
    with pytest.raises(UserError, match="needs a classifier"):
        ganformer.synthesize(generator, balance="toy")


def test_an_image_is_drawn_again_until_it_matches_and_one_that_never_does_is_an_error(drawn_database, tmp_path):
    folder = shutil.copytree(drawn_database, tmp_path / "copy")

    def demand(likeness):
        stored = torch.load(folder / "selection.pt", weights_only=True)
        stored["limits"]["match_threshold"] = likeness
        torch.save(stored, folder / "selection.pt")

    def likeness():
        images = from_arrays(np.stack([pixels(folder / row["file"]) for row in manifest(folder)]))
        embeddings = ganformer.load_predictor("identity", "toy")(images).unflatten(0, (6, -1))
        return (embeddings[:, 1:] * embeddings[:, :1]).sum(2)

    median = float(likeness().median())
    demand(median)
    support.ganformer(*DRAWN, "--identities", 6, "--images", 7, "--out", folder)
    assert likeness()[:, 4:].min() > median - 1e-3
    demand(1.5)
    assert "only repeat" in refusal(*DRAWN, "--identities", 6, "--images", 8, "--out", folder)
    assert [row["attribute"] for row in manifest(folder)[7::8]] == ["neutral"] * 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spread": 0.5}, "for drawn images"),
        ({"images": 201}, "from 1 to 200"),
        ({"images": 2, "keep": ["nose"]}, "no part 'nose'"),
        ({"images": 20, "identities": 10**6}, "at most 10,000,000"),
    ],
)
def test_options_that_cannot_work_are_refused(generator, options, message):
    with pytest.raises(UserError, match=message):
        ganformer.synthesize(generator, **options)
