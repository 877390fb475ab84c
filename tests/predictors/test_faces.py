"""The packaged networks for real faces."""

import pytest
import torch

import ganformer
from ganformer.imaging.alignment import TEMPLATES, crop, crop_transform
from ganformer.imaging.parse_labels import LABEL_NAMES, Label
from ganformer.imaging.pixels import from_arrays
from ganformer.metrics.masks import MaskAgreement
from ganformer.predictors.base import parse
from ganformer.predictors.roles import usual_predictor, usual_recogniser


@pytest.fixture(scope="module")
def editor():
    return ganformer.Editor(ganformer.load_generator("faces"))


def test_smiles_are_read_on_photos_of_strangers(london):
    neutral, smiling = (ganformer.load_predictor("smile", "faces")(faces) for faces in london)
    assert (smiling > neutral).sum() >= 10
    assert neutral.max() < 0.1 < smiling.mean()


def test_the_parser_puts_the_parts_of_a_face_at_its_landmarks(london):
    labels = parse(ganformer.load_predictor("parser", "faces"), london[0])
    left_eye, _, nose, *_ = (ganformer.load_predictor("landmarks")(london[0]).view(-1, 5, 2) * 64).unbind(1)
    for label, points in ((Label.NOSE, nose), (Label.EYES, left_eye)):
        for mask, point in zip(labels, points, strict=True):
            assert ((mask == label).nonzero().flip(1) - point).norm(dim=1).min() < 2.5


@pytest.mark.parametrize("framing", ["ffhq", "arcface"])
def test_a_face_in_another_framing_is_read_as_in_their_own(framing, london):
    faces = london[1]
    placed = crop_transform(TEMPLATES["fairface"][None], TEMPLATES[framing]).expand(len(faces), -1, -1)
    wider = crop(faces, placed, 128)

    def both(role, name):
        usual = usual_predictor(None, framing=framing)
        other = usual_recogniser(usual) if name == "steering" else usual
        return ganformer.load_predictor(role, name)(faces), ganformer.load_predictor(role, other)(wider)

    assert torch.sub(*both("pose", "faces")).abs().mean() < 1.5
    assert torch.mul(*both("identity", "steering")).sum(1).min() > 0.8
    own, other = (probabilities.argmax(1) for probabilities in both("parser", "faces"))
    nose = (other[0] == Label.NOSE).nonzero().flip(1).float().mean(0) / 128
    assert (nose - TEMPLATES[framing][2]).norm() < 0.08
    assert (own < len(LABEL_NAMES)).all() and (other[:, 0, 0] == len(LABEL_NAMES)).all()


def test_a_set_yaw_is_what_the_published_network_reads(editor, published_weights):
    asked = torch.linspace(-20, 20, 12)
    faces = from_arrays(editor.draw(editor.set(editor.seeds(range(12)), yaw=asked)))
    assert (ganformer.load_predictor("pose", "3ddfa")(faces)[:, 0] - asked).abs().mean() < 5


@pytest.mark.parametrize(("name", "low", "high"), [("smile", 0.05, 0.95), ("age", 25, 55)])
def test_a_set_value_rises_with_no_download(name, low, high, editor):
    w = editor.seeds(range(12))
    predictor = ganformer.load_predictor(name, "faces")
    lower, higher = (predictor(from_arrays(editor.draw(editor.set(w, **{name: value})))) for value in (low, high))
    assert (higher - lower).mean() > 0.6 * (high - low)


@pytest.mark.parametrize(("model", "parser"), [("faces", "faces"), ("toy-control", "toy")])
def test_a_packaged_generator_comes_with_masks(model, parser):
    editor, agreement = ganformer.Editor(ganformer.load_generator(model)), MaskAgreement()
    images, trace = editor.generator.trace(editor.seeds(range(16)))
    agreement.update(editor.segmenter.masks(trace, 64), parse(ganformer.load_predictor("parser", parser), images))
    assert agreement.scores()["miou"] > 0.6
