"""The benchmarks' inputs, as (X, y)."""

import os
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA

Data = tuple[np.ndarray, np.ndarray]


class MissingData(Exception):
    pass


def blobs(n: int, d: int, k: int, spread: float, dtype: str = "float32") -> Data:
    """Gaussians of the given standard deviation, with centres uniform in a cube of side 20."""
    X, y = make_blobs(n, d, centers=k, cluster_std=spread, random_state=n + d + k)
    return X.astype(dtype), y


def sheets(n: int, d: int, k: int, dimension: int = 8) -> Data:
    """Like embeddings: each class a bent sheet of few dimensions, near the others, with noise."""
    rng = np.random.default_rng(d + k)
    y, X = rng.integers(k, size=n), 0.2 * rng.standard_normal((n, d), np.float32)
    for label in range(k):
        latent = rng.standard_normal((np.count_nonzero(y == label), dimension))
        bends = rng.normal(size=(dimension, d)) / np.sqrt(dimension)
        X[y == label] += np.tanh(latent @ bends) + 0.1 * rng.normal(size=d)
    return X, y


def noise(n: int, d: int) -> Data:
    """One Gaussian: no clusters to find, and the slowest case for Lloyd's algorithm."""
    return np.random.default_rng(0).standard_normal((n, d), np.float32), np.zeros(n, int)


def arrays(name: str) -> dict[str, np.ndarray]:
    if not (folder := os.environ.get("DASKWEAK_DATA")):
        raise MissingData("DASKWEAK_DATA is not set")
    with np.load(Path(folder) / f"{name}.npz") as stored:
        return dict(stored)


def public(name: str) -> Data:
    stored = arrays(name)
    return stored["X"].astype(np.float32), stored["y"].astype(int)


def mnist_components() -> Data:
    X, y = public("mnist")
    return PCA(50, random_state=0).fit_transform(X), y


def citations() -> tuple[csr_array, np.ndarray, np.ndarray]:
    """Cora's graph, the labels of its training rows, and those of its test rows."""
    stored = arrays("cora")
    ends, n = stored["edges"].T, len(stored["y"])
    one_way = csr_array((np.ones(ends.shape[1]), tuple(ends)), (n, n))
    train, test = (only(stored["y"], stored[part]) for part in ("train_idx", "test_idx"))
    return one_way + one_way.T, train, test


def only(y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """y with -1 for all but these rows."""
    return np.where(np.isin(np.arange(len(y)), rows), y, -1)


def few_labels(y: np.ndarray, each: int, seed: int = 0) -> np.ndarray:
    """y with -1 for all but `each` rows of every class."""
    rng, partial = np.random.default_rng(seed), np.full_like(y, -1)
    for label in np.unique(y):
        partial[rng.choice(np.flatnonzero(y == label), each, replace=False)] = label
    return partial
