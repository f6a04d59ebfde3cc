from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.mixture import GaussianMixture

from benchmarks import data
from benchmarks.case import Case, M, Peer, transductive_accuracy
from daskweak.semi_supervised import MixtureClassifier, TransductiveSVM


class SeededMixture:
    """scikit-learn's EM, with a component for each class that starts at its labels' mean."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        means = [X[y == code].mean(axis=0) for code in range(y.max() + 1)]
        # Its cheapest start, of which the given means replace most.
        model = GaussianMixture(len(means), means_init=means, init_params="random", random_state=0)
        self.transduction_ = model.fit_predict(X)
        return self


def blobs(n: int, ours: Callable[[], Any], peers: dict[str, Peer]) -> Case:
    load, labels = partial(data.blobs, n, 32, 10, 8), partial(data.few_labels, each=5)
    return Case(load, lambda X: ours(), peers, "accuracy", transductive_accuracy, labels)


SIZES = {"100k": M // 10, "1M": M}
EM = {"scikit-learn, seeded EM": Peer(lambda X: SeededMixture(), target=2)}

CASES = {
    **{f"transductive-svm-{name}x32": blobs(n, TransductiveSVM, {}) for name, n in SIZES.items()},
    **{
        f"mixture-classifier-{name}x32": blobs(n, MixtureClassifier, EM)
        for name, n in SIZES.items()
    },
}
