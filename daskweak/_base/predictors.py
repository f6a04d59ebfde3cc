"""A fitted classifier of any library, as functions of a block of rows."""

from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from scipy.special import softmax
from sklearn.utils import get_tags

from daskweak._data.records import stored
from daskweak._kernels.matrices import by_slabs, dense
from daskweak._types import Float64s, Ints, Matrix

_LEAST_PROBABILITY = 1e-300


def is_native(estimator: Any) -> bool:
    """Whether it has `_fit_rows`, `_block_scores` and `_block_probabilities`, for the engine."""
    return hasattr(type(estimator), "_fit_rows")


def is_from_dask_ml(estimator: Any) -> bool:
    return type(estimator).__module__.startswith("dask_ml.")


def takes_sparse(estimator: Any) -> bool:
    """A learner without scikit-learn's tags is left to speak for itself."""
    return not hasattr(estimator, "__sklearn_tags__") or get_tags(estimator).input_tags.sparse


def as_input(estimator: Any, X: Matrix) -> Any:
    """Rows in memory, in a form that the estimator takes."""
    if is_from_dask_ml(estimator):
        return da.from_array(dense(X), chunks=-1, name=False)
    if isinstance(X, np.ndarray):
        return X
    if not takes_sparse(estimator):
        raise ValueError(
            f"The estimator {type(estimator).__name__} does not support sparse X. "
            "Choose another, or reduce X with TruncatedSVD."
        )
    # Several of scikit-learn's compiled learners refuse 64-bit indices.
    return type(X)((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)


@stored("predictor")
@dataclass(frozen=True)
class Predictor:
    """What `Learner.fit` gives. Results have a column for every class, even one it never saw."""

    estimator: Any
    seen: Ints  # the codes of the estimator's own classes
    n_classes: int
    columns: Ints | None = None  # the columns of X that it reads; None for all

    def probabilities(self, X: Matrix) -> Float64s:
        """(n, n_classes). Without `predict_proba` they are the softmax of the scores.

        Those put rows in order of confidence, but are not calibrated.
        """
        if is_native(self.estimator):
            return self.estimator._block_probabilities(self._own(X))
        if not hasattr(self.estimator, "predict_proba"):
            return softmax(self.scores(X), axis=1)
        return self._for_all_classes(self._call("predict_proba", X), 0)

    def scores(self, X: Matrix) -> Float64s:
        """(n, n_classes): the decision function, else the log of the probabilities.

        A single score for two classes is the second column, beside zeros.
        """
        if is_native(self.estimator):
            scores = self.estimator._block_scores(self._own(X))
        elif hasattr(self.estimator, "decision_function"):
            scores = self._call("decision_function", X)
        else:
            return self.log_probabilities(X)
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros_like(scores), scores])
        return self._for_all_classes(scores, -np.inf)

    def log_probabilities(self, X: Matrix) -> Float64s:
        """Finite, also where a probability is 0."""
        return np.log(np.maximum(self.probabilities(X), _LEAST_PROBABILITY))

    def codes(self, X: Matrix) -> Ints:
        """The most probable class of each row."""

        def of_slab(slab: Matrix) -> Ints:
            return self.probabilities(slab).argmax(axis=1, keepdims=True)

        return by_slabs(of_slab, X, 1, np.int32, self.n_classes)[:, 0]

    def _own(self, X: Matrix) -> Matrix:
        return of_columns(X, self.columns)

    def _call(self, method: str, X: Matrix) -> Float64s:
        result = getattr(self.estimator, method)(as_input(self.estimator, self._own(X)))
        if isinstance(result, da.Array):  # This already runs in a task.
            result = result.compute(scheduler="synchronous")
        return np.asarray(result, np.float64)

    def _for_all_classes(self, values: Float64s, missing: float) -> Float64s:
        if values.shape[1] == self.n_classes == len(self.seen):
            return values
        if values.shape[1] != len(self.seen):
            raise ValueError(
                f"The estimator {type(self.estimator).__name__} gives {values.shape[1]} scores "
                f"for {len(self.seen)} classes. Choose one that gives a score for each class."
            )
        result = np.full((len(values), self.n_classes), missing, np.float64)
        result[:, self.seen] = values
        return result


def of_columns(X: Matrix, columns: Ints | None) -> Matrix:
    if columns is None:
        return X
    return X.take(columns, axis=1) if isinstance(X, np.ndarray) else X[:, columns]
