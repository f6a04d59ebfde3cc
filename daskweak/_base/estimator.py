"""The base classes."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ClassVar, TypeVar, cast

import dask.array as da
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from daskweak._base import inputs, labels
from daskweak._base.parameters import Allowed, check_parameters, generator
from daskweak._engine import Rows, checkpointed, lineage_of, open_rows, restart_if_lost

Method = TypeVar("Method", bound=Callable[..., Any])


def fitting(method: Method) -> Method:
    """For `fit` and its kin: check the parameters, then run as one session of the engine.

    A fit that fails or is interrupted leaves the estimator as it was.
    """

    def attempt(self: "Estimator", *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        # `y.max() + 1` can be an int8, which would overflow in sizes computed from it.
        narrow = {
            name: before[name] for name in self._allowed if isinstance(before[name], np.number)
        }
        self.__dict__.update({name: value.item() for name, value in narrow.items()})
        given = before.get("random_state")
        luck = given.get_state() if isinstance(given, np.random.RandomState) else None
        try:
            return method(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            if luck is not None:
                before["random_state"].set_state(luck)
            raise
        finally:
            self.__dict__.update(narrow)

    @wraps(method)
    def fit(self: "Estimator", *args: Any, **kwargs: Any) -> Any:
        title = type(self).__name__
        check_parameters(title, vars(self), self._allowed)
        with checkpointed(title, self.get_params(deep=False)):
            return restart_if_lost(title, lambda: attempt(self, *args, **kwargs))

    return cast(Method, fit)


class Estimator(BaseEstimator):
    """Turns a user's arguments into what the engine takes."""

    _allowed: ClassVar[Mapping[str, Allowed]] = {}
    _accepts_sparse: ClassVar[bool] = False

    n_features_in_: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._accepts_sparse
        return tags

    def _match_columns(self, X: Any, n_columns: int, *, reset: bool) -> None:
        header = inputs.header(X)
        columns = np.empty((0, n_columns)) if header is None else header
        validate_data(self, columns, reset=reset, skip_check_array=True)

    def _training_matrix(self, X: Any, *, reset: bool = True) -> Any:
        """X with known chunks, for `_rows`. With `reset`, its columns become the model's."""
        return self._whole_matrix(X, X, reset)

    def _whole_matrix(self, numbers: Any, X: Any, reset: bool) -> Any:
        owner = type(self).__name__
        matrix = inputs.as_whole_matrix(numbers, owner, accept_sparse=self._accepts_sparse)
        self._match_columns(X, matrix.shape[1], reset=reset)
        lineage_of(matrix)  # A checkpoint is named after X, and a seed may be drawn before a pass.
        return matrix

    def _new_matrix(self, X: Any) -> Any:
        """X for a fitted model, as `map_rows` takes it. Nothing is computed."""
        check_is_fitted(self)
        matrix = inputs.as_matrix(X, type(self).__name__, accept_sparse=self._accepts_sparse)
        self._match_columns(X, matrix.shape[1], reset=False)
        return matrix

    def _scoring_matrix(self, X: Any) -> Any:
        """X for a pass of a fitted model."""
        check_is_fitted(self)
        return self._training_matrix(X, reset=False)

    @staticmethod
    def _rows(X: Any, codes: Any = None, sample_weight: Any = None) -> Rows:
        return open_rows(X, codes, inputs.as_weights(sample_weight, X.shape[0]))

    def _require_rows(self, n_rows: int, parameter: str) -> None:
        needed = getattr(self, parameter)
        if not isinstance(needed, str) and n_rows < needed:
            raise ValueError(
                f"n_samples={n_rows} should be >= {parameter}={needed}. "
                f"Give more rows, or lower {parameter}."
            )

    def _generator(self) -> np.random.Generator:
        return generator(self.random_state)


class Classifier(ClassifierMixin, Estimator):
    classes_: np.ndarray[Any, Any]

    def _labels(self, y: Any, n_rows: int) -> Any:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        return inputs.as_column(y, "y", n_rows)

    def _learn_classes(self, y: Any, n_rows: int) -> Any:
        """Set `classes_`, and return y as codes."""
        y = self._labels(y, n_rows)
        self.classes_ = labels.find_classes(y)
        return labels.encode(y, self.classes_)

    def _scored(self, y: Any) -> Any:
        """The rows that count in `score`."""
        return True

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that `predict` gets right, in one pass."""
        predicted = inputs.with_known_chunks(self.predict(X))
        y = self._labels(y, len(predicted))
        right = labels.encode(predicted, self.classes_) == labels.encode(y, self.classes_)
        weights = inputs.as_weights(sample_weight, len(predicted))
        counted = np.ones_like(right) * self._scored(y) * (1 if weights is None else weights)
        accuracy = (right * counted).sum() / counted.sum()
        return float(accuracy.compute() if isinstance(accuracy, da.Array) else accuracy)
