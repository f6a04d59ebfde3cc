"""Whatever users pass for ids, labels and groups, as an array with an entry for each bag."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from daskweak._types import Values


def as_values(values: list[Any]) -> Values:
    """Numbers as numbers, and anything else as objects: NumPy would turn 1 beside "a" into "1"."""
    array = np.array(values)
    return array if array.dtype.kind in "biuf" else np.array(values, dtype=object)


def per_bag(values: Any, name: str, n_bags: int) -> Values:
    try:
        array = _as_array(values)
    except ValueError:
        raise ValueError(
            f"{name} holds lists of different lengths. For sets of labels, give a matrix of 0 and "
            "1, as scikit-learn's MultiLabelBinarizer makes it."
        ) from None
    max_ndim = 2 if name == "labels" else 1
    if not 1 <= array.ndim <= max_ndim or len(array) != n_bags:
        raise ValueError(
            f"{name} has shape {array.shape}, but there are {n_bags} bags. Give one for each bag."
        )
    return array


def _as_array(values: Any) -> Values:
    array = values.toarray() if sparse.issparse(values) else np.asarray(values)
    is_list_with_text = array.dtype.kind == "U" and isinstance(values, list | tuple)
    if is_list_with_text and array.ndim == 1 and not all(isinstance(v, str) for v in values):
        return np.array(values, object)
    # A frame whose columns differ in type, such as booleans beside integers, gives objects.
    return as_values(array.tolist()) if array.dtype == object and array.ndim == 2 else array


def in_order_of(ids: Values, values: Any, name: str) -> Any:
    """A result of pandas' `groupby` is sorted by id, and by position would go to other bags."""
    values = pd.Series(values).rename_axis("bag") if isinstance(values, Mapping) else values
    if not isinstance(values, pd.Series | pd.DataFrame):
        return values
    index = values.index
    has_numbers = pd.api.types.is_integer_dtype(index)
    if not index.is_unique:
        return values
    # Unnamed whole numbers are pandas' own row numbers, unless they are just the ids.
    if has_numbers and index.name is None:
        numbers = set(index)
        if numbers != set(ids.tolist()) or numbers == set(range(len(ids))):
            return values
    found = (places := index.get_indexer(pd.Index(ids))) >= 0
    if found.any() and not found.all() and not has_numbers:
        raise ValueError(
            f"{name} is indexed by bag, but lacks bag {ids[~found].item(0)!r}. Add it."
        )
    return values.iloc[places] if found.all() else values
