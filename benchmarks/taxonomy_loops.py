"""The taxonomy methods in plain NumPy, as oracles for the tests and peers for the timings."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist


def forel(X: np.ndarray, radius: float, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres and labels. Each sphere starts at the first row in `order` that is left."""
    centers: list[np.ndarray] = []
    labels, left = np.empty(len(X), int), order
    while len(left):
        rows, before = X[left], None
        center = rows[0]
        while True:
            inside = ((rows - center) ** 2).sum(axis=1) <= radius**2
            if before is not None and (inside == before).all():
                break
            center, before = rows[inside].mean(axis=0, dtype=np.float64), inside
        labels[left[inside]], left = len(centers), left[~inside]
        centers.append(center)
    return np.array(centers), labels


@dataclass
class PlainForel:
    """With `n_clusters`, the radius is bisected on the fewest taxa of several starts."""

    n_clusters: int = 0
    radius: float = 0
    n_init: int = 2

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        rng, runs = np.random.default_rng(0), []
        low, high = 0.0, 2 * np.linalg.norm(X - X.mean(axis=0), axis=1).max()
        for _ in range(1 if self.radius else 20):
            radius = self.radius or (low + high) / 2
            found = [forel(X, radius, rng.permutation(len(X))) for _ in range(self.n_init)]
            too_many = min(len(centers) for centers, _ in found) > self.n_clusters
            low, high = (radius, high) if too_many else (low, radius)
            for centers, labels in found:
                cost = np.linalg.norm(X - centers[labels], axis=1).sum()
                runs.append((abs(len(centers) - self.n_clusters), cost, labels))
        self.labels_ = min(runs, key=lambda run: run[:2])[2]
        self.n_clusters_ = self.labels_.max() + 1
        return self


def fris(own: Any, rival: Any) -> Any:
    return (rival - own) / (rival + own + 1e-300)


def fris_cluster(D: np.ndarray, most: int, r_star: float) -> list[tuple[list[int], float]]:
    """The stolps, and their Q, for each number from 2."""
    stolps: list[int] = []
    found, own = [], np.full(len(D), np.inf)
    for k in range(1, most + 1):
        stolps = [*stolps, fris(np.minimum(D, own), r_star).sum(axis=1).argmax()]
        if k > 1:
            labels, rival = D[stolps].argmin(axis=0), np.sort(D[stolps], axis=0)[1]
            for j in range(k):
                members = np.flatnonzero(labels == j)
                totals = fris(D[np.ix_(members, members)], rival[members]).sum(axis=1)
                stolps[j] = members[totals.argmax()]
            found.append((stolps, fris(*np.sort(D[stolps], axis=0)[:2]).mean()))
        own = D[stolps].min(axis=0)
    return found


@dataclass
class PlainFrisTax:
    max_prototypes: int = 128

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        D = cdist(X, X)
        found = fris_cluster(D, self.max_prototypes, 0.35 * float(np.median(D)))
        self.labels_ = D[max(found, key=lambda each: each[1])[0]].argmin(axis=0)
        return self


def _tdr_scores(nearest: list[np.ndarray], y: np.ndarray, r_star: float) -> np.ndarray:
    """Each row's FRiS, from its distances to the nearest stolp of each class."""
    table = np.stack(np.broadcast_arrays(*nearest), axis=-1)
    codes = np.where(y < 0, table.argmin(axis=-1), y)
    is_own = codes[..., None] == np.arange(len(nearest))
    own = np.where(is_own, table, np.inf).min(axis=-1)
    return fris(own, np.where(is_own, r_star, np.minimum(table, r_star)).min(axis=-1))


@dataclass
class PlainFrisTDR:
    """For classes 0, 1, ..., and fewer labelled rows than others."""

    rival_distance: float = 0
    tol: float = 2e-4

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        D, classes = cdist(X, X), range(y.max() + 1)
        r_star = self.rival_distance or 0.7 * float(np.median(D))
        weights = 0.5 / np.where(y < 0, np.sum(y < 0), np.sum(y >= 0))
        self.stolps = []
        for code in classes:
            members = np.flatnonzero(y == code)
            rival = np.minimum(D[(y >= 0) & (y != code)][:, members].min(axis=0), r_star)
            totals = fris(D[np.ix_(members, members)], rival).sum(axis=1)
            self.stolps.append((members[totals.argmax()], code))
        nearest = [D[row] for row, _ in self.stolps]
        while True:
            now, gains = _tdr_scores(nearest, y, r_star), []
            for code in classes:
                tried = [
                    np.minimum(D, each) if c == code else each for c, each in enumerate(nearest)
                ]
                change = _tdr_scores(tried, y, r_star) - now
                np.fill_diagonal(change, 0)
                gains.append(np.where((y < 0) | (y == code), change @ weights, -1))
            if np.max(gains) <= self.tol:
                self.transduction_ = np.where(y < 0, np.argmin(nearest, axis=0), y)
                return self
            code, row = divmod(int(np.argmax(gains)), len(X))
            self.stolps.append((row, code))
            nearest[code] = np.minimum(nearest[code], D[row])


def _likelihoods(Z: np.ndarray) -> np.ndarray:
    """n·ln(n / volume) of the first 1, 2, ... rows."""
    n = np.arange(1, len(Z) + 1)[:, None]
    variances = np.cumsum(Z**2, axis=0) / n - (np.cumsum(Z, axis=0) / n) ** 2
    return n[:, 0] * (np.log(n[:, 0]) - np.log(variances + 1 / 32**2 / 12).sum(axis=1) / 2)


def _best_cut(X: np.ndarray) -> tuple[float, np.ndarray]:
    low, high = np.quantile(X, [0.02, 0.98], axis=0, method="nearest")
    Z, cuts = np.clip((X - (low + high) / 2) / (high - low), -1, 1).astype(np.float64), []
    for order in np.argsort(X, axis=0).T:
        left, right = _likelihoods(Z[order]), _likelihoods(Z[order[::-1]])
        gains = (left[:-1] + right[-2::-1] - left[-1])[4:-4]
        cuts.append((gains.max(), order[gains.argmax() + 5 :]))
    return max(cuts, key=lambda cut: cut[0])


@dataclass
class PlainBoxes:
    """For continuous columns, and boxes of at least ten rows."""

    n_clusters: int

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.labels_ = np.zeros(len(X), int)
        cuts: dict[int, tuple[float, np.ndarray]] = {}
        for new in range(1, self.n_clusters):
            for box in set(range(new)) - set(cuts):
                cuts[box] = _best_cut(X[self.labels_ == box])
            box = max(cuts, key=lambda box: cuts[box][0])
            self.labels_[np.flatnonzero(self.labels_ == box)[cuts.pop(box)[1]]] = new
        return self
