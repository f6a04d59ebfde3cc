from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import linear_model, metrics
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import data
from benchmarks.case import Case, M, Peer
from daskweak.linear_model import LinearClassifier


def log_loss(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return float(metrics.log_loss(y, np.asarray(model.predict_proba(X))))


def logistic(load: Callable[[], data.Data]) -> Case:
    def peer(solver: str, X: np.ndarray) -> Any:
        return make_pipeline(StandardScaler(), linear_model.LogisticRegression(solver=solver))

    solvers = ("lbfgs", "newton-cholesky")
    peers = {f"scikit-learn, {solver}": Peer(partial(peer, solver)) for solver in solvers}
    return Case(load, lambda X: LinearClassifier(), peers, "log loss", log_loss, lambda y: y)


CASES = {
    "logistic-1Mx32": logistic(partial(data.blobs, M, 32, 10, 12)),
}
