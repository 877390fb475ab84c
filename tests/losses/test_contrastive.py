import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import energy_distance

from ganformer import load_predictor
from ganformer.imaging.parse_labels import Label
from ganformer.losses.contrastive import contrastive_loss, coverage_loss
from ganformer.predictors.parsing import HairColour

SOURCES = torch.tensor([0, 0, 2, 3, 2, 5])
DISTANCES = {
    "l1": lambda a, b: sum(abs(x - y) for x, y in zip(a, b, strict=True)),
    "l2": math.dist,
    "cosine": lambda a, b: 2 - 2 * sum(x * y for x, y in zip(a, b, strict=True)),
}


@given(st.integers(0, 1000), st.sampled_from(list(DISTANCES)), st.sampled_from([None, 0, 3]))
def test_the_loss_is_the_formula_without_the_pairs_of_a_bald_face(seed, metric, bald):
    readings = torch.nn.functional.normalize(torch.randn(6, 3, generator=torch.Generator().manual_seed(seed)))
    same, other = [], []
    for a, b in itertools.combinations([face for face in range(6) if face != bald], 2):
        distance = DISTANCES[metric](readings[a].tolist(), readings[b].tolist())
        (same if SOURCES[a] == SOURCES[b] else other).append(distance)
    expected = sum(max(d - 0.5, 0) for d in same) / len(same) + sum(max(1.8 - d, 0) for d in other) / len(other)
    if bald is not None:
        readings[bald] = torch.nan
    loss = contrastive_loss(readings.requires_grad_(), SOURCES, metric, 0.5, 1.8)
    assert loss.item() == pytest.approx(expected, rel=1e-4)
    assert torch.autograd.grad(loss, readings)[0].isfinite().all()


def test_coverage_is_the_energy_distance():
    torch.manual_seed(0)
    readings, real = 2 * torch.randn(400, 1) + 1, torch.randn(300, 1)
    loss = coverage_loss(readings, torch.arange(400), real) - torch.cdist(real, real).mean()
    assert loss.item() == pytest.approx(energy_distance(readings[:, 0], real[:, 0]) ** 2, abs=0.01)


def test_a_bald_face_gives_no_hair_colour_and_no_gradient():
    parser, masks = load_predictor("parser", "toy"), torch.zeros(2, 12, 20, 20)
    masks[0, Label.HAIR, :5], masks[1, Label.HAIR, 0, :3] = 1, 1
    parser.forward = lambda _: masks
    images = torch.rand(2, 3, 20, 20, requires_grad=True)
    colours = HairColour(parser)(images)
    torch.testing.assert_close(colours[0], (images[0, :, :5].mean((1, 2)) + 1) / 2)
    assert colours[1].isnan().all()
    assert torch.autograd.grad(colours.nan_to_num().sum(), images)[0][1].eq(0).all()


@pytest.mark.hub
def test_style_is_the_gram_matrices_of_torchvisions_vgg():
    import timm

    vgg, images = timm.create_model("vgg16.tv_in1k", pretrained=True).features, torch.rand(1, 3, 32, 32)
    x = (images - torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)) / torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
    maps = [vgg[:end](x)[0].flatten(1).detach() for end in (4, 9, 16, 23)]
    expected = torch.cat([(level @ level.T / level.numel()).flatten() for level in maps])
    torch.testing.assert_close(load_predictor("style")(images * 2 - 1)[0], expected, rtol=1e-2, atol=1e-4)
