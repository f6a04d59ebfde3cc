"""pandas and dask frames as a matrix of features and columns that are aligned with it."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from daskweak._data.columns import Columns
from daskweak._types import Values


def split_frame(
    frame: pd.DataFrame,
    roles: Mapping[str, Hashable | None],
    features: Sequence[Hashable] | None,
) -> tuple[Any, dict[str, Any]]:
    """The features (n, d), and the column (n,) that plays each role. Lazy for a dask frame."""
    if not hasattr(frame, "columns"):
        raise ValueError(f"frame must be a pandas or dask DataFrame, not {type(frame).__name__}.")
    chosen = Columns(roles, features).find(list(frame.columns), "The frame")
    for name in chosen.features:
        if frame.dtypes[name].kind not in "biuf":
            raise ValueError(
                f"Column {name!r} has dtype {frame.dtypes[name]}, but features must be numbers. "
                "Convert it, or name the columns to use in features=."
            )
    numeric = [getattr(dtype, "numpy_dtype", dtype) for dtype in frame.dtypes[chosen.features]]
    dtype = np.result_type(np.float32, *numeric)
    columns: dict[str, Any]
    if isinstance(frame, pd.DataFrame):
        columns = {role: _column(frame, name) for role, name in chosen.roles.items()}
        return _matrix(frame, chosen.features, dtype), columns

    # Selecting columns from a dask frame can fuse its partitions, differently for each selection.
    # Cutting everything from one list of partitions keeps the rows aligned.
    partitions = frame.to_delayed()
    heights = dask.compute(*map(dask.delayed(len), partitions))

    def gather(take: Any, args: tuple[Any, ...], shape: tuple[int, ...], dtype: Any) -> da.Array:
        blocks = [
            da.from_delayed(dask.delayed(take)(partition, *args), (height, *shape), dtype=dtype)
            for partition, height in zip(partitions, heights, strict=True)
        ]
        return da.concatenate(blocks)

    columns = {
        role: gather(_column, (name,), (), _column_dtype(frame.dtypes[name]))
        for role, name in chosen.roles.items()
    }
    return gather(_matrix, (chosen.features, dtype), (len(chosen.features),), dtype), columns


def _matrix(frame: pd.DataFrame, names: list[Hashable], dtype: np.dtype[Any]) -> Values:
    return np.ascontiguousarray(frame[names].to_numpy(dtype, na_value=np.nan))


def _column_dtype(dtype: Any) -> np.dtype[Any]:
    return dtype if isinstance(dtype, np.dtype) else np.dtype(object)


def _column(frame: pd.DataFrame, name: Hashable) -> Values:
    column = frame[name]
    if _column_dtype(column.dtype).kind == "O":
        return column.astype(object).where(column.notna(), None).to_numpy()
    return column.to_numpy()
