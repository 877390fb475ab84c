import pytest
import torch

from ganformer.losses.adversarial import gradient_penalty
from ganformer.networks.config import DiscriminatorConfig
from ganformer.networks.discriminator import Discriminator
from tests.networks import textbook
from tests.support import randomise, relative_error


def build(**settings):
    torch.manual_seed(0)
    return randomise(Discriminator(DiscriminatorConfig(16, channel_base=64, channel_max=6, **settings))).double()


@pytest.mark.parametrize("settings", [{}, {"architecture": "skip"}, {"architecture": "plain"}, {"clamp": 1.0}], ids=str)
def test_logits_and_r1_gradients_equal_the_textbook(settings):
    network = build(**settings)
    images = torch.randn(8, 3, 16, 16, dtype=torch.float64, requires_grad=True)

    def results(logits):
        penalty = gradient_penalty(logits, images)
        first = torch.autograd.grad(logits.square().sum(), network.parameters(), retain_graph=True)
        second = torch.autograd.grad(penalty.sum(), network.parameters(), materialize_grads=True)
        return logits, penalty, *(torch.cat([part.flatten() for part in parts]) for parts in (first, second))

    for actual, expected in zip(
        results(network(images)), results(textbook.discriminator(network, images)), strict=True
    ):
        assert relative_error(actual, expected) < 1e-10


@pytest.mark.parametrize("count", [1, 2, 3, 5, 6, 8])
def test_sets_in_one_call_are_judged_as_if_alone(count):
    network = build()
    real, fake = torch.randn(2, count, 3, 16, 16, dtype=torch.float64)
    assert torch.allclose(network(torch.cat([real, fake]), sets=2), torch.cat([network(real), network(fake)]))
