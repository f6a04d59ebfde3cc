"""The methods on a spanning tree in plain NumPy: oracles for the tests, and peers for timing."""

from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def prim(X: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges (from, to) in the order in which they grow from `sources`, and their lengths."""
    columns, outside = np.ascontiguousarray(X.T, float), np.ones(len(X), bool)
    least, via = np.full(len(X), np.inf), np.zeros(len(X), int)
    waiting, ends, squares = list(sources), [], []
    for _ in range(len(X)):
        if waiting:
            row = waiting.pop()
        else:
            row = least.argmin()
            ends.append((via[row], row))
            squares.append(least[row])
        outside[row], least[row] = False, np.inf
        new = ((columns - columns[:, row, None]) ** 2).sum(axis=0)
        nearer = outside & (new < least)
        least[nearer], via[nearer] = new[nearer], row
    return np.array(ends), np.sqrt(squares)


class PlainTaxonomic:
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.transduction_ = y.copy()
        for source, row in prim(X, np.flatnonzero(y >= 0))[0]:
            self.transduction_[row] = self.transduction_[source]
        return self


class PlainKrab:
    """Tries every choice of cuts among so many edges with the greatest length · λ."""

    def __init__(self, n_clusters: int, n_candidates: int) -> None:
        self.n_clusters, self.n_candidates = n_clusters, n_candidates

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self._ends, self._lengths = ends, lengths = prim(X, np.array([0]))
        at: list[set[int]] = [set() for _ in X]
        for edge, (a, b) in enumerate(ends):
            at[a].add(edge)
            at[b].add(edge)
        beside = [min(lengths[other] for other in at[a] ^ at[b]) for a, b in ends]
        self._lambdas = lengths / np.maximum(beside, np.median(lengths))
        candidates = np.argsort(-lengths * self._lambdas)[: self.n_candidates]
        choices = map(list, combinations(candidates, self.n_clusters - 1))
        self.quality_, self.labels_ = max(map(self._judged, choices), key=lambda found: found[0])
        return self

    def _judged(self, cuts: list[int]) -> tuple[float, np.ndarray]:
        n, k, lengths = len(self._ends) + 1, self.n_clusters, self._lengths
        ends, inner = np.delete(self._ends, cuts, axis=0), np.delete(lengths, cuts)
        _, labels = connected_components(coo_array((inner, tuple(ends.T)), (n, n)), directed=False)
        owners = labels[ends[:, 0]]
        within = np.mean([inner[owners == taxon].mean() for taxon in np.unique(owners)])
        d, local = (np.prod(values[cuts]) ** (1 / (k - 1)) for values in (lengths, self._lambdas))
        h, p = np.prod(k * np.bincount(labels) / n), np.clip(np.log(lengths).std() / 0.6, 0.05, 1)
        return float(np.log(d * local * h ** (p / (k - 1)) / within)), labels
