import json
import os
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import torch

from ganformer import Predictor, WeightsRecord, load_predictor
from ganformer.errors import UserError
from ganformer.imaging.parse_labels import Label
from ganformer.imaging.pixels import from_arrays
from ganformer.imaging.toy_attributes import Identity, ToyFace
from ganformer.imaging.toy_faces import render
from ganformer.metrics.masks import MaskAgreement
from ganformer.predictors.base import parse
from ganformer.predictors.detector import YuNet, shared_detection
from ganformer.predictors.identity import EdgeFace
from ganformer.predictors.parsing import HairColour, Shading

FACES = [ToyFace.numbered(index, seed=99) for index in range(48)]


def drawn(faces, size=64):
    return from_arrays(np.stack([render(face, size).image for face in faces]))


@pytest.mark.parametrize(
    ("role", "truth", "tolerance"),
    [
        ("smile", lambda face: [face.smile], 0.06),
        ("expression", lambda face: [face.smile], 0.06),
        ("pose", lambda face: [face.yaw, face.pitch, face.roll], 1),
        ("age", lambda face: [face.age], 5),
        ("hair_colour", lambda face: face.hair_colour, 0.02),
        ("illumination", lambda face: [face.light, face.brightness], 0.06),
        ("landmarks", lambda face: ((render(face, 64).landmarks.ravel() + 0.5) / 64).tolist(), 0.01),
    ],
)
def test_toy_predictors_recover_the_truth(role, truth, tolerance):
    assert (
        load_predictor(role, "toy")(drawn(FACES)) - torch.tensor([truth(face) for face in FACES])
    ).abs().mean() < tolerance


def test_the_toy_parser_and_what_is_read_from_its_masks():
    parser, images, agreement = load_predictor("parser", "toy"), drawn(FACES), MaskAgreement()
    masks = torch.tensor(np.stack([render(face, 64).mask for face in FACES])).long()
    agreement.update(parse(parser, images), masks)
    assert agreement.scores()["miou"] > 0.85
    hair = torch.stack(
        [(image[:, mask == Label.HAIR].mean(1) + 1) / 2 for image, mask in zip(images, masks, strict=True)]
    )
    assert (HairColour(parser)(images) - hair).abs().mean() < 0.01
    left, right = Shading(parser)(drawn([replace(FACES[0], light=side) for side in (-1, 1)]))[:, 0]
    assert left < 0 < right


