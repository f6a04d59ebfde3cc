from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn import linear_model, metrics
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import data
from benchmarks.case import Case, M, Peer
from daskweak.linear_model import LinearClassifier, NoisyLabelClassifier

_NOISE = 0.35


def log_loss(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return float(metrics.log_loss(y, np.asarray(model.predict_proba(X))))


def scaled_logistic(solver: str, X: np.ndarray) -> Any:
    return make_pipeline(StandardScaler(), linear_model.LogisticRegression(solver=solver))


def logistic(load: Callable[[], data.Data]) -> Case:
    solvers = ("lbfgs", "newton-cholesky")
    peers = {
        f"scikit-learn, {solver}": Peer(partial(scaled_logistic, solver)) for solver in solvers
    }
    return Case(load, lambda X: LinearClassifier(), peers, "log loss", log_loss, lambda y: y)


def mislabelled(y: np.ndarray, seed: int = 0) -> np.ndarray:
    """y with a share of each class labelled as the next."""
    is_wrong = np.random.default_rng(seed).random(len(y)) < _NOISE
    return np.where(is_wrong, (y + 1) % (y.max() + 1), y)


class ForwardByScipy:
    """The forward loss under SciPy's L-BFGS. It is told the true transition matrix."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.scaler, identity = StandardScaler().fit(X), np.eye(y.max() + 1)
        Z = self._with_ones(X)
        chances = ((1 - _NOISE) * identity + _NOISE * np.roll(identity, 1, axis=1))[:, y]

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            q = softmax(flat.reshape(len(identity), -1) @ Z.T, axis=0)
            joint = q * chances
            seen = joint.sum(axis=0)
            gradient = ((q - joint / seen) @ Z).ravel() + flat
            return (flat @ flat / 2 - np.log(seen).sum()) / len(y), gradient / len(y)

        start = np.zeros(len(identity) * Z.shape[1])
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
        self.theta = found.x.reshape(len(identity), -1)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (self._with_ones(X) @ self.theta.T).argmax(axis=1)

    def _with_ones(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([self.scaler.transform(X), np.ones(len(X))])


def accuracy(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean(np.asarray(model.predict(X)) == y))


def noisy(n_rows: int) -> Case:
    peers = {
        "SciPy L-BFGS, matrix given": Peer(lambda X: ForwardByScipy(), 2),
        "scikit-learn, uncorrected": Peer(partial(scaled_logistic, "lbfgs")),
    }
    load = partial(data.blobs, n_rows, 32, 10, 12)
    return Case(load, lambda X: NoisyLabelClassifier(), peers, "accuracy", accuracy, mislabelled)


CASES = {
    "logistic-1Mx32": logistic(partial(data.blobs, M, 32, 10, 12)),
    "noisy-labels-100kx32": noisy(M // 10),
    "noisy-labels-1Mx32": noisy(M),
}
