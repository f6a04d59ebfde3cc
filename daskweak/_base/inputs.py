"""Whatever users pass, as one of three things: a NumPy array, a CSR array or a dask array."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, cast
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d

from daskweak._engine import is_sparse, retrying
from daskweak._types import Values


def _is_a(value: Any, module: str, *names: str) -> bool:
    """`isinstance` without the import, which takes long and which any such value has done."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in names))


def header(X: Any) -> Any:
    """Something in memory with the column names of X, if it has any."""
    if _is_a(X, "dask.dataframe", "DataFrame"):
        return pd.DataFrame(columns=X.columns)
    return X if hasattr(X, "columns") else None


def from_partitions(frame: Any, convert: Callable[[Any], Values], empty: Values) -> da.Array:
    shape = (np.nan, *empty.shape[1:])
    parts = [dask.delayed(convert, pure=True)(part) for part in frame.to_delayed()]
    return da.concatenate(
        [da.from_delayed(part, shape, meta=empty) for part in parts], allow_unknown_chunksizes=True
    )


def _require_numeric_columns(frame: Any, also: tuple[Any, ...] = ()) -> None:
    for name, dtype in frame.dtypes.items():
        if not (pd.api.types.is_numeric_dtype(dtype) or dtype in also):
            raise ValueError(
                f"Column {name!r} of X holds {dtype}, not numbers. Drop it, or encode it."
            )


def _frame_values(dtype: np.dtype[Any], frame: pd.DataFrame) -> Values:
    return frame.to_numpy(dtype, na_value=np.nan)


def _series_values(series: pd.Series) -> Values:
    return series.to_numpy(None if isinstance(series.dtype, np.dtype) else object)


def as_lazy(value: Any) -> da.Array | None:
    if _is_a(value, "dask.dataframe", "DataFrame"):
        dtype = np.dtype(np.float32 if set(value.dtypes) == {np.dtype("f4")} else np.float64)
        _require_numeric_columns(value)
        return from_partitions(
            value, partial(_frame_values, dtype), np.empty((0, len(value.columns)), dtype)
        )
    if _is_a(value, "dask.dataframe", "Series"):
        return from_partitions(value, _series_values, _series_values(pd.Series(dtype=value.dtype)))
    if _is_a(value, "zarr", "Array"):
        # dask would name it by its path, and serve a rewritten store from blocks still held.
        return da.from_zarr(value, name=f"from-zarr-{uuid4().hex}")
    return value if isinstance(value, da.Array) else None


def with_known_chunks(array: Any) -> Any:
    """This reads the array once if its chunk sizes are unknown."""
    if isinstance(array, da.Array) and np.isnan(array.shape).any():
        with retrying():
            return array.copy().compute_chunk_sizes()
    return array


def as_matrix(X: Any, owner: str, *, accept_sparse: bool) -> Any:
    """X as a 2-D numeric array. Its values are checked later, block by block."""
    lazy = as_lazy(X)
    if lazy is None:
        if isinstance(X, pd.DataFrame):
            _require_numeric_columns(X, also=(np.dtype(object),))
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(np.result_type(X.dtype, np.float32)), np.nan)
        X = check_array(
            X, accept_sparse="csr", ensure_all_finite=False, estimator=owner, input_name="X"
        )
        X = sparse.csr_array(X) if sparse.issparse(X) else X
    else:
        X = lazy
        if X.ndim != 2:
            raise ValueError(
                f"X must be 2-D, a row for each sample, but has shape {X.shape}. "
                "Reshape your data, with X[:, None] if it has one feature."
            )
        X = with_known_chunks(X) if np.isnan(X.shape[1]) else X
        _require_rows(X, owner)
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X holds {X.dtype}, not real numbers. Encode it as numbers first.")
    if is_sparse(X) and not accept_sparse:
        raise ValueError(
            f"{owner} does not support sparse X. Make it dense, or reduce it with TruncatedSVD."
        )
    return X


def as_whole_matrix(X: Any, owner: str, *, accept_sparse: bool) -> Any:
    """`as_matrix` with known chunks, as a pass over all rows needs them."""
    X = with_known_chunks(as_matrix(X, owner, accept_sparse=accept_sparse))
    _require_rows(X, owner)
    return X


def _require_rows(X: Any, owner: str) -> None:
    if 0 in X.shape:
        missing = "rows" if X.shape[0] == 0 else "columns"
        raise ValueError(f"X has no {missing} (shape {X.shape}); {owner} needs at least one.")


def as_column(values: Any, name: str, n_rows: int) -> Any:
    """A per-row argument, such as y, as a 1-D array with known chunks."""
    column = with_known_chunks(as_lazy(values))
    if column is None:
        if np.isscalar(values):
            raise ValueError(f"{name} is the single value {values!r}. Give one for each row.")
        if np.ma.isMaskedArray(values):
            values = np.where(np.ma.getmaskarray(values), cast(Any, None), values)
        elif isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
            values = _series_values(pd.Series(values))
        elif isinstance(values, list | tuple) and any(isinstance(value, str) for value in values):
            values = np.array(values, object)  # else NumPy would turn nan and -1 into text
        column = column_or_1d(values, input_name=name, warn=True)
    elif column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.shape != (n_rows,):
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but {name} has shape "
            f"{column.shape}. Give one value for each row."
        )
    return column


def as_weights(sample_weight: Any, n_rows: int) -> Any:
    return None if sample_weight is None else as_column(sample_weight, "sample_weight", n_rows)
