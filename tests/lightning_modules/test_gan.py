import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from ganformer.callbacks.run_folder import read_metrics
from ganformer.lightning_modules.recipe import Recipe
from ganformer.losses import adversarial
from ganformer.networks.discriminator import Discriminator
from tests.support import CPU, checkpoint_of, ganformer


def test_lazy_regularisation_rescales_adam_only_where_it_is_on():
    assert Recipe().adam_settings("generator") == {"lr": 0.002, "betas": (0.0, 0.99)}
    assert Recipe().adam_settings("discriminator") == {"lr": 0.002 * (16 / 17), "betas": (0.0, 0.99 ** (16 / 17))}


def test_a_cooldown_lowers_the_rate_of_the_last_steps(tmp_path):
    ganformer("fit", "-c", "smoke", *CPU, "--kimg=0.16", "--model.recipe.cooldown=0.5", "--run_dir", tmp_path)
    last = checkpoint_of(tmp_path)["optimizer_states"][1]["param_groups"][0]["lr"]
    assert last == pytest.approx(0.002 * (4 / 5) * (0.1 / 0.5))  # R1 takes a step in five; a tenth of the run was left.
    assert Recipe(cooldown=0.5).adam_settings("generator", 0.4)["lr"] == 0.002


def test_the_relativistic_game_is_antisymmetric_and_penalises_both_sides(tmp_path):
    real, fake = torch.tensor([2.0, -1.0]), torch.tensor([0.5, 3.0])
    torch.testing.assert_close(adversarial.relativistic_loss(real, fake), -(real - fake).sigmoid().log())
    flags = ["--model.recipe.loss=relativistic", "--model.recipe.discriminator_lr=1e-9"]
    flags += ["--model.recipe.augment=none", "--model.generator.noise=false", "--kimg=0.016"]
    ganformer("fit", "-c", "smoke", *CPU, *flags, "--run_dir", tmp_path)
    logged = {name: value for _, name, value in read_metrics(tmp_path)}
    # softplus(x) - softplus(-x) = x, whatever the logits.
    lead = logged["scores/real"] - logged["scores/fake"]
    assert logged["loss/generator"] - logged["loss/discriminator"] == pytest.approx(lead, abs=1e-5)
    assert 0 < logged["loss/r2"] != logged["loss/r1"]


def test_the_average_forgets_half_in_its_half_life():
    recipe = Recipe(ema_kimg=10)
    assert (1 - recipe.ema_weight(10**6, 50)) ** 200 == pytest.approx(0.5)
    assert (1 - recipe.ema_weight(20_000, 50)) ** 20 == pytest.approx(0.5)


def test_path_length_of_a_linear_generator():
    torch.manual_seed(0)
    w_plus = torch.randn(400, 1, 1, 3 * 8 * 8, requires_grad=True)
    lengths = adversarial.path_lengths(2 * w_plus.view(400, 3, 8, 8), w_plus)
    assert lengths.square().mean().item() == pytest.approx(2**2 * 3, rel=0.02)


def test_micro_batches_add_up_to_the_whole_batch_gradient(tmp_path, monkeypatch):
    """With the fakes' term off and no coupling between images, Adam's moments depend on the real batch alone."""
    monkeypatch.setattr(adversarial, "discriminator_loss", lambda real, fake: torch.nn.functional.softplus(-real))
    flags = ["--model.discriminator.group_features=0", "--model.recipe.augment=none", "--kimg=0.016", *CPU]
    for size in (16, 5):
        ganformer("fit", "-c", "smoke", *flags, "--model.micro_batch", size, "--run_dir", tmp_path / str(size))
    whole, parts = (checkpoint_of(tmp_path / size)["optimizer_states"][1]["state"] for size in ("16", "5"))
    torch.testing.assert_close(parts, whole, rtol=1e-2, atol=1e-4)


@pytest.mark.parametrize(("target", "expected"), [(-2, 0.2 + 0.0128), (2, 0.2 - 0.0128)])
def test_augmentation_strength_moves_towards_its_target(target, expected, tmp_path):
    ganformer(
        "fit", "-c", "smoke", *CPU, "--kimg=0.128", f"--model.recipe.augment_target={target}", "--run_dir", tmp_path
    )
    assert checkpoint_of(tmp_path)["state_dict"]["augmentation.probability"].item() == pytest.approx(expected)


def test_r1_has_the_weight_of_its_formula(tmp_path, monkeypatch):
    """For D(x) = a sum(x), the loss gamma / 2 * interval * n a^2 has the slope gamma * interval * n a."""
    slopes = []

    def linear(self, images, sets=1, dtype=None, labels=None):
        return images.sum((1, 2, 3)) * self.output.weight[0, 0]

    def record(optimizer):
        weight = optimizer.param_groups[0]["params"][-2]
        if weight.shape == (1, 8) and weight.grad is not None:
            slopes.append(float(weight.grad[0, 0] / weight[0, 0].detach()))

    monkeypatch.setattr(Discriminator, "forward", linear)
    hook = register_optimizer_step_pre_hook(lambda optimizer, *_: record(optimizer))
    flags = ["--kimg=0.016", "--model.recipe.augment=none", "--model.recipe.r1_interval=4", *CPU]
    try:
        for gamma in ("3", "null"):
            ganformer("fit", "-c", "smoke", *flags, "--model.recipe.r1_gamma", gamma, "--run_dir", tmp_path / gamma)
    finally:
        hook.remove()
    pixels, usual = 3 * 16 * 16, 0.0002 * 16**2 / 16
    assert slopes[::2] == pytest.approx([3 * 4 * pixels, usual * 4 * pixels], rel=1e-4)
