import pytest
import torch

from ganformer.callbacks.run_folder import read_metrics
from tests import support
from tests.support import CPU, checkpoint_of, ganformer

FIT = ["fit", "-c", "smoke", *CPU, "--kimg=0.032", "--log.every_kimg=0.016"]
FIT += ["--quality.every_kimg=null", "--attention.every_kimg=null", "--samples.every_kimg=null"]


def broken(result):
    raise RuntimeError("no compiler\nwas found")


def wrong(result):
    return -result if isinstance(result, torch.Tensor) else result


@pytest.mark.parametrize(
    ("fault", "said"), [(broken, "failed: no compiler was found"), (wrong, "gave other gradients")]
)
def test_a_bad_compiler_costs_one_line_and_changes_nothing(fault, said, tmp_path, monkeypatch):
    def compile_(call, **_):
        def compiled(*arguments, **options):
            result = call(*arguments, **options)
            return result if torch._dynamo.eval_frame._stance.stance == "force_eager" else fault(result)

        return compiled

    ganformer(*FIT, "--run_dir", tmp_path / "eager")
    monkeypatch.setattr(torch, "compile", compile_)
    output = ganformer(*FIT, "--model.compile=true", "--run_dir", tmp_path / "compiled")
    assert output.count(f"Training without torch.compile, which {said}") == 1
    torch.testing.assert_close(
        *(checkpoint_of(tmp_path / run)["state_dict"] for run in ("compiled", "eager")), rtol=0, atol=0
    )


@pytest.mark.slow
@pytest.mark.parametrize("devices", [1, 2])
def test_inductor_gives_the_losses_and_gradients_of_eager_code(devices, tmp_path):
    losses = []
    for compiles in ("true", "false"):
        flags = [f"--trainer.devices={devices}", f"--model.compile={compiles}", "--run_dir", tmp_path / compiles]
        assert "without torch.compile" not in support.finish(support.start(*FIT, *flags), timeout=900)
        losses.append([value for _, name, value in read_metrics(tmp_path / compiles) if name.startswith("loss")])
    assert losses[0] == pytest.approx(losses[1], rel=0.01)
    compiled, eager = (checkpoint_of(tmp_path / run)["optimizer_states"][0]["state"] for run in ("true", "false"))
    moments = (torch.cat([own["exp_avg"].flatten() for own in state.values()]) for state in (compiled, eager))
    assert support.relative_error(*moments) < 0.02
