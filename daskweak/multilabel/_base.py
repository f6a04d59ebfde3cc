"""The base classes of estimators that give each sample a set of labels.

A method learns from a boolean matrix and gives a score for each label. As with scikit-learn's
`OneVsRestClassifier`, y may also have one class a sample; the top score then wins.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import Tags

from daskweak._algorithms.multilabel.decisions import Decided, Decisions
from daskweak._base import Classifier, inputs
from daskweak._base.bags import BagEstimator
from daskweak._data.bag_values import in_order_of
from daskweak._data.bags import Bags
from daskweak._engine import map_rows, session
from daskweak._types import Bools, Float64s, Matrix, Values
from daskweak.multilabel._matrices import as_label_matrix, one_hot


class BaseMultiLabel(Classifier):
    _fallbacks: Bools | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _learn_labels(self, y: Any, n_samples: int, names: Values | None = None) -> Any:
        """Set `classes_` and `multilabel_`, and return y as booleans (n_samples, n_labels)."""
        Y = as_label_matrix(y, n_samples)
        self.multilabel_ = Y is not None
        if Y is None:
            self._matrix_dtype = None
            return one_hot(self._learn_classes(y, n_samples), len(self.classes_))
        names = _column_names(y) if names is None else names
        self.classes_ = np.arange(Y.shape[1]) if names is None else names
        self._matrix_dtype = Y.dtype if Y.dtype.kind in "biuf" else np.dtype(np.int64)
        return Y.astype(bool)

    @property
    def _decisions(self) -> Decisions:
        return Decisions(self.classes_, self._matrix_dtype, self._fallbacks)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of samples whose labels are all predicted right."""
        if not getattr(self, "multilabel_", False):
            return super().score(X, y, sample_weight)
        predicted = inputs.with_known_chunks(self.predict(X))
        Y = as_label_matrix(y, len(predicted))
        if Y is None or Y.shape != predicted.shape:
            raise ValueError(f"y must be a matrix of 0 and 1 with shape {predicted.shape}.")
        names, own = _column_names(y), self.classes_.tolist()
        if names is not None and set(names) == set(own):
            Y = Y[:, [names.tolist().index(name) for name in own]]
        right = (predicted == Y).all(axis=1)
        weights = inputs.as_weights(sample_weight, len(predicted))
        return float(right.mean() if weights is None else (right * weights).sum() / weights.sum())


def _column_names(y: Any) -> Values | None:
    return np.asarray(y.columns) if hasattr(y, "columns") else None


class BaseMultiLabelRows(BaseMultiLabel):
    """A subclass gives two functions of a block of rows, each with a column for every label."""

    @property
    def _label_scores(self) -> Callable[[Matrix], Float64s]:
        raise NotImplementedError

    @property
    def _label_chances(self) -> Callable[[Matrix], Float64s]:
        raise NotImplementedError

    def predict(self, X: Any) -> Any:
        """A matrix of 0 and 1 like y; or the class of each row, if y had one."""
        X, decisions = self._new_matrix(X), self._decisions
        labels = Decided(decisions.labels, self._label_scores)
        return map_rows(labels, X, decisions.dtype, decisions.label_width)

    def decision_function(self, X: Any) -> Any:
        """(n_samples, n_labels): above 0 for the labels that a row has."""
        X, decisions = self._new_matrix(X), self._decisions
        margins = Decided(decisions.margins, self._label_scores)
        return map_rows(margins, X, np.float64, decisions.margin_width)

    def predict_proba(self, X: Any) -> Any:
        """(n_samples, n_labels): the probability of each label. Only classes' sum to 1."""
        X = self._new_matrix(X)
        probabilities = Decided(self._decisions.probabilities, self._label_chances)
        return map_rows(probabilities, X, np.float64, len(self.classes_))


class BaseMultiLabelBags(BagEstimator, BaseMultiLabel):
    """A subclass calls `_learn_bag_labels` in `fit`, and gives `_bag_scores`."""

    def _bag_scores(self, bags: Bags) -> Float64s:
        """(n_bags, n_labels): above 0 for the labels that a bag has."""
        raise NotImplementedError

    def _own_labels(self, bags: Bags, y: Any) -> Any:
        if y is None and bags.labels is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None and the "
                "bags have no labels. Give a row of 0 and 1 for each bag."
            )
        return in_order_of(bags.ids, bags.labels if y is None else y, "y")

    def _learn_bag_labels(self, bags: Bags, y: Any) -> Bools:
        """Set `classes_`, and return y, or the bags' own labels, as (n_bags, n_labels)."""
        y = self._own_labels(bags, y)
        # Model selection passes the bags' own labels as y.
        is_own = isinstance(y, np.ndarray) and np.array_equal(y, np.asarray(bags.labels))
        names = np.array(bags.label_names, object) if is_own and bags.label_names else None
        return np.asarray(self._learn_labels(y, len(bags), names))

    def _checked_scores(self, bags: Any) -> Float64s:
        bags = self._new_bags(bags)
        with session("predict"):
            return self._bag_scores(bags)

    def predict(self, bags: Any) -> Values:
        """A matrix of 0 and 1 like y; or the class of each bag, if y had one."""
        scores = self._checked_scores(bags)
        return self._decisions.labels(scores)

    def decision_function(self, bags: Any) -> Float64s:
        """(n_bags, n_labels): above 0 for the labels that a bag has."""
        scores = self._checked_scores(bags)
        return self._decisions.margins(scores)

    def score(self, bags: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of bags whose labels are all predicted right. y defaults to their own."""
        bags = self._new_bags(bags)
        return super().score(bags, self._own_labels(bags, y), sample_weight)
