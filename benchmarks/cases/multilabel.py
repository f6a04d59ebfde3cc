from functools import partial
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import hamming_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks import data
from benchmarks.case import Case, M, Peer
from daskweak.mil import Bags
from daskweak.multilabel import BinaryRelevance, MIMLBoost, MLkNN

_SCORED = 5000


def tagged(n: int, d: int, n_labels: int) -> data.Data:
    """Rows like embeddings, with noisy linear labels that half to a fiftieth of them have."""
    X, rng = data.sheets(n, d, 10)[0], np.random.default_rng(0)
    scores = X @ rng.standard_normal((d, n_labels), np.float32)
    scores = 4 * scores / scores.std(axis=0) + rng.logistic(size=scores.shape)
    shares = np.geomspace(0.5, 0.02, n_labels)
    cuts = [np.quantile(own, 1 - share) for own, share in zip(scores.T, shares, strict=True)]
    return X, (scores > cuts).astype(np.int8)


def tagged_bags(n_bags: int, size: int, d: int, n_labels: int) -> Bags:
    """Each of a bag's labels shifts about half of its instances in a direction of its own."""
    rng = np.random.default_rng(0)
    Y = rng.random((n_bags, n_labels)) < 0.3
    shown = np.repeat(Y, size, axis=0) & (rng.random((n_bags * size, n_labels)) < 0.5)
    X = rng.standard_normal((len(shown), d), np.float32)
    X += shown @ rng.normal(0, 2 / np.sqrt(d), (n_labels, d)).astype(np.float32)
    return Bags(X, size * np.arange(n_bags + 1), labels=Y)


class PlainMLkNN:
    def fit(self, X: np.ndarray, Y: np.ndarray) -> Self:
        self.search, self.Y = NearestNeighbors(n_neighbors=10).fit(X), Y
        counts = Y[self.search.kneighbors(return_distance=False)].sum(axis=1)
        self.answers = []
        for own, y in zip(counts.T, Y.T, strict=True):
            tallies = (np.bincount(own[y == side], minlength=11) for side in (0, 1))
            absent, present = ((1 + c.sum()) * (1 + c) / (11 + c.sum()) for c in tallies)
            self.answers.append(present > absent)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        counts = self.Y[self.search.kneighbors(X, return_distance=False)].sum(axis=1)
        return np.take_along_axis(np.transpose(self.answers), counts, axis=0)


class PlainMIMLBoost:
    """scikit-learn's trees, one for each label in each round: faster than one over all pairs."""

    def fit(self, bags: list[np.ndarray], Y: np.ndarray) -> Self:
        X, sizes, signs = np.concatenate(bags), np.array([len(bag) for bag in bags]), 2 * Y - 1
        weights, self.rounds = np.ones(Y.shape), []
        for _ in range(25):
            trees = [
                DecisionTreeClassifier(max_depth=6).fit(
                    X, y.repeat(sizes), (w / sizes).repeat(sizes)
                )
                for y, w in zip(signs.T, weights.T, strict=True)
            ]
            margins = signs * self._mean_votes(trees, X, sizes)
            say = minimize_scalar(self._loss, bounds=(0, 10), args=(weights, margins)).x
            weights *= np.exp(-say * margins)
            self.rounds.append((say, trees))
        return self

    def predict(self, bags: list[np.ndarray]) -> np.ndarray:
        X, sizes = np.concatenate(bags), np.array([len(bag) for bag in bags])
        votes = [say * self._mean_votes(trees, X, sizes) for say, trees in self.rounds]
        return np.sum(votes, axis=0) > 0

    @staticmethod
    def _loss(say: float, weights: np.ndarray, margins: np.ndarray) -> float:
        return float((weights * np.exp(-say * margins)).sum())

    @staticmethod
    def _mean_votes(trees: list[Any], X: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        votes = np.column_stack([tree.predict(X) for tree in trees])
        return np.add.reduceat(votes, np.cumsum(sizes) - sizes) / sizes[:, None]


def _loss(model: Any, X: Any, Y: np.ndarray) -> float:
    return float(hamming_loss(Y[:_SCORED], model.predict(X[:_SCORED])))


def _case(load: Any, ours: Any, peer: Any = None) -> Case:
    peers = {"scikit-learn loop": Peer(lambda X: peer(), target=3)} if peer else {}
    return Case(load, lambda X: ours(random_state=0), peers, "Hamming loss", _loss, lambda Y: Y)


def _one_against_the_rest() -> Any:
    return make_pipeline(StandardScaler(), OneVsRestClassifier(LogisticRegression()))


CASES = {
    "binary-relevance-1Mx64x20": _case(
        partial(tagged, M, 64, 20), BinaryRelevance, _one_against_the_rest
    ),
    "mlknn-100kx32x20": _case(
        partial(tagged, M // 10, 32, 20), partial(MLkNN, standardize=False), PlainMLkNN
    ),
    "mimlboost-2kx10x16x5": _case(partial(tagged_bags, 2000, 10, 16, 5), MIMLBoost, PlainMIMLBoost),
    "mimlboost-200kx50x32x5": _case(partial(tagged_bags, 200_000, 50, 32, 5), MIMLBoost),
}
