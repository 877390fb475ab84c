import pytest
import torch

from ganformer.callbacks import poll


@pytest.mark.parametrize(("step_seconds", "interval"), [(2.0, 1), (1 / 16, 16), (1 / 1024, 100)])
def test_the_ranks_are_asked_about_once_a_second(step_seconds, interval, monkeypatch):
    now = 0.0
    monkeypatch.setattr(poll.time, "monotonic", lambda: now)
    asking = poll.Poll()
    heard = []
    for step in range(250):
        now += step_seconds
        raised, never = asking.any_rank([True, False], torch.device("cpu"))
        assert not never
        if raised:
            heard.append(step)
    assert heard == list(range(0, 250, interval))
