"""Checks of the values in a block, made where the block is read."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from daskweak._kernels.matrices import frozen
from daskweak._kernels.scans import all_finite
from daskweak._types import Float64s, Matrix


def working_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """float32 for float32 and float16; float64 for everything else, as in scikit-learn."""
    dtype = np.dtype(dtype)
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


def require_kind(X: Any, declared_sparse: bool) -> None:
    """Methods plan by a dask array's `meta`, which `from_delayed` takes to be dense unless told."""
    if sparse.issparse(X) != declared_sparse:
        kinds = ("dense", "sparse") if declared_sparse else ("sparse", "dense")
        raise ValueError(
            f"X has {kinds[0]} chunks, but its meta says that they are {kinds[1]}. "
            "Pass meta=, an empty chunk of the right kind, where the dask array is made."
        )


def checked_matrix(X: Any, dtype: DTypeLike, first_row: int | None) -> Matrix:
    """X in the form that the kernels take; `first_row` is only for the error message."""
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=dtype)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        values = frozen(X.data)
    else:
        filled = np.ma.filled(X.astype(dtype), np.nan) if np.ma.isMaskedArray(X) else X
        X = frozen(filled, dtype)
        values = X.reshape(-1)
    if all_finite(values):
        return X

    at = int(np.argmin(np.isfinite(values)))
    if sparse.issparse(X):
        row, column = int(np.searchsorted(X.indptr, at, side="right")) - 1, X.indices[at]
    else:
        row, column = divmod(at, X.shape[1])
    kind = "NaN" if np.isnan(values[at]) else "infinity"
    place = f"column {column}" if first_row is None else f"row {first_row + row}, column {column}"
    raise ValueError(f"X contains {kind} at {place}. Drop such rows, or fill in their values.")


def checked_weights(weights: Any) -> Float64s:
    weights = frozen(weights, np.float64)
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        raise ValueError(
            f"sample_weight contains {weights[np.argmin(valid)]}. "
            "Weights must be finite and not negative; give 0 to leave a row out."
        )
    return weights
