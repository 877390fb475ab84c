import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import jaccard_score

from ganformer.losses.balance import component_imbalance
from ganformer.metrics.attention import AttentionStatistics, dominant_components, joint_counts
from ganformer.metrics.masks import MaskAgreement


@given(seed=st.integers(0, 1000))
def test_streamed_correlation_equals_numpy(seed):
    random = np.random.default_rng(seed)
    labels = random.choice([*range(11), 255], size=(6, 8, 8))
    dominant = np.stack([(labels + random.integers(2, size=labels.shape)) % 3, np.full_like(labels, 2)], axis=1)
    batches = (slice(0, 1), slice(1, 6))
    counts = sum(joint_counts(torch.tensor(dominant[part]), torch.tensor(labels[part]), 4) for part in batches)
    statistics = AttentionStatistics(counts)
    indicators = [dominant[:, 0].ravel() == index for index in range(3)] + [
        labels.ravel() == index for index in range(11)
    ]
    correlation = statistics.correlation.numpy()
    assert correlation[0, :3, :11] == pytest.approx(np.corrcoef(indicators)[:3, 3:])
    assert np.isnan(correlation[0, 3]).all(), "a component that never wins has no correlation"
    assert np.isnan(correlation[0, :, 11]).all()
    assert np.isnan(correlation[1]).all()
    assert counts.numel() == 2 * 4 * 13
    assert statistics.active.tolist() == [3, 1]
    assert statistics.summary()["empty_layers"] == 1


def test_each_head_is_a_map_of_its_own():
    attention = torch.zeros(1, 2, 3, 2, 2)
    attention[0, 0, 1, :, 1] = attention[0, 1, 2] = 1
    assert dominant_components([attention], 4)[0, :, 0].tolist() == [[0, 0, 1, 1], [2, 2, 2, 2]]


def test_imbalance_is_nil_for_equal_regions_and_log_m_for_a_collapse():
    regions = torch.eye(4).view(1, 1, 4, 2, 2)
    collapsed = torch.eye(4)[0].view(1, 1, 4, 1, 1).expand(1, 1, 4, 2, 2)
    assert component_imbalance([torch.cat([regions, collapsed])]).tolist() == pytest.approx([0, np.log(4)], abs=1e-6)


def test_mean_iou_equals_scikit_learn():
    torch.manual_seed(0)
    truth, guess = torch.randint(10, (2, 3, 8, 8))
    truth[0, 0] = 255
    metric = MaskAgreement()
    metric.update(guess, truth)
    assert metric.scores()["miou"] == pytest.approx(
        jaccard_score(truth[truth < 255], guess[truth < 255], average="macro")
    )
