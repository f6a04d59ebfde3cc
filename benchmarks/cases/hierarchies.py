from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import cluster, metrics

from benchmarks import data
from benchmarks.case import Case, Peer, transductive_accuracy
from benchmarks.tree_loops import PlainKrab, PlainTaxonomic
from daskweak.cluster import AgglomerativeClustering, Krab
from daskweak.semi_supervised import TaxonomicClassifier


def agreement(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return float(metrics.adjusted_rand_score(y, np.asarray(model.labels_)))


def hierarchy(linkage: str, load: Callable[[], data.Data], k: int, target: float | None) -> Case:
    def make(kind: type, X: np.ndarray) -> Any:
        return kind(k, linkage=linkage)

    peers = {"scikit-learn": Peer(partial(make, cluster.AgglomerativeClustering), target)}
    return Case(load, partial(make, AgglomerativeClustering), peers, "ARI", agreement)


_FOUR_BLOBS = partial(data.blobs, 20_000, 3, 4, 0.7)

CASES = {
    # scikit-learn takes 4.6 GB for the first, and 7.2 GB for the second.
    "ward-24kx16": hierarchy("ward", partial(data.blobs, 24_000, 16, 16, 4), 16, 10),
    "ward-30kx16": hierarchy("ward", partial(data.blobs, 30_000, 16, 16, 4), 16, 10),
    "average-8kx16": hierarchy("average", partial(data.blobs, 8000, 16, 16, 4), 16, None),
    "single-100kx3": hierarchy("single", partial(data.blobs, 100_000, 3, 10, 0.3), 10, 2),
    "krab-20kx3": Case(
        _FOUR_BLOBS,
        lambda X: Krab(4),
        {"plain NumPy": Peer(lambda X: PlainKrab(4, 10), 10)},
        "ARI",
        agreement,
    ),
    "taxonomic-20kx3": Case(
        _FOUR_BLOBS,
        lambda X: TaxonomicClassifier(),
        {"plain NumPy": Peer(lambda X: PlainTaxonomic(), 10)},
        "accuracy",
        transductive_accuracy,
        partial(data.few_labels, each=5),
    ),
}
