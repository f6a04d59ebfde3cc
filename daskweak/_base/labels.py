"""Class labels of any kind as codes 0, 1, ..., with -1 for a row that has none."""

import operator
from collections.abc import Hashable, Iterable
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd

from daskweak._base.parameters import AUTO
from daskweak._engine import open_column, warn
from daskweak._types import Ints, Values

UNLABELLED = -1

# Fractions can name classes, but more kinds than this are a measurement.
_MOST_FRACTIONAL_CLASSES = 20
_MAY_MEAN_NOTHING = {"-1", "-1.0", "-", "?", "na", "n/a", "nan", "none", "null", "unknown"}


def _distinct(y: Values) -> set[Any]:
    """The values in y, with None for any kind of missing one."""
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    values = pd.unique(y.astype(object) if y.dtype.kind in "STU" else y)
    distinct = {None if pd.isna(value) or value in ("", b"") else value for value in values}
    _refuse_measurements(distinct)
    return distinct


def _refuse_measurements(values: set[Any]) -> None:
    numbers = np.array([value for value in values if isinstance(value, float | np.floating)])
    if np.isinf(numbers).any():
        raise ValueError("y contains infinity, which is no class. Relabel or drop those rows.")
    if len(numbers) > _MOST_FRACTIONAL_CLASSES and (numbers % 1).any():
        raise ValueError(
            "Unknown label type: continuous. y must hold class labels; bin a measurement first."
        )


def _in_order(values: set[Any], dtype: np.dtype[Any]) -> Values:
    try:
        ordered = sorted(values)
    except TypeError:
        kinds = " and ".join(sorted({type(value).__name__ for value in values}))
        raise ValueError(f"y mixes {kinds} labels. Convert them to one type.") from None
    # Objects that are all numbers were only boxed to make room for missing values.
    unbox = dtype.kind == "O" and not isinstance(ordered[0], str)
    return np.array(ordered, None if unbox else dtype)


def _values_in(y: Any) -> set[Any]:
    values: set[Any] = open_column(y).reduce(_distinct, merge=operator.or_)
    _refuse_measurements(values)
    return values


def find_classes(y: Any) -> Values:
    """The sorted classes of a y in which every row has a label. One pass over y alone."""
    values = _values_in(y)
    if None in values:
        raise ValueError(
            "y contains NaN or missing labels. Drop those rows, or use an estimator from "
            "daskweak.semi_supervised."
        )
    return _in_order(values, y.dtype)


def _unlabelled_markers(unlabelled: Any, labels: Iterable[Any]) -> set[Any]:
    """The values that mean "no label" among these: see `unlabelled` in `LabelPropagation`."""
    if not isinstance(unlabelled, Hashable):
        raise ValueError(f"unlabelled={unlabelled!r} is no label. In YAML, quote it, as in '?'.")
    if not AUTO.contains(unlabelled):
        return {None, unlabelled}
    signs = set(labels) - {None} in ({-1, 1}, {"-1", "1"}, {"-1", "+1"})
    return {None} if signs else {None, -1, "-1"}


def find_labelled_classes(y: Any, unlabelled: Any, known: Values | None = None) -> Values:
    """The sorted classes of a partly labelled y. If `known` ones are given, they settle "auto"."""
    values = _values_in(y)
    markers = _unlabelled_markers(unlabelled, values if known is None else known)
    suspects = [value for value in values if str(value).lower() in _MAY_MEAN_NOTHING]
    if suspects and known is None and markers.isdisjoint(values) and AUTO.contains(unlabelled):
        warn(
            f"Every row of y has a label, as {str(suspects[0])!r} counts as a class. If it means "
            "no label, give it as the parameter unlabelled. If it is a class, set unlabelled=None."
        )
    values -= markers
    if not values:
        raise ValueError(
            f"y has no labelled row (with unlabelled={unlabelled!r}). "
            "Label at least one row of each class."
        )
    return _in_order(values, y.dtype)


def _encode(y: Values, classes: Values) -> Ints:
    codes, values = pd.factorize(y.astype(object) if y.dtype.kind in "STU" else y)
    position = {label: code for code, label in enumerate(classes)}
    known = [position.get(value, UNLABELLED) for value in values]
    return np.array([*known, UNLABELLED], np.int32)[codes]


def encode(y: Any, classes: Values) -> Any:
    """Each row's position in `classes`, or -1. Lazy if y is."""
    if isinstance(y, da.Array):
        return y.map_blocks(_encode, classes, meta=np.empty(0, np.int32))
    return _encode(y, classes)
