from collections.abc import Sequence
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from daskweak._algorithms.taxonomy.boxes import Boxes, Limits, grow
from daskweak._base import conditions, fitting, times
from daskweak._base.categories import CategoricalEstimator
from daskweak._base.parameters import AUTO, RANDOM_STATE, Allowed, chosen, integer
from daskweak._engine import map_rows, new_seed, require_sample_room, sample, sample_size, warn
from daskweak._types import Float64s

# Besides the columns that set it apart, a rule names a few in which its box is this narrow.
_MOST_DESCRIBED, _NARROW, _MOST_LISTED = 3, 0.5, 5
_LEAST_SAMPLES, _USUAL_SAMPLES, _ROWS_PER_BOX = 1024, 16_384, 256
# A level of the tree costs rows × columns²; beyond this, "auto" takes fewer rows.
_USUAL_WORK = 2**26


class BoxTaxonomy(ClusterMixin, CategoricalEstimator):
    """Logical taxonomy: clusters as boxes, each a rule such as 20 <= age <= 35 and plan == 'free'.

    For tables with columns in different units, or of text and categories, where a cluster has to be
    explained. It needs no distance and no scaling. Clusters that only a slanted border parts are
    beyond it.

    Boxes are cut in two, one at a time, where that most concentrates the rows in a small volume.
    The cuts are found on a sample, in time that grows with the square of the number of columns. A
    second pass shrinks each box to all of its rows.

    Parameters
    ----------
    n_clusters : int
    min_samples_leaf : int
        The fewest rows of the sample in a box. It is lowered if X is too short for it.
    max_samples : int or "auto"
        The size of the sample. "auto" is 16,384, or more for many clusters and fewer for many
        columns. With no more rows in X, every cut is tried and the fit is not random.
    random_state : int, RandomState or None

    Attributes
    ----------
    rules_ : list of str
        Each box in the syntax of `pandas.DataFrame.query`, which picks exactly its rows from X. The
        names are those of the columns, or else x0, x1, ...
    labels_ : array (n_samples,)
        For dask input, a lazy recipe over X.
    lower_, upper_ : arrays (n_clusters_, n_features)
        The boxes' corners; NaN in categorical columns, and microseconds (since 1970) for times.
    categories_ : list of dict
        For each box, the values that it has in each categorical column, by the column's name.
    sizes_, volumes_ : arrays (n_clusters_,)
        Each box's rows, and its share of the volume of the box around all rows.
    cost_ : float
        The sum of `volumes_`.
    n_clusters_
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_clusters": integer(1),
        "min_samples_leaf": integer(1),
        "max_samples": AUTO | integer(1),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        min_samples_leaf: int = 5,
        max_samples: int | str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_samples_leaf = min_samples_leaf
        self.max_samples = max_samples
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the boxes."""
        X, k = _with_numbers_unboxed(X), self.n_clusters
        self._times = times.kinds(X)
        X = self._training_matrix(times.as_numbers(X))
        self._require_rows(X.shape[0], "n_clusters")
        rows = self._rows(X)
        affordable = min(max(_USUAL_WORK // rows.n_features**2, _LEAST_SAMPLES), _USUAL_SAMPLES)
        size = chosen(self.max_samples) or sample_size(rows, max(affordable, _ROWS_PER_BOX * k), k)
        require_sample_room(rows, size, "max_samples" if chosen(self.max_samples) else "n_clusters")
        rows = rows.hold_if_fits()
        data = sample(rows, size, new_seed(self._generator()))
        n_categories = {column: len(values) for column, values in self._categories.values.items()}
        least = max(min(self.min_samples_leaf, len(data) // (2 * k)), 1)
        self._tree = grow(data, n_categories, k, least)
        self._keep(rows.reduce(Boxes.of, self._tree, n_categories))
        self.labels_ = map_rows(self._tree.leaves, X, np.int32)
        if self.n_clusters_ < k:
            warn(
                f"Only {self.n_clusters_} of the {k} boxes could be made. X may have too few "
                "distinct rows: lower n_clusters, or min_samples_leaf.",
                ConvergenceWarning,
            )
        return self

    def predict(self, X: Any) -> Any:
        """The box of each row. Between boxes it goes by the cuts, which are midway."""
        X = self._new_matrix(times.as_numbers(X))
        return map_rows(self._tree.leaves, X, np.int32)

    def rules(self, feature_names: Sequence[str] | None = None) -> list[str]:
        """`rules_`, with other names for the columns."""
        check_is_fitted(self)
        names, keys = conditions.column_names(self, feature_names), conditions.column_names(self)

        def condition(box: int, column: int, limits: tuple[float, float]) -> str:
            if (values := self.categories_[box].get(keys[column])) is not None:
                return conditions.among(names[column], values)
            corners = self.lower_[box, column].item(), self.upper_[box, column].item()
            if kind := self._times.get(column):
                return conditions.during(names[column], *(times.as_text(t, kind) for t in corners))
            return conditions.between(names[column], *corners, limits)

        return [
            " and ".join(condition(box, *each) for each in sorted(columns.items()))
            for box, columns in enumerate(self._mentioned)
        ]

    def _keep(self, boxes: Boxes) -> None:
        names, sides = conditions.column_names(self), boxes.sides
        self.n_clusters_, self.sizes_ = len(self._tree), boxes.sizes
        is_numeric = [column not in boxes.present for column in range(len(names))]
        self.lower_, self.upper_ = np.where(is_numeric, [boxes.lower, boxes.upper], np.nan)
        self.categories_ = [
            {
                names[column]: list(compress(values, boxes.present[column][box]))
                for column, values in self._categories.values.items()
            }
            for box in range(self.n_clusters_)
        ]
        self.volumes_ = sides.prod(axis=1)
        self.cost_ = float(self.volumes_.sum())
        for column, seen in boxes.present.items():
            sides[seen.sum(axis=1) > _MOST_LISTED, column] = 1
        limits = self._tree.limits()
        self._mentioned = [_mentioned(sides[box], limits[box]) for box in sorted(limits)]
        self.rules_ = self.rules()


def _mentioned(sides: Float64s, tested: Limits) -> Limits:
    """The columns of a box's rule, and how far their bounds may be rounded."""
    by_side = np.argsort(sides, kind="stable").tolist()
    narrow = [column for column in by_side if column not in tested and sides[column] <= _NARROW]
    described = narrow[:_MOST_DESCRIBED] if tested else by_side[:1]
    return tested | dict.fromkeys(described, (-np.inf, np.inf))


def _with_numbers_unboxed(X: Any) -> Any:
    """Beside text, an array or a list holds numbers as objects, which would pass for categories.

    An array of bools would pass for numbers.
    """
    values = np.array(X, object) if isinstance(X, list | tuple) else X
    if isinstance(values, np.ndarray) and values.dtype.kind in "Ob" and values.ndim == 2:
        X = pd.DataFrame(values)
    return X.infer_objects() if isinstance(X, pd.DataFrame) else X
