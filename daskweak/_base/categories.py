"""Text and categorical columns, of frames and of arrays, as codes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from numbers import Real
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from daskweak._base import inputs
from daskweak._base.estimator import Estimator
from daskweak._data.records import stored
from daskweak._engine import retrying
from daskweak._types import Float64s, Values

UNSEEN = -1
_MOST_CATEGORIES = 100_000


def _as_table(X: Any) -> Any:
    """A pandas or dask frame, or a NumPy or dask array. Anything else comes back as it is."""
    if isinstance(X, list | tuple):
        return np.array(X, object) if np.array(X).dtype.kind not in "biufc" else np.array(X)
    if hasattr(X, "columns") or (lazy := inputs.as_lazy(X)) is None:
        return X
    return lazy.rechunk({1: -1}) if lazy.ndim == 2 else lazy


def _holds_numbers(kind: Any) -> bool:
    return pd.api.types.is_numeric_dtype(kind) and not pd.api.types.is_bool_dtype(kind)


def _text_columns(table: Any) -> list[int]:
    if hasattr(table, "columns"):
        return [i for i, kind in enumerate(table.dtypes) if not _holds_numbers(kind)]
    is_text = getattr(table, "ndim", 0) == 2 and table.dtype.kind in "OSTU"
    return list(range(table.shape[1])) if is_text else []


def _plain(value: Any) -> Any:
    """A value that a model can store. Dates and the like become their text."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if isinstance(value, int | float) else str(value)


def _factorize(part: Any, column: int) -> tuple[Values, list[Any]]:
    """The column as positions in its values. Those end with None, which -1 so stands for."""
    values = part.iloc[:, column] if isinstance(part, pd.DataFrame) else part[:, column]
    positions, distinct = pd.factorize(values)
    return positions, [*map(_plain, distinct), None]


def _distinct(part: Any, columns: list[int]) -> dict[int, set[Any]]:
    found = {}
    for column in columns:
        positions, values = _factorize(part, column)
        found[column] = set(values if (positions < 0).any() else values[:-1])
    return _united(found, {})


def _united(left: dict[int, set[Any]], right: dict[int, set[Any]]) -> dict[int, set[Any]]:
    both = {column: values | right.get(column, set()) for column, values in left.items()}
    for column, values in both.items():
        if len(values) > _MOST_CATEGORIES:
            raise ValueError(
                f"Column {column} of X has more than {_MOST_CATEGORIES:,} different values, too "
                "many for categories. Drop it if it holds ids, or convert it to numbers."
            )
    return both


def _rank(value: Any) -> tuple[int, Any]:
    return (2, 0) if value is None else (0, value) if isinstance(value, Real) else (1, value)


@stored("categories")
@dataclass(frozen=True)
class Categories:
    """The values of each column that holds no numbers, by its position; a code indexes them.

    They are sorted, and end with None if the column has missing values, which so are a category.
    """

    values: dict[int, list[Any]]

    @staticmethod
    def of(X: Any) -> Categories:
        """One pass, if X has such columns."""
        table = _as_table(X)
        if not (columns := _text_columns(table)):
            return Categories({})
        if dask.is_dask_collection(table):
            parts = table.to_delayed()
            parts = parts.ravel() if isinstance(table, da.Array) else parts
            tasks = [dask.delayed(_distinct)(part, columns) for part in parts]
            with retrying():
                found = dask.compute(*tasks)
        else:
            found = (_distinct(table, columns),)
        return Categories({i: sorted(v, key=_rank) for i, v in reduce(_united, found).items()})

    def encode(self, X: Any) -> Any:
        """X with codes in those columns, and `UNSEEN` for other values. It is lazy if X is."""
        table = _as_table(X)
        if not self.values or getattr(table, "ndim", 0) != 2:
            return X
        empty = np.empty((0, len(table.columns) if hasattr(table, "columns") else table.shape[1]))
        if isinstance(table, da.Array):
            return table.map_blocks(self._codes, meta=empty)
        if dask.is_dask_collection(table):
            return inputs.from_partitions(table, self._codes, empty)
        return self._codes(table)

    def _codes(self, part: Any) -> Float64s:
        codes = np.empty(part.shape)
        for column in range(part.shape[1]):
            if column in self.values:
                positions, values = _factorize(part, column)
                known = {value: code for code, value in enumerate(self.values[column])}
                codes[:, column] = np.array([known.get(v, UNSEEN) for v in values])[positions]
            else:
                codes[:, column] = _numbers(part, column)
        return codes


def _numbers(part: Any, column: int) -> Float64s:
    values = part.iloc[:, column] if isinstance(part, pd.DataFrame) else pd.Series(part[:, column])
    try:
        return values.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        raise ValueError(
            f"Column {column} of X holds {values.dtype}, but was learnt as numbers. Convert it."
        ) from None


class CategoricalEstimator(Estimator):
    """Where `_takes_categories`, its matrices have codes for the columns that hold no numbers."""

    _categories: Categories

    @property
    def _takes_categories(self) -> bool:
        return True

    def _training_matrix(self, X: Any, *, reset: bool = True) -> Any:
        if reset:
            self._categories = Categories.of(X) if self._takes_categories else Categories({})
        return self._whole_matrix(self._categories.encode(X), X, reset)

    def _new_matrix(self, X: Any) -> Any:
        check_is_fitted(self)
        owner, codes = type(self).__name__, self._categories.encode(X)
        matrix = inputs.as_matrix(codes, owner, accept_sparse=self._accepts_sparse)
        self._match_columns(X, matrix.shape[1], reset=False)
        return matrix
