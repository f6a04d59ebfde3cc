"""A table of numbers, categories, dates and empty cells, as a matrix with sensible distances."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from daskweak._algorithms.filling import FITTED_ROWS, Filling
from daskweak._algorithms.taming import placeholder
from daskweak._base import Estimator, fitting
from daskweak._base.parameters import integer
from daskweak._data.records import stored
from daskweak._engine import stack, warn
from daskweak._types import Bools, Float32s, Values
from daskweak.tables import _encodings, _kinds
from daskweak.tables._partitions import Table
from daskweak.tables._shift import Profile, Shift
from daskweak.tables._survey import Column, Survey
from daskweak.tables._wording import counted

_MOST_REASONS = 12


@stored("table-encoding")
@dataclass(frozen=True)
class _Recipe:
    """How each column is read and encoded."""

    kinds: dict[str, str]
    encodings: dict[str, list[_encodings.Encoding]]

    @property
    def names(self) -> list[str]:
        return [
            name + suffix
            for name, encodings in self.encodings.items()
            for encoding in encodings
            for suffix in encoding.suffixes
        ]

    @property
    def marks(self) -> Bools:
        """The columns that only say that a cell is empty."""
        flat = [encoding for encodings in self.encodings.values() for encoding in encodings]
        return np.array([isinstance(e, _encodings.Emptiness) for e in flat for _ in e.suffixes])

    def with_gaps(self, values_of: Callable[[str], Any], n_rows: int) -> Float32s:
        X, start = np.empty((n_rows, len(self.names)), np.float32), 0
        for name, encodings in self.encodings.items():
            values = values_of(name)
            for encoding in encodings:
                block = encoding(values, name)
                X[:, start : start + block.shape[1]] = block
                start += block.shape[1]
        return X


def _encode(part: pd.DataFrame, recipe: _Recipe, filling: Filling) -> Float32s:
    X = recipe.with_gaps(lambda name: _kinds.read(part[name], recipe.kinds[name]), len(part))
    filling.fill(X)
    return X


class TableEncoder(TransformerMixin, Estimator):
    """Makes a table numeric, so that no column rules the distances between its rows.

    Numbers and dates get a spread of 1, without their skew and their wild values. Two categories
    lie 1 apart. An empty cell is filled from similar rows, and marked. Columns of names or ids and
    constant ones are left out, with a warning.

    A fit takes at most two passes over a dask frame, and holds a sample of about 20,000 rows.

    Parameters
    ----------
    max_categories : int
        The most categories of a column that are told apart. The rarer ones are pooled.

    Attributes
    ----------
    kinds_ : dict
        How each column in use is read: as "number", "date", "duration", "category" or "vector".
    left_out_ : dict
        The other columns, each with the reason.
    """

    _allowed: ClassVar = {"max_categories": integer(1)}

    def __init__(self, max_categories: int = 32) -> None:
        self.max_categories = max_categories

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the columns of a pandas or dask frame, or of a 2-D array."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit`, then `transform`. A lazy result has known chunks, which saves a pass later."""
        return self._transform(self._fit(X))

    def transform(self, X: Any) -> Any:
        """A float32 matrix: lazy for a dask frame, with a chunk for each partition.

        Columns are matched by name, and read as they were at the fit. Others are ignored.
        """
        check_is_fitted(self)
        return self._transform(Table.of(X).as_fitted(self._columns, self.kinds_, "TableEncoder"))

    def compare(self, X: Any) -> Shift:
        """How the columns of X differ from those at the fit. It takes passes as `fit` does."""
        check_is_fitted(self)
        return self._profile.compare(X)

    def get_feature_names_out(self, input_features: Any = None) -> Values:
        """Such as "spend", "spend is empty", "plan=pro", "city is rare" and "embedding[0]"."""
        check_is_fitted(self)
        recipe = self._recipe
        if input_features is not None:
            given = [str(name) for name in input_features]
            is_named = hasattr(self, "feature_names_in_")
            if len(given) != len(self._columns) or (is_named and given != self._columns):
                raise ValueError("input_features is not equal to the columns at the fit.")
            names = dict(zip(self._columns, given, strict=True))
            recipe = replace(recipe, encodings={names[n]: e for n, e in recipe.encodings.items()})
        return np.array(recipe.names, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @fitting
    def _fit(self, X: Any) -> Table:
        table = Table.of(X).with_heights()
        survey = Survey.of(table)
        chosen = {c.name: _encodings.choose(c, survey, self.max_categories) for c in survey.columns}
        self.left_out_ = {name: why for name, why in chosen.items() if isinstance(why, str)}
        encodings = {name: found for name, found in chosen.items() if isinstance(found, list)}
        used = {column.name: column for column in survey.columns if column.name in encodings}
        self._report(survey, table)

        self.kinds_ = {name: column.kind for name, column in used.items()}
        recipe, n_sampled = _Recipe(self.kinds_, encodings), len(survey.columns[0].values)
        rows = np.arange(0, n_sampled, -(-n_sampled // FITTED_ROWS))
        gapped = recipe.with_gaps(lambda name: used[name].values.take(rows, axis=0), len(rows))
        # By their marks, rows would be nearest to others that lack the same cell.
        self._recipe, self._filling = recipe, Filling.fit(gapped, ~recipe.marks)
        self._profile = Profile.from_survey(survey, list(used.values()))
        self._columns, self.n_features_in_ = table.names, len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if table.has_names:
            self.feature_names_in_ = np.array(table.names, object)
        return table

    def _report(self, survey: Survey, table: Table) -> None:
        for column in survey.columns:
            if doubt := _doubt(column, table.dtypes[column.name]):
                warn(f"Column {column.name!r} is read as text, because {doubt}.")
            if column.kind == "number" and (blank := placeholder(column.values)) is not None:
                warn(f"Column {column.name!r}: {blank:.0f} lies far out, and is read as no value.")
        reasons = [f"{name!r}, as {why}" for name, why in self.left_out_.items()]
        listed = "; ".join(reasons[:_MOST_REASONS]) + "; ..." * (len(reasons) > _MOST_REASONS)
        if len(reasons) == len(survey.columns):
            raise ValueError(
                f"No column is of use, in a table of n_samples={survey.n_rows} rows: {listed}. "
                "Give columns in which rows differ, and which are not their ids."
            )
        if reasons:
            warn(f"TableEncoder leaves out {counted(len(reasons), 'column')}: {listed}.")

    def _transform(self, table: Table) -> Any:
        encoded = table.parts.map(_encode, self._recipe, self._filling)
        if table.is_lazy:
            return encoded.to_array(np.float32, len(self._recipe.names))
        return stack(*encoded.gather())


def _doubt(column: Column, dtype: Any) -> str | None:
    is_by_choice = isinstance(dtype, pd.CategoricalDtype)
    return None if column.kind != "category" or is_by_choice else _kinds.doubt_about(column.values)
