"""How values of any kind lie in a zarr array that can grow."""

import json
import math
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import zarr

from daskweak._data.blocks import max_block_rows, rows_per_block
from daskweak._data.zarr_arrays import create_array
from daskweak._locations import Location
from daskweak._types import Values

# A small store's chunks have this much room, so that appending doesn't make countless tiny files.
_ROOMY_ROWS, _ROOMY_BYTES = 2**14, 2**20


def as_json(value: Any) -> Any:
    if value is pd.NA or value is pd.NaT:
        return None
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def needs_json(values: Any) -> bool:
    """zarr has no type for missing or mixed values, and lazy objects may be either."""
    return values.dtype == object and (
        isinstance(values, da.Array) or not all(isinstance(value, str) for value in values.flat)
    )


def holds_json(array: Any) -> bool:
    return bool(array.attrs.get("encoding") == "json")


def create_for(
    store: Location, path: str, values: Any, n_rows: int | None = None
) -> zarr.Array[Any]:
    """An empty array for `n_rows` of such values; or for all of them, with room for more."""
    row_shape, dtype = values.shape[1:], values.dtype
    shape = (len(values) if n_rows is None else n_rows, *row_shape)
    height = rows_per_block(shape, dtype)
    if n_rows is None:
        roomy = _ROOMY_BYTES // max(math.prod(row_shape) * dtype.itemsize, 1)
        height = max(height, min(roomy, _ROOMY_ROWS, max_block_rows(row_shape, dtype)))
    target = create_array(store, path, shape, dtype, height)
    if needs_json(values):
        target.attrs["encoding"] = "json"
    return target


def encoded(values: Any, target: Any) -> Any:
    """Lazy if `values` are."""
    if not holds_json(target):
        return values
    return _blockwise(_dumps, values)


def decoded(values: Any, source: Any) -> Any:
    """Text as objects. Lazy if `values` are."""
    values = values.astype(object) if values.dtype.kind == "T" else values
    return _blockwise(_loads, values) if holds_json(source) else values


def _blockwise(function: Any, values: Any) -> Any:
    if isinstance(values, da.Array):
        return values.map_blocks(function, meta=np.empty((0,) * values.ndim, object))
    return function(values)


def _dumps(values: Values) -> Values:
    try:
        return np.frompyfunc(lambda value: json.dumps(as_json(value)), 1, 1)(values)
    except TypeError as error:
        raise ValueError(f"Cannot store the bags: {error}. Convert it to text.") from error


def _loads(values: Values) -> Values:
    return np.frompyfunc(json.loads, 1, 1)(values)
