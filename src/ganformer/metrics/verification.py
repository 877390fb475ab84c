"""Error rates of face verification. A score is the cosine of two embeddings."""

import numpy as np
import torch
from torch import Tensor


def pair_scores(embeddings: Tensor, identities: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The mated and the non-mated scores of all pairs."""
    first, second = torch.triu_indices(len(embeddings), len(embeddings), 1, device=embeddings.device)
    scores, mated = (embeddings @ embeddings.T)[first, second], identities[first] == identities[second]
    return scores[mated].cpu().numpy(), scores[~mated].cpu().numpy()


def threshold_at(non_mated: np.ndarray, false_match_rate: float) -> float:
    """Scores above it match; at most that share of the non-mated ones do."""
    return float(np.quantile(non_mated, 1 - false_match_rate, method="inverted_cdf"))


def equal_error_rate(mated: np.ndarray, non_mated: np.ndarray) -> float:
    thresholds = np.unique(np.concatenate([mated, non_mated]))
    false_non_matches = np.searchsorted(np.sort(mated), thresholds, side="right") / len(mated)
    false_matches = 1 - np.searchsorted(np.sort(non_mated), thresholds, side="right") / len(non_mated)
    closest = np.abs(false_matches - false_non_matches).argmin()
    return float(false_matches[closest] + false_non_matches[closest]) / 2
