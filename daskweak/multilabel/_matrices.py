"""A user's y as a boolean matrix with a column for each label."""

from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from scipy import sparse

from daskweak._base import inputs
from daskweak._engine import open_column
from daskweak._types import Bools, Ints, Values

_HOW_TO_MAKE_ONE = "scikit-learn's MultiLabelBinarizer makes one from lists of labels."


def as_label_matrix(y: Any, n_samples: int) -> Any:
    """y as a checked 0/1 matrix, lazy if y is; None if it has one class a sample instead."""
    if sparse.issparse(y):
        y = y.toarray()
    elif hasattr(y, "to_dask_array"):
        y = y.to_dask_array(lengths=True) if y.ndim == 2 else None
    elif not isinstance(y, da.Array):
        y = _in_memory(y)
    if y is None or y.ndim < 2:
        return None
    y = inputs.with_known_chunks(y)
    if y.ndim > 2 or y.shape[0] != n_samples or y.shape[1] == 0:
        raise ValueError(
            f"y has shape {y.shape}, but there are {n_samples} samples. "
            "Give a row for each, with a column for each label."
        )
    odd = open_column(y).reduce(_first_odd, merge=lambda left, right: left or right)
    if not odd:
        return y
    if y.shape[1] == 1:
        return None
    raise ValueError(
        f"y holds {odd[0]!r} in column {odd[1]}, but a matrix of labels has only 0 and 1. "
        f"For -1 and +1, pass y > 0; {_HOW_TO_MAKE_ONE}"
    )


def _in_memory(y: Any) -> Values:
    try:
        array = np.asarray(y)
    except ValueError:  # Lists of different lengths.
        array = np.fromiter(y, object)
    if array.ndim == 1 and len(array) and pd.api.types.is_list_like(array[0]):
        raise ValueError(
            f"y holds collections such as {array[0]!r}. Give a matrix of 0 and 1 with a column "
            f"for each label: {_HOW_TO_MAKE_ONE}"
        )
    return np.where(np.ma.getmaskarray(y), np.nan, array) if np.ma.is_masked(y) else array


def _first_odd(Y: Values) -> tuple[Any, ...]:
    """The first value that is neither 0 nor 1, and its column."""
    known = np.where(pd.isna(Y), np.nan, Y) if Y.dtype == object else Y
    odd = np.flatnonzero((known != 0) & (known != 1))
    return (Y.item(odd[0]), int(odd[0]) % Y.shape[1]) if len(odd) else ()


def _one_hot(codes: Ints, n_classes: int) -> Bools:
    return codes[:, None] == np.arange(n_classes)


def one_hot(codes: Any, n_classes: int) -> Any:
    if not isinstance(codes, da.Array):
        return _one_hot(codes, n_classes)
    chunks = (codes.chunks[0], (n_classes,))
    return codes.map_blocks(_one_hot, n_classes, new_axis=1, chunks=chunks, dtype=bool)
