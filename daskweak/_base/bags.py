"""The base classes of estimators whose samples are bags."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.bags.bag_samples import choose_bags
from daskweak._algorithms.linear.solver import totals_by_class
from daskweak._base import inputs, stored_order
from daskweak._base.estimator import Classifier, Estimator
from daskweak._data.bag_values import in_order_of
from daskweak._data.bags import Bags
from daskweak._data.columns import listing
from daskweak._engine import checked_weights, map_rows, open_rows
from daskweak._types import Float64s, Ints, Matrix, Values


def _as_bags(bags: Any) -> Bags:
    if isinstance(bags, Bags):
        return bags
    if getattr(bags, "ndim", None) == 2:
        raise ValueError(
            f"Expected bags, but got one table of shape {bags.shape}. Group its rows with "
            "Bags.from_instances or Bags.from_frame, or pass a list with an array for each bag."
        )
    return Bags.from_arrays(bags)


class BagEstimator(Estimator):
    """Takes `Bags`, or a list with a 2-D array for each bag, where other estimators take X."""

    takes_bags: ClassVar[bool] = True
    _bag_positions: ClassVar[tuple[str, ...]] = ()  # fitted attributes that number training bags

    def __init_subclass__(cls, **kwargs: Any) -> None:
        for name in vars(cls).keys() & stored_order.DECORATORS.keys():
            setattr(cls, name, stored_order.DECORATORS[name](vars(cls)[name]))
        super().__init_subclass__(**kwargs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _training_bags(self, bags: Any) -> Bags:
        bags = _as_bags(bags)
        self._training_matrix(bags.instances)
        if bags.feature_names:
            self.feature_names_in_ = np.array(bags.feature_names, object)
        return bags

    def _new_bags(self, bags: Any) -> Bags:
        check_is_fitted(self)
        bags = _as_bags(bags)
        self._new_matrix(bags.instances)
        known = list(getattr(self, "feature_names_in_", []))
        if known and bags.feature_names not in (None, known):
            raise ValueError(
                f"The bags have the features {listing(bags.feature_names)}, but the model was "
                f"fitted on {listing(known)}. Build them with features=model.feature_names_in_."
            )
        return bags

    def _match_columns(self, X: Any, n_columns: int, *, reset: bool) -> None:
        # Names are the bags', not those of X, so scikit-learn would always miss them.
        if reset or n_columns != self.n_features_in_:
            super()._match_columns(X, n_columns, reset=reset)

    @staticmethod
    def _bag_rows(bags: Bags, n_derived: int = 0) -> BagRows:
        """In blocks short enough to derive so many features from each instance."""
        effort = max(n_derived / bags.instances.shape[1], 1)
        return BagRows(open_rows(bags.instances, effort=effort), bags.offsets)

    @staticmethod
    def _bag_column(values: Any, name: str, n_bags: int) -> Values:
        if np.shape(values)[:1] != (n_bags,):
            raise ValueError(
                f"{name} has shape {np.shape(values)}, but there are {n_bags} bags. "
                "Give one value for each bag."
            )
        return np.asarray(inputs.as_column(values, name, n_bags))

    def _bag_weights(self, sample_weight: Any, n_bags: int) -> Float64s:
        if sample_weight is None:
            return np.ones(n_bags)
        weights = checked_weights(self._bag_column(sample_weight, "sample_weight", n_bags))
        if not weights.any():
            raise ValueError("sample_weight is 0 for every bag. At least one must be positive.")
        return weights

    def _map_instances(
        self,
        function: Callable[[Matrix], Values],
        bags: Any,
        dtype: DTypeLike,
        width: int | None = None,
    ) -> Any:
        """`function` of each block of instances: lazy for `Bags`, NumPy for a list."""
        result = map_rows(function, self._new_bags(bags).instances, dtype, width)
        return result if isinstance(bags, Bags) else result.compute()


class BaseBagClassifier(BagEstimator, Classifier):
    def _bag_labels(self, bags: Bags, y: Any) -> Values:
        if y is None and bags.labels is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None and the "
                "bags have no labels. Give one label for each bag."
            )
        y = in_order_of(bags.ids, bags.labels if y is None else y, "y")
        if np.shape(y)[1:] not in ((), (1,)):
            raise ValueError(
                f"y has shape {np.shape(y)}, but {type(self).__name__} takes one class for each "
                "bag. For sets of labels, use MIMLBoost or MIMLSVM."
            )
        return self._bag_column(y, "y", len(bags))

    def _at_most(
        self, n_bags: int, bags: Bags, codes: Ints, weights: Float64s, seed: int
    ) -> tuple[Bags, Ints, Float64s]:
        """So many bags, none without weight, and weighted so that the classes keep their shares."""
        counted, n_classes = np.where(weights > 0, codes, -1), len(self.classes_)
        kept = choose_bags(np.ones(len(bags), np.int64), n_bags, seed, counted)
        if len(kept) == len(bags):
            return bags, codes, weights
        totals = totals_by_class(codes, weights, n_classes)
        codes, weights = codes[kept], weights[kept]
        gains = totals / totals_by_class(codes, weights, n_classes)
        return bags[kept], codes, weights * gains[codes]

    def score(self, bags: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of bags that `predict` gets right. y defaults to their own labels."""
        bags = self._new_bags(bags)
        return super().score(bags, self._bag_labels(bags, y), sample_weight)
