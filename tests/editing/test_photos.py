import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import ganformer
from ganformer.editing.pasting import Place
from ganformer.imaging.pixels import from_arrays
from ganformer.projection.tuning import tuned
from tests import support
from tests.support import pixels


@given(st.floats(-3, 3), st.floats(20, 70))
def test_a_face_is_pasted_where_it_was_cut(angle, side):
    across = side * np.array([np.cos(angle), np.sin(angle)])
    down = across[::-1] * [-1, 1]
    transform = torch.tensor(np.stack([across, down, [60, 50] - (across + down) / 2], axis=1)).float()
    face = np.zeros((32, 32, 3), np.uint8)
    face[..., 0], face[..., 1] = np.meshgrid(*[np.arange(4, 256, 8)] * 2)
    result = np.asarray(Place(Image.new("RGB", (120, 100), "blue"), transform).pasted(face)).astype(int)
    x, y = (transform @ torch.tensor([0.35, 0.65, 1])).int().tolist()
    assert abs(result[y, x] - [0.35 * 256, 0.65 * 256, 0]).max() < 256 / side
    assert (result[0] == [0, 0, 255]).all()


@pytest.mark.hub
def test_tuning_brings_a_photo_nearer_is_stored_and_leaves_the_generator_alone(smoke_run, tmp_path, quick_calibration):
    photos, generator = support.write_toy_faces(tmp_path / "photos", 1), ganformer.load_generator(smoke_run)
    before = generator.fingerprint()
    plain = ganformer.project(generator, photos, steps=3)
    (record,) = ganformer.project(generator, photos, steps=3, tuning=8, out=tmp_path / "tuned")
    assert (record["w"] == plain.w[0]).all()
    assert record["lpips"] < plain.summary["lpips"]
    assert generator.fingerprint() == before
    assert tuned(generator, record["tuning"]).synthesis.constant is generator.synthesis.constant
    support.ganformer(
        "edit", "--ckpt_path", smoke_run, "--projections", tmp_path / "tuned", "--out", tmp_path / "edits"
    )
    drawn = pixels(next(tmp_path.glob("edits/*/00-original.png")))
    assert abs(drawn - record["result"].permute(1, 2, 0).numpy()).max() <= 1 < abs(drawn - plain.images[0]).max()


@pytest.mark.hub
@pytest.mark.slow
def test_a_real_photo_smiles_in_place_and_is_still_its_person(london_photos, tmp_path, quick_calibration):
    photo, *strangers = (person("neutral_front") for person in list(london_photos.values())[:8])
    photo.save(tmp_path / "me.png")
    flags = ["--photos", tmp_path / "me.png", "--set", "smile=0.9", "--paste"]
    support.ganformer("edit", "--ckpt_path", "faces", *flags, "--out", tmp_path / "out")
    pasted = Image.open(next(tmp_path.glob("out/pasted/*/01-*.png")))
    assert (np.asarray(pasted)[:20] == np.asarray(photo)[:20]).all()
    faces = from_arrays(np.stack(ganformer.align([pasted, photo, *strangers], "fairface", 64)))
    after, before = ganformer.load_predictor("smile", "faces")(faces[:2])[:, 0]
    assert before < 0.5 < after
    edited, *people = ganformer.load_predictor("identity", "faces")(faces)
    assert (torch.stack(people) @ edited).argmax() == 0
