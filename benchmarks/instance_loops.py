"""The methods on instances as one would write them with NumPy, SciPy and scikit-learn.

Each takes a list of arrays, with labels 0 and 1 unless it says otherwise.
"""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist
from sklearn.kernel_approximation import Nystroem
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

Arrays = Sequence[np.ndarray]


class Loop:
    def fit(self, bags: Arrays, y: np.ndarray) -> Self:
        self.scaler = StandardScaler().fit(np.concatenate(bags))
        self.learn(*self._stacked(bags), y)
        return self

    def predict(self, bags: Arrays) -> np.ndarray:
        return self.decide(*self._stacked(bags))

    def _stacked(self, bags: Arrays) -> tuple[np.ndarray, np.ndarray]:
        return self.scaler.transform(np.concatenate(bags)), np.cumsum([0, *map(len, bags)])

    def learn(self, X: np.ndarray, cuts: np.ndarray, y: np.ndarray) -> None:
        raise NotImplementedError

    def decide(self, X: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def top_rows(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    tops = np.repeat(np.maximum.reduceat(scores, cuts[:-1]), np.diff(cuts))
    rows = np.flatnonzero(scores == tops)
    return rows[np.searchsorted(rows, cuts[:-1])]


def by_scipy(A: np.ndarray, B: np.ndarray, norms: np.ndarray) -> np.ndarray:
    return cdist(A, B, "sqeuclidean")


def by_product(A: np.ndarray, B: np.ndarray, norms: np.ndarray) -> np.ndarray:
    squares = (-2 * A) @ B.T
    squares += norms
    squares += (A * A).sum(axis=1, keepdims=True)
    return squares


class CitationLoop(Loop):
    """Each bag against all later ones at once."""

    def __init__(self, squares: Callable[..., np.ndarray]) -> None:
        self.squares = squares

    def _to_bags(self, bag: np.ndarray, first: int) -> np.ndarray:
        start = self.cuts[first]
        nearest = self.squares(bag, self.X[start:], self.norms[start:]).min(axis=0)
        return np.minimum.reduceat(nearest, self.cuts[first:-1] - start)

    def learn(self, X: np.ndarray, cuts: np.ndarray, y: np.ndarray) -> None:
        self.X, self.cuts, self.norms, self.signs = X, cuts, (X * X).sum(axis=1), 2 * y - 1
        among = np.full((len(y), len(y)), np.inf)
        for i, bag in enumerate(np.split(X, cuts[1:-1])[:-1]):
            among[i, i + 1 :] = among[i + 1 :, i] = self._to_bags(bag, i + 1)
        self.radii = np.partition(among, 3)[:, 3]

    def decide(self, X: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        rows = np.array([self._to_bags(bag, 0) for bag in np.split(X, cuts[1:-1])])
        return self.signs[rows.argsort()[:, :2]].sum(axis=1) + (rows < self.radii) @ self.signs > 0


class MISVMLoop(Loop):
    """MI-SVM on 256 Nyström features, from the positive bags' means."""

    def learn(self, X: np.ndarray, cuts: np.ndarray, y: np.ndarray) -> None:
        gamma = 1 / np.median(pdist(X[:256], "sqeuclidean"))
        self.features = Nystroem(gamma=gamma, n_components=256, random_state=0)
        F, sizes = self.features.fit_transform(X), np.diff(cuts)
        negatives, last = F[np.repeat(y == 0, sizes)], None
        witnesses = (np.add.reduceat(F, cuts[:-1]) / sizes[:, None])[y == 1]
        labels = np.repeat([0, 1], [len(negatives), len(witnesses)])
        for _ in range(50):
            self.svm = LinearSVC(dual=False).fit(np.vstack([negatives, witnesses]), labels)
            rows = top_rows(self.svm.decision_function(F), cuts)[y == 1]
            if last is not None and np.mean(rows != last) < 0.01:
                break
            witnesses, last = F[rows], rows

    def decide(self, X: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        scores = self.svm.decision_function(self.features.transform(X))
        return np.maximum.reduceat(scores, cuts[:-1]) > 0


class DensityLoop(Loop):
    """L-BFGS with analytic gradients, from each instance of just one positive bag."""

    def learn(self, X: np.ndarray, cuts: np.ndarray, y: np.ndarray) -> None:
        bag, powers = y.argmax(), np.hstack([X * X, X], dtype=float)
        scales = np.full(X.shape[1], X.shape[1] ** -0.5)
        starts = (np.append(x, scales) for x in X[cuts[bag] : cuts[bag + 1]])
        found = (self._climb(theta, powers, cuts, y) for theta in starts)
        # NumPy's and SciPy's threads would fight, and make it several times slower.
        with threadpool_limits(1):
            self.theta = min(found, key=lambda pair: pair[0])[1]

    def _climb(self, theta: np.ndarray, *data: np.ndarray) -> tuple[float, np.ndarray]:
        result = minimize(self._loss, theta, data, "L-BFGS-B", jac=True, options={"ftol": 1e-4})
        return result.fun, result.x

    @staticmethod
    def _chances(theta: np.ndarray, powers: np.ndarray) -> np.ndarray:
        t, s = np.split(theta, 2)
        exponents = powers @ np.append(s * s, -2 * s * s * t) + (s * s) @ (t * t)
        return np.exp(-np.clip(exponents, 1e-6, 600))

    def _loss(self, theta: np.ndarray, powers: np.ndarray, cuts: np.ndarray, y: np.ndarray) -> Any:
        P, (t, s) = self._chances(theta, powers), np.split(theta, 2)
        hazards = np.add.reduceat(-np.log1p(-P), cuts[:-1])
        of_bags = -np.expm1(-hazards)
        slopes = np.repeat(np.where(y, 1 / of_bags - 1, -1), np.diff(cuts)) * P / (1 - P)
        (second, first), total = np.split(slopes @ powers, 2), slopes.sum()
        gradient = [s * s * (t * total - first), s * (second - 2 * t * first + t * t * total)]
        return np.where(y, -np.log(of_bags), hazards).sum(), 2 * np.concatenate(gradient)

    def decide(self, X: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        P = self._chances(self.theta, np.hstack([X * X, X]))
        return np.multiply.reduceat(1 - P, cuts[:-1]) < 0.5


class EMDDLoop(DensityLoop):
    def _climb(self, theta: np.ndarray, *data: np.ndarray) -> tuple[float, np.ndarray]:
        (powers, cuts, y), best = data, (np.inf, theta)
        while True:
            chosen = powers[top_rows(self._chances(theta, powers), cuts)], np.arange(len(cuts)), y
            loss = self._loss(theta, *chosen)[0]
            if loss > best[0] * (1 - 1e-3):
                return best
            best, theta = (loss, theta), super()._climb(theta, *chosen)[1]

    def decide(self, X: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        P = self._chances(self.theta, np.hstack([X * X, X]))
        return np.maximum.reduceat(P, cuts[:-1]) > 0.5


def _beyond(X: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(points.min(axis=0) - X, X - points.max(axis=0)), 0)


class APRLoop(Loop):
    """Iterated discrimination without the widening, backfitting only the bags on a bound."""

    def learn(self, X: np.ndarray, cuts: np.ndarray, y: np.ndarray) -> None:
        inside, self.features = np.repeat(y == 1, np.diff(cuts)), np.arange(X.shape[1])
        while True:
            own = X[:, self.features]
            self.points = self._grown(own[inside], np.append(0, np.diff(cuts)[y == 1].cumsum()))
            beyond, selected = _beyond(own[~inside], self.points), []
            tells = (beyond >= np.minimum(beyond.max(axis=1), 0.02)[:, None])[beyond.any(axis=1)]
            while len(tells):
                selected.append(tells.sum(axis=0).argmax())
                tells = tells[~tells[:, selected[-1]]]
            if len(selected) in (0, len(self.features)):
                return
            self.features = self.features[selected]

    @staticmethod
    def _grown(X: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        owners = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
        highs, lows = np.maximum.reduceat(X, cuts[:-1]), np.minimum.reduceat(X, cuts[:-1])
        rows = [np.linalg.norm(X - (highs.min(axis=0) + lows.max(axis=0)) / 2, axis=1).argmin()]
        while len(free := np.flatnonzero(~np.isin(owners, owners[rows]))):
            rows.append(free[_beyond(X[free], X[rows]).sum(axis=1).argmin()])
            shrank = True
            while shrank:
                shrank = False
                for at in np.union1d(X[rows].argmin(axis=0), X[rows].argmax(axis=0)):
                    start, stop = cuts[owners[rows[at]] :][:2]
                    costs = _beyond(X[start:stop], X[np.delete(rows, at)]).sum(axis=1)
                    if costs.min() < costs[rows[at] - start]:
                        rows[at], shrank = start + costs.argmin(), True
        return X[rows]

    def decide(self, X: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        outside = _beyond(X[:, self.features], self.points).any(axis=1)
        return ~np.logical_and.reduceat(outside, cuts[:-1])


class MIMLSVMLoop(Loop):
    """For a matrix of labels."""

    @staticmethod
    def _to_bags(bag: np.ndarray, X: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        squares = cdist(bag, X, "sqeuclidean")
        there = np.minimum.reduceat(squares, cuts[:-1], axis=1).max(axis=0)
        return np.sqrt(np.maximum(there, np.maximum.reduceat(squares.min(axis=0), cuts[:-1])))

    def learn(self, X: np.ndarray, cuts: np.ndarray, y: np.ndarray) -> None:
        bags, among = np.split(X, cuts[1:-1]), np.zeros((len(y), len(y)))
        for i, bag in enumerate(bags):
            among[i, i:] = among[i:, i] = self._to_bags(bag, X[cuts[i] :], cuts[i:] - cuts[i])
        medoids, last = np.random.default_rng(0).permutation(len(y))[: len(y) // 5].tolist(), None
        while medoids != last:
            labels, last = among[:, medoids].argmin(axis=1), medoids
            clusters = (np.flatnonzero(labels == label) for label in np.unique(labels))
            medoids = [own[among[np.ix_(own, own)].sum(axis=1).argmin()] for own in clusters]
        chosen = [bags[medoid] for medoid in medoids]
        self.medoids = np.concatenate(chosen), np.cumsum([0, *map(len, chosen)])
        self.svms = OneVsRestClassifier(SVC()).fit(among[:, medoids], y)

    def decide(self, X: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        rows = [self._to_bags(bag, *self.medoids) for bag in np.split(X, cuts[1:-1])]
        scores = self.svms.decision_function(rows)
        return scores >= np.minimum(scores.max(axis=1, keepdims=True), 0)
