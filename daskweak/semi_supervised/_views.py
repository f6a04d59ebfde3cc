"""Views: the columns of X that each of several learners reads."""

import operator
import re
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from daskweak._base.parameters import NONE, Allowed
from daskweak._data.columns import did_you_mean
from daskweak._types import Ints

VIEWS = NONE | Allowed(
    "a list of two views, each a list of columns, a slice or a mask",
    lambda value: isinstance(value, list | tuple | np.ndarray) and len(value) == 2,
)


def random_views(count: int, n_parts: int, n_features: int, rng: np.random.Generator) -> list[Ints]:
    """Cut the columns into random parts; each view lacks a different one."""
    order, size = rng.permutation(n_features), n_features // n_parts
    return [np.sort(np.delete(order, slice(i * size, (i + 1) * size))) for i in range(count)]


def view_columns(view: Any, n_features: int, names: Iterable[str] | None) -> Ints:
    """The positions of the columns that a user's view stands for."""
    if isinstance(view, Integral):  # Most likely a slice that YAML read as minutes and seconds.
        raise ValueError(
            f"views has the number {view} for a view. Write one column as [{view}], and a slice as "
            'quoted text, such as "10:20".'
        )
    known = {} if names is None else {name: i for i, name in enumerate(names)}
    everything = np.arange(n_features)
    items = list(view) if np.ndim(view) == 1 else [view]
    try:
        if items and all(isinstance(item, bool | np.bool_) for item in items):
            columns = everything[items]
        else:
            columns = np.hstack([everything[:0], *(everything[_index(i, known)] for i in items)])
    except (IndexError, TypeError) as error:
        raise ValueError(
            f"views has {view!r}, which does not select from the {n_features} columns of X: "
            f"{error}. Give positions, a slice, a mask or column names."
        ) from None
    if len(columns) == 0:
        raise ValueError(f"views has {view!r}, which selects no column. Give each at least one.")
    return columns


def _index(item: Any, known: dict[str, int]) -> int | slice:
    if not isinstance(item, str):
        return item if isinstance(item, slice) else operator.index(item)
    if item in known:
        return known[item]
    if span := re.fullmatch(r"(-?\d+)?:(-?\d+)?", item):
        return slice(*(None if end is None else int(end) for end in span.groups()))
    hint = did_you_mean(item, known) if known else "X has no column names, so give positions."
    raise ValueError(f"views names the column {item!r}, which X lacks. {hint}")
