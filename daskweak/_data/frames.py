"""pandas and dask frames as a matrix of features and columns that are aligned with it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from daskweak._data.blocks import unique_name
from daskweak._data.columns import Columns, FoundColumns
from daskweak._types import Values


class SplitFrame(NamedTuple):
    """Lazy for a dask frame."""

    X: Any
    by_role: dict[str, Any]
    columns: FoundColumns
    extras: dict[str, Any]


def split_frame(frame: pd.DataFrame, wanted: Columns, extras: Sequence[Hashable]) -> SplitFrame:
    """The features (n, d), and a column (n,) for each role and each of `extras`."""
    if not hasattr(frame, "columns"):
        raise ValueError(f"frame must be a pandas or dask DataFrame, not {type(frame).__name__}.")
    names = list(frame.columns)
    extras = Columns(features=extras).find(names, "The frame").features if extras else []
    chosen = wanted.find(names, "The frame", extras)
    for name in chosen.features:
        if frame.dtypes[name].kind not in "biuf":
            raise ValueError(
                f"Column {name!r} has dtype {frame.dtypes[name]}, but features must be numbers. "
                "Convert it, or name the columns to use in features=."
            )
    numeric = [getattr(dtype, "numpy_dtype", dtype) for dtype in frame.dtypes[chosen.features]]
    dtype = np.result_type(np.float32, *numeric)
    gather = _gatherer(frame)

    def column(name: Hashable) -> Any:
        return gather(_column, (name,), (), _column_dtype(frame.dtypes[name]))

    return SplitFrame(
        gather(_matrix, (chosen.features, dtype), (len(chosen.features),), dtype),
        {role: column(name) for role, name in chosen.roles.items()},
        chosen,
        {str(name): column(name) for name in extras},
    )


def _gatherer(frame: pd.DataFrame) -> Callable[..., Any]:
    """What makes an array, of a given row shape and dtype, from `take(rows, *args)`."""
    if isinstance(frame, pd.DataFrame):
        return lambda take, args, shape, dtype: take(frame, *args)

    # Selecting columns from a dask frame can fuse its partitions, differently for each selection.
    # Cutting everything from one list of partitions keeps the rows aligned.
    partitions = frame.to_delayed()
    heights = dask.compute(*map(dask.delayed(len), partitions))

    def gather(take: Any, args: tuple[Any, ...], shape: tuple[int, ...], dtype: Any) -> da.Array:
        name, zeros = unique_name("from-frame"), (0,) * len(shape)
        graph: dict[Any, Task] = {
            (name, i, *zeros): Task((name, i, *zeros), take, TaskRef(partition.key), *args)
            for i, partition in enumerate(partitions)
        }
        # All partitions share one graph.
        layers = HighLevelGraph.from_collections(name, graph, partitions[:1])
        chunks = (heights, *((width,) for width in shape))
        return da.Array(layers, name, chunks, meta=np.empty((0, *shape), dtype))

    return gather


def _matrix(frame: pd.DataFrame, names: list[Hashable], dtype: np.dtype[Any]) -> Values:
    return np.ascontiguousarray(frame[names].to_numpy(dtype, na_value=np.nan))


def _column_dtype(dtype: Any) -> np.dtype[Any]:
    return dtype if isinstance(dtype, np.dtype) else np.dtype(object)


def _column(frame: pd.DataFrame, name: Hashable) -> Values:
    column = frame[name]
    if _column_dtype(column.dtype).kind == "O":
        return column.astype(object).where(column.notna(), None).to_numpy()
    return column.to_numpy()
