import numpy as np
import pytest
import torch
from PIL import Image

import ganformer
from ganformer.errors import UserError
from ganformer.imaging.alignment import TEMPLATES
from ganformer.imaging.pixels import from_arrays
from ganformer.imaging.toy_attributes import Identity, ToyFace
from ganformer.imaging.toy_faces import render
from ganformer.sampling.devices import fast_precision
from tests import support

pytestmark = pytest.mark.hub
FRACTAL = (-2, -1, 1, 1)


def test_photos_in_any_form_give_the_commands_latents(smoke_run, tmp_path):
    folder, generator = support.write_toy_faces(tmp_path / "photos", 2), ganformer.load_generator(smoke_run)
    flags = ["--steps", 3, "--model.method.latent_noise=0", "--trainer.accelerator=cpu"]
    flags += ["--trainer.precision", fast_precision(generator.device)]
    support.ganformer("project", folder, "--ckpt_path", smoke_run, "--out", tmp_path / "out", *flags)
    stored = {record["file"]: record["w"] for record in ganformer.load_projections(tmp_path / "out", generator)}
    paths = sorted(folder.iterdir())
    arrays = np.stack([np.asarray(Image.open(path)) for path in paths])
    sideways = [Image.fromarray(array).rotate(90) for array in arrays]
    for image in sideways:
        image.getexif()[274] = 6  # EXIF: turn it back.
        image.info["exif"] = image.getexif().tobytes()
    for photos in (folder, paths, arrays, from_arrays(arrays), dict(zip("ab", sideways, strict=True))):
        projected = ganformer.project(generator, photos, steps=3, latent_noise=0)
        torch.testing.assert_close(projected.w, torch.stack([stored[path.name] for path in paths]))
    assert (projected.names, projected.images[0].size) == (["a", "b"], (16, 16))


@pytest.mark.parametrize(
    ("photos", "options", "named"),
    [
        ([np.zeros((8, 8, 3))], {}, "must be uint8"),
        (torch.full((1, 3, 8, 8), 255.0), {}, r"about \[-1, 1\]"),
        ([], {}, "no photos"),
        (torch.zeros(2, 3, 8, 8), {"labels": [{}]}, "2 photos, but labels for 1"),
        (torch.zeros(2, 3, 8, 8), {"step": 2}, "did you mean steps"),
        (torch.zeros(2, 3, 8, 8), {"identity": "none", "identity_weight": 1}, "give `identity=`"),
    ],
)
def test_mistakes_are_named(photos, options, named, smoke_run):
    with pytest.raises(UserError, match=named):
        ganformer.project(ganformer.load_generator(smoke_run), photos, **options)


def test_align_brings_a_face_to_the_template_and_names_a_photo_with_none(published_weights):
    scene = Image.new("RGB", (500, 400), (184, 204, 219))
    empty = scene.copy()
    scene.paste(Image.fromarray(render(ToyFace(Identity.numbered(1), roll=15), 256).image), (200, 90))
    (aligned,) = ganformer.align(scene, "fairface", 128)
    landmarks = ganformer.load_predictor("landmarks")(from_arrays(np.asarray(aligned)[None])).view(5, 2)
    assert (landmarks - TEMPLATES["fairface"]).abs().max() < 0.06
    with pytest.raises(UserError, match="photo wall: no face"):
        ganformer.align({"wall": empty})


def test_a_face_on_its_side_or_head_is_stood_up(london_photos):
    for person in list(london_photos.values())[:3]:
        photo = person("smiling_front")
        upright, *others = ganformer.align([photo.rotate(angle) for angle in (0, 90, 180, 270)], "ffhq", 64)
        assert all(np.array_equal(other, upright) for other in others)


@pytest.mark.parametrize("precision", ["32-true", pytest.param("bf16-mixed", marks=pytest.mark.slow)], indirect=True)
def test_a_projection_that_does_not_resemble_its_photo_is_named(precision, capsys, quick_calibration):
    toy = ganformer.load_generator("toy")
    photos = {"face": render(ToyFace.numbered(3), 64).image, "fractal": Image.effect_mandelbrot((64, 64), FRACTAL, 20)}
    assert ganformer.project(toy, photos, steps=20, identity="none").unlike == ["fractal"]
    assert "1 of the 2 projections do not resemble" in capsys.readouterr().err
