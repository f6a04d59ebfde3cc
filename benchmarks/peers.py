"""Other libraries' methods behind scikit-learn's interface, imported only when they are used."""

from importlib import import_module
from typing import Any, Self

import numpy as np


class GraphLearning:
    """A method of `graphlearning.ssl` on its usual graph of 10 neighbours."""

    def __init__(self, method: str, **params: Any) -> None:
        self.method, self.params = method, params

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        library, labelled = import_module("graphlearning"), np.flatnonzero(y >= 0)
        model = getattr(library.ssl, self.method)(library.weightmatrix.knn(X, 10), **self.params)
        self.transduction_ = model.fit_predict(labelled, y[labelled])
        return self
