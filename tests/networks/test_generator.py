import itertools

import pytest
import torch

from ganformer.errors import UserError
from ganformer.networks.config import AttentionConfig, GeneratorConfig, MappingConfig
from ganformer.networks.generator import Generator
from tests.networks import textbook
from tests.support import randomise, relative_error

KINDS, INTEGRATIONS, NORMS = ("simplex", "centroid", "duplex"), ("mul", "add", "both"), ("layer", "instance", "none")
VARIANTS = {
    f"{kind}-{integration}-{norm}": {"attention": AttentionConfig(kind, 1 + index % 2, integration, norm)}
    for index, (kind, integration, norm) in enumerate(itertools.product(KINDS, INTEGRATIONS, NORMS))
} | {
    "k-means": {"attention": AttentionConfig(heads=4, iterations=3)},
    "no positions": {
        "attention": AttentionConfig("duplex", component_positions=False),
        "mapping": MappingConfig(2, component_positions=False),
    },
    "no mapping attention": {"mapping": MappingConfig(3, residual=False, self_attention=False)},
    "low resolutions": {"attention": AttentionConfig(max_resolution=8), "architecture": "skip", "clamp": 1.5},
    "odd latents": {"components": 2, "latent_dim": 5, "architecture": "plain", "noise": False},
    "unmodulated": {"modulate": False},
    "stylegan2": {
        "components": 0,
        "architecture": "skip",
        "output_conv": False,
        "mapping": MappingConfig(2, residual=False),
    },
}


def build(**settings):
    torch.manual_seed(0)
    small = {"resolution": 16, "channel_base": 128, "channel_max": 12, "components": 3, "latent_dim": 8}
    return randomise(Generator(GeneratorConfig(**small | {"mapping": MappingConfig(2, heads=1)} | settings))).eval()


def latents(generator, count=2):
    return torch.randn(count, *generator.latent_shape, dtype=generator.w_mean.dtype)


@pytest.mark.parametrize("variant", VARIANTS)
def test_outputs_and_two_derivatives_equal_the_textbook(variant):
    generator = build(**VARIANTS[variant]).double()
    z = latents(generator)
    offsets = 0.3 * torch.randn(2, generator.style_count, *generator.latent_shape, dtype=torch.float64)
    direction = torch.randn(2, 3, 16, 16, dtype=torch.float64)
    names, weights = zip(*[item for item in generator.named_parameters() if item[1].requires_grad], strict=True)

    def results(mapping, synthesis):
        w_plus = mapping(z)[:, None] + offsets
        image = synthesis(w_plus)
        score = (image * direction).sum()
        first = torch.autograd.grad(score, weights, retain_graph=True)
        (slope,) = torch.autograd.grad(score, w_plus, create_graph=True)
        second = torch.autograd.grad(slope.square().sum(), weights, materialize_grads=True)
        return image, first, torch.cat([part.flatten() for part in second])

    image, first, second = results(generator.map, generator.synthesize)
    expected = results(lambda z: textbook.mapping(generator, z), lambda w: textbook.synthesis(generator, w)[0])
    # The position code is made in float32, which sets the tolerance.
    assert relative_error(image, expected[0]) < 1e-6
    assert relative_error(second, expected[2]) < 1e-5
    for name, gradient, wanted in zip(names, first, expected[1], strict=True):
        assert wanted.norm() > 1e-11, f"{name} gets no gradient"
        assert relative_error(gradient, wanted) < 1e-4, name


@pytest.mark.parametrize("kind", KINDS)
def test_attention_maps_come_at_their_own_resolution(kind):
    generator = build(attention=AttentionConfig(kind, heads=2)).double()
    w = generator.map(latents(generator))
    image, trace = generator.trace(w)
    expected = textbook.synthesis(generator, w[:, None].expand(-1, generator.style_count, -1, -1))[1]
    assert torch.equal(image, generator.synthesize(w))
    assert [list(layer.shape) for layer in trace.attention] == [[2, 2, 3, size, size] for size in (4, 8, 8, 16, 16)]
    for layer, wanted in zip(trace.attention, expected, strict=True):
        assert relative_error(layer.flatten(3).mT, wanted) < 1e-6


def test_dropout_keeps_the_mean_and_drops_entries_and_whole_components():
    layer = build(attention=AttentionConfig(dropout=0.4)).train().synthesis.blocks[0].layers[0].attention
    kept = layer._dropout(torch.ones(500, 8, 256))
    assert kept.mean() == pytest.approx(1, abs=0.03)
    whole = (kept == 0).all(2)
    assert whole.float().mean() == pytest.approx(0.2, abs=0.02)
    assert (kept[~whole] == 0).float().mean() == pytest.approx(0.2, abs=0.01)


def test_truncation_pulls_towards_the_mean_of_w():
    generator = build()
    generator.estimate_w_mean()
    w = generator.map(latents(generator, 4000))
    assert relative_error(generator.w_mean, w.mean(0)) < 0.05
    z = latents(generator)
    assert torch.allclose(generator.map(z, 0.25), 0.25 * generator.map(z) + 0.75 * generator.w_mean, atol=1e-6)


def test_noise_is_constant_unless_asked_for():
    generator = build()
    z = latents(generator)
    stored = [layer.constant_noise for block in generator.synthesis.blocks for layer in block.layers]
    assert torch.equal(generator(z), generator(z, noise=stored))
    assert not torch.equal(generator(z, noise="random"), generator(z, noise="random"))


def test_bfloat16_stays_close_and_returns_float32():
    generator = build()
    z = latents(generator)
    image = generator(z, dtype=torch.bfloat16)
    assert image.dtype == torch.float32
    assert 1e-4 < relative_error(image, generator(z)) < 0.1


def test_largest_resolution():
    generator = build(resolution=1024, channel_base=2048, channel_max=4)
    with torch.no_grad():
        image, trace = generator.trace(generator.map(latents(generator, 1)))
    assert image.shape == (1, 3, 1024, 1024)
    assert len(trace.attention) == 11


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"resolution": 48}, "resolution"),
        ({"attention": AttentionConfig(heads=5)}, "heads"),
        ({"components": -1}, "components"),
    ],
)
def test_impossible_settings_are_named(settings, named):
    with pytest.raises(UserError, match=named):
        build(**settings)


def test_a_latent_of_the_wrong_shape_is_refused():
    with pytest.raises(UserError, match="4, 8"):
        build()(torch.randn(2, 3, 8))
