import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ganformer.errors import UserError
from ganformer.latents.constraints import PartConstraint
from ganformer.latents.layout import Layout, pair_sources
from ganformer.latents.settings import parse_settings
from ganformer.networks.config import GeneratorConfig
from ganformer.networks.generator import Generator

SIZES, COMPONENTS = {"pose": 3, "identity": 4, "other": 1}, {"pose": 1, "identity": 2}
LAYOUT = Layout(SIZES, COMPONENTS)


def shared_parts(sources, count):
    return [
        [name for name, own in sources.items() if own[a] == own[b]] for a, b in itertools.combinations(range(count), 2)
    ]


@given(st.integers(3, 24), st.data())
def test_dense_pairing_pairs_every_face_and_no_two_twice(count, data):
    names = list(map(str, range(data.draw(st.integers(1, count - 1)))))
    shared = shared_parts(pair_sources(count, names, "dense"), count)
    assert max(map(len, shared)) == 1
    assert [shared.count([name]) for name in names] == [count // 2] * len(names)


def test_the_papers_batch_has_two_identity_pairs_and_one_of_each_other_part():
    names = ["age", "expression", "hair_colour", "identity", "illumination", "other", "pose"]
    shared = shared_parts(pair_sources(16, names, "paper"), 16)
    assert sorted(name for parts in shared for name in parts) == sorted([*names, "identity"])


@pytest.mark.parametrize(("count", "pairing"), [(2, "dense"), (4, "dense"), (7, "paper")])
def test_too_small_a_batch_is_refused(count, pairing):
    with pytest.raises(UserError, match="batch"):
        pair_sources(count, list("abcd"), pairing)


@pytest.mark.parametrize("components", [COMPONENTS, {}])
def test_a_part_of_z_reaches_only_its_own_part_of_w_and_every_weight_learns(components):
    torch.manual_seed(0)
    shape = {"components": sum(components.values()), "latent_dim": 8, "resolution": 16, "channel_max": 8}
    generator = Generator(GeneratorConfig(**shape, parts=SIZES, part_components=components)).eval()
    z, layout = torch.randn(1, *generator.latent_shape), generator.config.layout
    reach = torch.autograd.functional.jacobian(generator.map, z)[0, :, :, 0].abs()
    assert torch.stack([layout.mask([name]) for name in SIZES]).sum(0).eq(1).all()
    for name in SIZES:
        own = layout.mask([name])
        assert reach[own][:, ~own].max() == 0 < reach[own][:, own].max()
    generator(torch.randn(4, *generator.latent_shape)).square().sum().backward()
    assert all(weight.grad.abs().max() > 0 for weight in generator.mapping.parameters())


def test_put_undoes_take_in_w_and_in_every_style():
    w, w_plus = torch.randn(2, 4, 8), torch.randn(2, 5, 4, 8)
    changed = LAYOUT.put(w_plus, "pose", LAYOUT.take(w, "pose"))
    assert torch.equal(changed, LAYOUT.swap(w_plus, w, ["pose"]))
    assert torch.equal(changed[:, 3, 2], w[:, 2])  # Alphabetical: identity owns components 0 and 1.
    assert torch.equal(changed[:, 3, 3, 5:], w[:, 3, 5:])
    assert torch.equal(LAYOUT.take(changed, "identity"), LAYOUT.take(w_plus, "identity"))


def test_the_pca_constraint_is_scikit_learns_reconstruction():
    from sklearn.decomposition import PCA

    torch.manual_seed(0)
    mapped, w_plus = torch.randn(500, 4, 8) * torch.rand(4, 8) + 1, torch.randn(2, 5, 4, 8)
    result, pca = PartConstraint(mapped, LAYOUT, pca=True)(w_plus), PCA(0.5).fit(LAYOUT.take(mapped, "pose"))
    expected = pca.inverse_transform(pca.transform(LAYOUT.take(w_plus.mean(1), "pose")))
    assert LAYOUT.take(result, "pose")[:, 4].numpy() == pytest.approx(expected, abs=1e-4)
    assert torch.equal(LAYOUT.take(result, "identity"), LAYOUT.take(w_plus, "identity"))


def test_settings_make_a_grid_however_they_are_typed():
    typed = parse_settings(["Yaw = \N{MINUS SIGN}20°:20 deg:3", "age=30 years; 60:40", "Hair-Color=#FF0033"])
    assert typed == parse_settings(["yaw=-20,0,20", "age=30,40:60", "hair_colour=#FF0033"])
    assert [(one.ranges["yaw"][0], one.ranges["age"]) for one in typed[:3]] == [
        (-20, (30, 30)),
        (-20, (40, 60)),
        (0, (30, 30)),
    ]
    assert typed[0].ranges["hair_blue"] == (0.2, 0.2)
    assert parse_settings(["pose + age=@7"])[0].examples == {"pose": "7", "age": "7"}


@given(st.lists(st.text("yawhir=:,@#+-.0123e9 nf", max_size=14), min_size=1, max_size=3))
def test_any_text_is_a_setting_or_an_error_for_the_user(texts):
    try:
        settings = parse_settings(["yaw=" + texts[0], *texts[1:]])
    except UserError as error:
        assert "\n" not in str(error)
    else:
        assert all(low <= high for one in settings for low, high in one.ranges.values())
