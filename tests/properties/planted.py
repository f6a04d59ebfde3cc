"""Three groups with a known truth, and how much of it a model found."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

from tests.contract.conftest import BAG_SIZE, N_ROWS


def groups(rng, gap=12, shares=(1, 1, 1), n_features=4):
    """Rows of unit variance and their groups, in runs of one bag."""
    n_bags = N_ROWS // BAG_SIZE
    of_bags = np.searchsorted(np.cumsum(shares) / sum(shares), np.arange(n_bags) / n_bags, "right")
    truth = rng.permutation(of_bags).repeat(BAG_SIZE)
    return gap * np.eye(3, n_features)[truth] + rng.normal(size=(N_ROWS, n_features)), truth


def labels_for(subject, truth):
    return np.where(np.arange(N_ROWS) % 7 == 0, truth, -1) if subject.semi_supervised else truth


def agreement(subject, model, X, truth):
    """The worst of its labellings of X: their accuracy, or for clusters the adjusted Rand index."""
    results, truth = subject.computed(model, X), subject.per_sample(truth)
    assert all(np.isfinite(values).all() for values in results.values())
    found = [results[name] for name in ("predict", "labels_", "transduction_") if name in results]
    if subject.supervised or subject.semi_supervised:
        return min(np.mean(labels == truth) for labels in found)
    return min(adjusted_rand_score(truth, labels) for labels in found)
