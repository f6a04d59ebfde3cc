"""Rows or bags with the labels that there are, and fits on those of them that a method can use."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from daskweak._base.labels import UNLABELLED, encode, find_labelled_classes
from daskweak._data.bags import Bags
from daskweak._data.blocks import as_row_blocks
from daskweak._types import Bools, Values


def last_step(model: Any) -> Any:
    return last_step(model[-1]) if isinstance(model, Pipeline) else model


def prepared(model: Any, X: Any) -> Any:
    """X as the last step of a pipeline gets it."""
    if not isinstance(model, Pipeline):
        return X
    return prepared(model[-1], model[:-1].transform(X) if len(model) > 1 else X)


@contextmanager
def names_matched() -> Iterator[None]:
    """For a matrix whose columns were picked from a table by the model's own names."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        yield


def is_supervised(model: Any) -> bool:
    """Whether it needs a label for every row that it sees."""
    method = last_step(model)
    return get_tags(method).target_tags.required and not hasattr(method, "unlabelled")


def _has_label(y: Values) -> Bools:
    if y.ndim == 2:
        return np.asarray(pd.notna(y).all(axis=1))
    return ~pd.Series(y, dtype=object).isin(["", b""]).to_numpy() & pd.notna(y)


@dataclass(frozen=True)
class Training:
    X: Any
    y: da.Array | None
    """A missing value, or a row of them, is no label."""
    names: list[Any] | None = None
    """Those of a matrix's columns."""

    @staticmethod
    def of_bags(bags: Bags) -> Training:
        y = None if bags.labels is None else as_row_blocks(bags.labels)
        return Training(bags, y, bags.label_names)

    @property
    def labelled(self) -> da.Array:
        assert self.y is not None
        axes = list(range(1, self.y.ndim))
        return self.y.map_blocks(_has_label, drop_axis=axes, meta=np.empty(0, bool))

    def labelled_for(self, model: Any) -> da.Array:
        """The rows with a label for this model, to which a mark such as -1 may be none."""
        assert self.y is not None
        if self.y.ndim == 2 or is_supervised(model):
            return self.labelled
        return encode(self.y, find_labelled_classes(self.y, model.unlabelled)) != UNLABELLED

    def where(self, mask: Any) -> Training:
        """Only these rows. It takes a pass over the mask, and none over X."""
        mask = as_row_blocks(mask)
        y = None if self.y is None else _rows_where(self.y, mask)
        if y is not None and len(y) == len(mask):
            return self
        is_lazy = isinstance(self.X, da.Array)
        X = _rows_where(self.X, mask) if is_lazy else self.X[np.asarray(mask)]
        return replace(self, X=X, y=y)

    def fit(self, model: Any, **arguments: Any) -> Any:
        """A supervised method sees only the labelled rows."""
        if self.y is None:
            return model.fit(self.X, **arguments)
        seen = self.where(self.labelled) if is_supervised(model) else self
        assert seen.y is not None
        if not len(seen.y):
            raise ValueError("No row has a label. Label at least one of each class.")
        y: Any = seen.y if isinstance(seen.X, da.Array) else seen.y.compute()
        if self.names is not None:
            y = _as_frame(y.astype(np.int8), self.names)
        return model.fit(seen.X, y, **arguments)


def _rows_where(array: da.Array, mask: da.Array) -> da.Array:
    mask = mask.rechunk(array.chunks[:1])
    heights = dask.compute(*map(dask.delayed(np.count_nonzero), mask.to_delayed()))
    chosen = array[mask]
    return da.Array(chosen.dask, chosen.name, (heights, *array.chunks[1:]), meta=chosen._meta)


def _as_frame(matrix: Any, names: list[Any]) -> Any:
    """A model keeps the names of a frame's columns."""
    if isinstance(matrix, np.ndarray):
        return pd.DataFrame(matrix, columns=names)
    import dask.dataframe as dd  # Slow to import, and needed for nothing else.

    return dd.from_dask_array(matrix, columns=names)
