"""Whatever users pass for instances and extras, as arrays with a row for each instance."""

from collections.abc import Mapping
from typing import Any

import dask.array as da
import numpy as np
from scipy import sparse

from daskweak._data.blocks import as_row_blocks


def as_rows(array: Any, name: str) -> Any:
    """A NumPy array; or, left unread, a zarr array or a dask array of known length."""
    if isinstance(array, np.ndarray):
        # A masked cell holds no measurement; as NaN it is refused when it is read.
        is_masked = np.ma.is_masked(array)
        return np.where(np.ma.getmask(array), np.nan, array) if is_masked else np.asarray(array)
    if sparse.issparse(array):
        raise ValueError(f"{name} is sparse, and bags are dense. Convert it with toarray().")
    if hasattr(array, "to_dask_array"):
        array = array.to_dask_array(lengths=True)
    if isinstance(array, da.Array):
        return as_row_blocks(array)
    if hasattr(array, "chunks") and not hasattr(array, "to_numpy"):
        return array
    try:
        return np.asarray(array)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths. Make them alike.") from None


def as_matrix(array: Any, name: str) -> Any:
    array = as_rows(array, name)
    if array.ndim != 2:
        raise ValueError(
            f"{name} has shape {array.shape}. It must be 2-D: (n_instances, n_features)."
        )
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} has dtype {array.dtype}. Instances must be numbers.")
    return array


def checked_extras(extras: Mapping[str, Any] | None, n_rows: int) -> dict[str, Any]:
    arrays = {str(k): as_rows(v, f"The extra {k!r}") for k, v in (extras or {}).items()}
    for name, array in arrays.items():
        if array.shape[:1] != (n_rows,):
            raise ValueError(
                f"The extra {name!r} has shape {array.shape}, but there are {n_rows} instances. "
                "Give a row for each."
            )
    return arrays
