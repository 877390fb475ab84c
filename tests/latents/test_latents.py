import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ganformer.errors import UserError
from ganformer.latents.mixing import mix_components, mix_styles, random_cuts, slerp
from ganformer.latents.seeds import parse_numbers


@given(
    runs=st.lists(st.tuples(st.integers(0, 500), st.integers(0, 5)), min_size=1, max_size=5),
    separator=st.sampled_from([",", ", ", ";", " "]),
    dash=st.sampled_from(["-", " - ", "\N{EN DASH}"]),
)
def test_seed_lists_however_they_are_typed(runs, separator, dash):
    text = separator.join(f"{first}{dash}{first + more}" if more else str(first) for first, more in runs)
    expected = [seed for first, more in runs for seed in range(first, first + more + 1)]
    assert parse_numbers(text) == sorted(set(expected), key=expected.index)


@pytest.mark.parametrize("text", ["", "-1", "1-", "1.5", "3-1", "0-4294967295", "4294967296", "1-2-3"])
def test_bad_seed_lists(text):
    with pytest.raises(UserError, match="seeds"):
        parse_numbers(text)


@given(t=st.floats(0, 1), angle=st.floats(0.1, 3))
def test_slerp_turns_at_constant_speed(t, angle):
    start, end = torch.tensor([[[2.0, 0]]]), torch.tensor([[[2 * math.cos(angle), 2 * math.sin(angle)]]])
    expected = [2 * math.cos(t * angle), 2 * math.sin(t * angle)]
    assert slerp(start, end, torch.tensor([t])).flatten().tolist() == pytest.approx(expected, abs=1e-4)


def test_each_sample_is_mixed_at_its_own_cut():
    zeros, ones, cuts = torch.zeros(2, 3, 1), torch.ones(2, 3, 1), torch.tensor([1, 3])
    assert mix_styles(zeros, ones, cuts, 4)[:, :, 0, 0].tolist() == [[0, 1, 1, 1], [0, 0, 0, 1]]
    assert mix_components(zeros, ones, cuts)[:, :, 0].tolist() == [[0, 1, 1], [0, 0, 0]]
    torch.manual_seed(0)
    shares = random_cuts(10_000, 4, 0.9, torch.device("cpu")).bincount() / 10_000
    assert shares.tolist() == pytest.approx([0, 0.3, 0.3, 0.3, 0.1], abs=0.02)
