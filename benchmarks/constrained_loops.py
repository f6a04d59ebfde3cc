"""Constrained k-means as its papers give it, in plain NumPy: an oracle, and a time to beat."""

from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def links_from(truth: np.ndarray, n_pairs: int, seed: Any = 0) -> dict[str, np.ndarray]:
    """Random pairs of rows, linked as their true classes say."""
    pairs = np.random.default_rng(seed).integers(len(truth), size=(n_pairs, 2))
    alike = np.equal(*truth[pairs].T)
    return {"must_link": pairs[alike], "cannot_link": pairs[~alike]}


class PlainConstrainedKMeans:
    """Seeded and pinned by y, which has the classes 0, 1, ... and -1. It runs to a fixed point."""

    def __init__(self, must_link: Any = ()) -> None:
        self.must_link = np.reshape(must_link, (-1, 2)).astype(int)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        linked, ends = np.unique(self.must_link, return_inverse=True)
        graph = coo_array((np.ones(len(ends)), tuple(ends.T)), (len(linked),) * 2)
        n_groups, group = connected_components(graph, directed=False)
        pinned, k, labels = np.flatnonzero(y >= 0), y.max() + 1, y
        while True:
            centers = np.array([X[labels == j].mean(axis=0, dtype=float) for j in range(k)])
            costs = (centers**2).sum(axis=1) - 2 * X @ centers.T
            costs[pinned] = np.where(y[pinned, None] == np.arange(k), 0, np.inf)
            of_groups = np.zeros((n_groups, k))
            np.add.at(of_groups, group, costs[linked])
            costs[linked] = of_groups[group]
            former, labels = labels, costs.argmin(axis=1)
            if (labels == former).all():
                self.cluster_centers_, self.labels_ = centers, labels
                return self