def test_the_toy_recogniser_finds_each_face_its_own_person_and_passes_gradients():
    images = drawn(FACES).requires_grad_()
    embeddings = load_predictor("identity", "toy")(images)
    nearest = (embeddings @ embeddings.T).fill_diagonal_(-1).argmax(1)
    assert torch.equal(nearest // 4, torch.arange(48) // 4)
    assert torch.autograd.grad(embeddings[0] @ embeddings[1], images)[0][:2].abs().sum() > 0


class Brightness(Predictor):
    record = WeightsRecord("brightness", "this test", "none", "none", "MIT")
    outputs = ("age",)

    def __init__(self, factor="1"):
        super().__init__()
        self.factor = float(factor)

    def forward(self, images):
        return images.mean((1, 2, 3))[:, None] * self.factor


def test_a_users_class_plugs_in():
    assert load_predictor("age", f"{__name__}.Brightness:3")(torch.ones(1, 3, 4, 4)).tolist() == [[3]]
    for role, name, cause in [
        ("age", "json.JSONDecoder", "not a subclass"),
        ("parser", "segfomer", "not a file"),
        ("age", None, "fit -c predictor"),
    ]:
        with pytest.raises(UserError, match=cause):
            load_predictor(role, name)


def test_segformer_loads_from_a_folder_and_merges_left_and_right(tmp_path):
    """A stand-in with the published model's class and labels, which finds each eye less likely than the nose."""
    from transformers import SegformerConfig, SegformerForSemanticSegmentation

    config = SegformerConfig(
        num_labels=19, hidden_sizes=[8] * 4, depths=[1] * 4, num_attention_heads=[1] * 4, decoder_hidden_size=8
    )
    network = SegformerForSemanticSegmentation(config).requires_grad_(False)
    network.decode_head.classifier.weight.zero_()
    network.decode_head.classifier.bias[[2, 4, 5]] = torch.tensor([5.3, 5, 5])
    network.save_pretrained(tmp_path)
    assert parse(load_predictor("parser", f"segformer:{tmp_path}"), torch.zeros(1, 3, 32, 32)).unique().tolist() == [
        Label.EYES
    ]


def test_yunet_and_3ddfa_agree_with_the_toy_truth(published_weights):
    faces = [ToyFace(Identity.numbered(1), **pose) for pose in ({"yaw": 30}, {"yaw": -30}, {"pitch": 15}, {"roll": 10})]
    truth = torch.tensor(np.stack([render(face, 128).landmarks.ravel() + 0.5 for face in faces])) / 128
    assert (load_predictor("landmarks")(drawn(faces, 128)) - truth).abs().mean() < 0.03
    pose = load_predictor("pose")(drawn(faces, 128))
    assert [pose[0, 0], pose[1, 0], pose[2, 1], pose[3, 2]] == pytest.approx([30, -30, 15, 10], abs=9)


def test_arcface_loads_from_a_folder_and_aligns(published_weights, tmp_path):
    """With random weights in the hub's layout: a face moved within the picture must keep its embedding."""
    import timm
    from safetensors.torch import save_file

    torch.manual_seed(0)
    arguments = {"img_size": 112, "patch_size": 8, "depth": 1, "global_pool": "avg"}
    save_file(
        timm.create_model("vit_tiny_patch16_224", num_classes=512, **arguments).state_dict(),
        tmp_path / "model.safetensors",
    )
    config = {"architecture": "vit_tiny_patch16_224", "num_classes": 512, "model_args": arguments, "pretrained_cfg": {}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    face, other = drawn([ToyFace(Identity.numbered(number)) for number in (1, 2)], 128).split(1)
    moved = torch.nn.functional.pad(face, (60, 4, 4, 60), mode="replicate")
    first, second, third = map(load_predictor("identity", f"arcface:{tmp_path}"), (face, moved, other))
    assert (first - second).norm() < (first - third).norm() / 2


@pytest.mark.parametrize(("name", "least"), [("edgeface", 12), ("steering", 10), ("faces", 9)])
def test_a_recogniser_of_real_faces_knows_people_when_they_smile(name, least, london):
    recogniser = load_predictor("identity", name)
    neutral, smiling = map(recogniser, london)
    assert ((neutral @ smiling.T).argmax(1) == torch.arange(12)).sum() >= least
    recogniser.fix_framing([london[0]])
    assert (recogniser(london[1]) * smiling).sum(1).min() > 0.9


def test_predictors_share_one_search_for_faces_and_say_what_they_would_alone(london, monkeypatch):
    predictors = [load_predictor("identity", "edgeface"), load_predictor("pose"), load_predictor("landmarks")]
    batches = list(london[:, :3])
    alone = [predictor(faces) for faces in batches for predictor in predictors]
    searches, candidates = [], YuNet.candidates
    monkeypatch.setattr(YuNet, "candidates", lambda own, images: searches.append(own) or candidates(own, images))
    with shared_detection():
        together = [predictor(faces) for faces in batches for predictor in predictors]
    torch.testing.assert_close(together, alone, rtol=0, atol=0)
    assert len(searches) == len(batches)
    predictors[0](batches[0])
    assert len(searches) == len(batches) + 1


def test_the_default_recogniser_is_downloaded_once_and_a_bad_reply_is_not_kept(london, tmp_path, monkeypatch):
    weights = Path(os.environ["GANFORMER_WEIGHTS"])
    expected = load_predictor("identity", "edgeface")(london[0, :1])
    published = (weights / "edgeface" / EdgeFace.record.filename).read_bytes()
    (weights / "edgeface").unlink()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    served = tmp_path / EdgeFace.record.filename
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(
            EdgeFace, "record", replace(EdgeFace.record, source=f"http://127.0.0.1:{server.server_port}")
        )
        served.write_text("<html>Please sign in</html>")
        with pytest.raises(UserError):
            load_predictor("identity")
        served.write_bytes(published)
        load_predictor("identity")
        server.shutdown()
    torch.testing.assert_close(load_predictor("identity")(london[0, :1]), expected)
