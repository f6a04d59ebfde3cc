"""Choosing the number of clusters, beside the usual loop over scikit-learn's fits."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import cluster, metrics, mixture
from sklearn.base import BaseEstimator

from benchmarks import data
from benchmarks.case import Case, Peer
from daskweak.cluster import KMeans
from daskweak.mixture import GaussianMixture

_SILHOUETTE_ROWS = 2000


class BestOf(BaseEstimator):
    """Fits each k from 2 to `most`, and keeps the labels with the best `score(model, X)`."""

    def __init__(self, kind: type, score: Callable[[Any, np.ndarray], float], most: int) -> None:
        self.kind, self.score, self.most = kind, score, most

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        fits = (self.kind(k, random_state=0).fit(X) for k in range(2, self.most + 1))
        self.labels_ = max(fits, key=lambda model: self.score(model, X)).predict(X)
        return self


def silhouette(model: Any, X: np.ndarray) -> float:
    sample = {"sample_size": _SILHOUETTE_ROWS, "random_state": 0}
    return float(metrics.silhouette_score(X, model.labels_, **sample))


def minus_bic(model: Any, X: np.ndarray) -> float:
    return -float(model.bic(X))


def n_found(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return len(np.unique(np.asarray(model.labels_)))


def choosing(load: Callable[[], data.Data], ours: type, most: int) -> Case:
    loops = {
        KMeans: ("scikit-learn, silhouettes", cluster.KMeans, silhouette),
        GaussianMixture: ("scikit-learn, BIC", mixture.GaussianMixture, minus_bic),
    }
    name, kind, score = loops[ours]
    peers = {name: Peer(lambda X: BestOf(kind, score, most), 2)}
    return Case(load, lambda X: ours("auto", random_state=0), peers, "clusters", n_found)


CASES = {
    "auto-kmeans-500kx16-20": choosing(partial(data.blobs, 500_000, 16, 20, 2), KMeans, 30),
    "auto-kmeans-a3": choosing(partial(data.public, "sipu_a3"), KMeans, 60),
    "auto-em-100kx8-8": choosing(partial(data.blobs, 100_000, 8, 8, 1.5), GaussianMixture, 12),
}
