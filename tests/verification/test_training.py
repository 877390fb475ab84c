import math
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.nn import functional as F

from ganformer import load_predictor
from ganformer.imaging.pixels import from_arrays
from ganformer.imaging.toy_attributes import ToyFace
from ganformer.imaging.toy_faces import render
from ganformer.losses.supervised import SPREAD, arcface_loss, crowding_loss
from tests.support import CPU, checkpoint_of, ganformer


@given(st.integers(0, 10_000), st.floats(0, 0.5))
def test_the_margin_loss_follows_its_formula(seed, margin):
    random = torch.Generator().manual_seed(seed)
    face, *centres = torch.randn(6, 16, generator=random, dtype=torch.float64)
    angles = [math.acos(F.cosine_similarity(face, centre, dim=0)) for centre in centres]
    angles[2] += margin
    weights = [math.exp(8 * math.cos(angle)) for angle in angles]
    loss = arcface_loss(F.normalize(face[None]), torch.stack(centres), torch.tensor([2]), margin, 8)
    assert float(loss) == pytest.approx(-math.log(weights[2] / sum(weights)))


@pytest.mark.parametrize("dimensions", [8, 64])
def test_crowding_counts_the_dimensions_in_use(dimensions):
    people = F.normalize(torch.randn(300, dimensions, generator=torch.Generator().manual_seed(0)))
    loss = crowding_loss(F.pad(people, (0, 128 - dimensions)).repeat(2, 1), torch.arange(300).repeat(2))
    assert SPREAD / (float(loss) + 1) == pytest.approx(dimensions, rel=0.05)


def test_a_recogniser_learns_its_people_resumes_exactly_and_exports_no_centre(tmp_path):
    for index in range(4 * 10):
        path = tmp_path / f"people/{index // 4}/{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(render(ToyFace.numbered(index), 32).image).save(path)
    fit = ["fit", "-c", "recogniser", *CPU, "--data.path", tmp_path / "people", "--data.held_out=0.2"]
    fit += ["--data.resolution=32", "--data.batch_size=32", "--model.backbone=resnet10t", "--model.widths=[8,16,16,16]"]
    fit += ["--kimg=1.6", "--model.lr=0.01", "--model.vary=false", "--checkpoints.keep_every_kimg=1.5"]
    ganformer(*fit, "--run_dir", tmp_path / "whole")
    faces = from_arrays(np.stack([render(ToyFace.numbered(index), 32).image for index in range(4 * 10)]))
    centres = F.normalize(checkpoint_of(tmp_path / "whole")["state_dict"]["centres"])
    chosen = (load_predictor("identity", tmp_path / "whole")(faces) @ centres.T).argmax(1)
    assert (chosen == torch.arange(4 * 10) // 4).float().mean() > 0.5  # A fifth are held out, and chance is a tenth.
    assert '"eer"' in ganformer("validate", "--ckpt_path", tmp_path / "whole", *CPU)

    (tmp_path / "resumed/checkpoints").mkdir(parents=True)
    shutil.copy(tmp_path / "whole/checkpoints/000001.504kimg.ckpt", tmp_path / "resumed/checkpoints/last.ckpt")
    ganformer(*fit, "--run_dir", tmp_path / "resumed")
    whole, resumed = (checkpoint_of(tmp_path / run)["state_dict"] for run in ("whole", "resumed"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)

    ganformer("export", "--ckpt_path", tmp_path / "whole", "--out", tmp_path / "shared.ckpt")
    assert whole.keys() - torch.load(tmp_path / "shared.ckpt", weights_only=True)["state_dict"].keys() == {"centres"}
