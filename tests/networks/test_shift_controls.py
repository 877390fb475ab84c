import torch
from hypothesis import given
from hypothesis import strategies as st

from ganformer.networks.shift_controls import ShiftControls


@given(st.integers(0, 10_000))
def test_a_move_changes_its_own_value_alone_and_one_that_only_follows_is_left_out(seed):
    random = torch.Generator().manual_seed(seed)
    w = torch.randn(3000, 2, 6, generator=random) * torch.rand(2, 6, generator=random).add(0.5)
    yaw, smile, extra = torch.linalg.qr(torch.randn(12, 3, generator=random))[0].T
    readers = torch.stack([10 * yaw, 3 * yaw + 0.1 * extra, smile + 0.5 * yaw], dim=1)
    values = w.flatten(1) @ readers
    controls = ShiftControls({"pose": ["yaw", "roll"], "expression": ["smile"]}, (2, 6), global_only=False)
    controls.set_scales(w, values)
    controls.fit_moves(w, values, values[:, :0])
    assert controls.unresponsive == ["roll"]
    effects = controls.moves.flatten(1) @ readers / values.std(0)
    torch.testing.assert_close(effects[[0, 2]][:, [0, 2]], torch.eye(2), atol=0.01, rtol=0)
