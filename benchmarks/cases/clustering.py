from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from sklearn import cluster, metrics, mixture

from benchmarks import data
from benchmarks.case import Case, M, Peer
from daskweak.cluster import KMeans, SpectralClustering
from daskweak.mixture import GaussianMixture


def squared_error(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    centers = np.asarray(model.cluster_centers_, np.float64)
    return float(np.mean(metrics.pairwise_distances_argmin_min(X.astype(float), centers)[1] ** 2))


def log_likelihood(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    judge = mixture.GaussianMixture(len(model.weights_))
    for name in ("weights_", "means_", "precisions_cholesky_"):
        setattr(judge, name, np.asarray(getattr(model, name), np.float64))
    return float(judge.score(X.astype(float)))


def mutual_information(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return float(metrics.normalized_mutual_info_score(y, np.asarray(model.labels_)))


def dask_ml(name: str, **params: Any) -> Any:
    return getattr(import_module("dask_ml.cluster"), name)(random_state=0, **params)


def lloyd(load: Callable[[], data.Data], k: int, target: float | None = 2) -> Case:
    def make(kind: type, X: np.ndarray, **params: Any) -> Any:
        return kind(k, init=X[:k], n_init=1, max_iter=100, tol=0, **params)

    peers = {
        "scikit-learn": Peer(partial(make, cluster.KMeans), target),
        "scikit-learn, Elkan": Peer(partial(make, cluster.KMeans, algorithm="elkan"), target),
    }
    return Case(load, partial(make, KMeans), peers, "error", squared_error)


def default_kmeans(load: Callable[[], data.Data], k: int, targets: bool = True) -> Case:
    peers = {
        "scikit-learn": Peer(lambda X: cluster.KMeans(k, random_state=0), 10 if targets else None),
        "dask-ml": Peer(lambda X: dask_ml("KMeans", n_clusters=k), 20 if targets else None, True),
    }
    return Case(load, lambda X: KMeans(k, random_state=0), peers, "error", squared_error)


def em(load: Callable[[], data.Data], k: int) -> Case:
    def make(kind: type, X: np.ndarray, **params: Any) -> Any:
        start = {
            "weights_init": np.full(k, 1 / k),
            "means_init": X[:k],
            "precisions_init": np.tile(np.diag(1 / X[:10_000].var(axis=0)), (k, 1, 1)),
        }
        return kind(k, max_iter=20, tol=0, reg_covar=1e-6, **start, **params)

    # With its default, scikit-learn would run a k-means whose result it then discards.
    peer = Peer(partial(make, mixture.GaussianMixture, init_params="random_from_data"), 8)
    ours = partial(make, GaussianMixture)
    return Case(load, ours, {"scikit-learn": peer}, "log-likelihood", log_likelihood)


def spectral(load: Callable[[], data.Data], k: int, target: float | None = None) -> Case:
    def peer(X: np.ndarray) -> Any:
        gamma = 1 / np.median(metrics.euclidean_distances(X[:2000], squared=True))
        return dask_ml("SpectralClustering", n_clusters=k, gamma=gamma, persist_embedding=True)

    peers = {"dask-ml": Peer(peer, target, takes_dask=True)}
    return Case(
        load, lambda X: SpectralClustering(k, random_state=0), peers, "NMI", mutual_information
    )


CASES = {
    "lloyd-1Mx32": lloyd(partial(data.blobs, M, 32, 64, 4), 64),
    "lloyd-1Mx8": lloyd(partial(data.blobs, M, 8, 16, 4), 16),
    "lloyd-1Mx32-noise": lloyd(partial(data.noise, M, 32), 64),
    "lloyd-1Mx8-float64": lloyd(partial(data.blobs, M, 8, 16, 4, "float64"), 16),
    "kmeans-1Mx32": default_kmeans(partial(data.blobs, M, 32, 64, 4), 64),
    "kmeans-1Mx32-overlapping": default_kmeans(partial(data.blobs, M, 32, 64, 10), 64),
    "kmeans-1Mx32-noise": default_kmeans(partial(data.noise, M, 32), 64),
    "kmeans-mnist": default_kmeans(partial(data.public, "mnist"), 64, targets=False),
    "kmeans-1000x20": default_kmeans(partial(data.blobs, 1000, 20, 8, 6), 8, targets=False),
    "em-500kx16": em(partial(data.blobs, M // 2, 16, 16, 4), 16),
    "em-500kx16-float64": em(partial(data.blobs, M // 2, 16, 16, 4, "float64"), 16),
    "spectral-mnist50": spectral(data.mnist_components, 10, target=20),
    "spectral-pendigits": spectral(partial(data.public, "pendigits"), 10),
}
