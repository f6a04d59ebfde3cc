"""pandas and dask frames as a matrix of features and columns that are aligned with it."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from daskweak._data.blocks import offsets_of, unique_name
from daskweak._data.columns import Columns, FoundColumns
from daskweak._types import Values

# By the token of each frame that was made here. dask itself can only count rows by reading them.
_HEIGHTS: dict[str, tuple[int, ...]] = {}


def known_heights(frame: Any) -> tuple[int, ...] | None:
    return _HEIGHTS.get(tokenize(frame))


def partition_heights(frame: Any) -> tuple[int, ...]:
    """The number of rows in each of `frame.to_delayed()`: known for our frames, or counted."""
    return known_heights(frame) or dask.compute(*map(dask.delayed(len), frame.to_delayed()))


def frame_from_readers(
    readers: Sequence[Callable[[], pd.DataFrame]], heights: Sequence[int], empty: pd.DataFrame
) -> Any:
    """A dask frame whose partition i, of `heights[i]` rows, is `readers[i]()`."""
    import dask.dataframe as dd  # Slow to import, and few inputs need it.

    starts = offsets_of(heights).tolist()
    build = partial(dd.from_map, _read_numbered, readers, starts[:-1], enforce_metadata=False)
    return _with_heights(build, heights, empty)


def frame_from_blocks(
    convert: Callable[[Any], pd.DataFrame],
    blocks: Sequence[Delayed],
    heights: Sequence[int],
    empty: pd.DataFrame,
) -> Any:
    """A dask frame whose partition i, of `heights[i]` rows, is `convert(blocks[i])`."""
    parts = [
        dask.delayed(_numbered)(dask.delayed(convert)(block), start)
        for block, start in zip(blocks, offsets_of(heights).tolist(), strict=False)
    ]
    return frame_of_parts(parts, heights, empty, is_numbered=True)


def frame_of_parts(
    parts: Sequence[Delayed], heights: Sequence[int], empty: pd.DataFrame, is_numbered: bool = False
) -> Any:
    """A dask frame with just these partitions, which dask never fuses."""
    import dask.dataframe as dd

    # With verify_meta=False, dask makes a graph that its own optimiser breaks.
    return _with_heights(partial(dd.from_delayed, list(parts)), heights, empty, is_numbered)


def _with_heights(
    build: Callable[..., Any], heights: Sequence[int], empty: pd.DataFrame, is_numbered: bool = True
) -> Any:
    *starts, n_rows = offsets_of(heights).tolist()
    # dask would turn a column of vectors into text.
    with dask.config.set({"dataframe.convert-string": False}):
        frame = build(meta=empty, divisions=(*starts, max(n_rows - 1, 0)) if is_numbered else None)
    _HEIGHTS[tokenize(frame)] = tuple(heights)
    return frame


def _read_numbered(read: Callable[[], pd.DataFrame], start: int) -> pd.DataFrame:
    return _numbered(read(), start)


def _numbered(rows: pd.DataFrame, start: int) -> pd.DataFrame:
    return rows.set_axis(pd.RangeIndex(start, start + len(rows)))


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
    vectors = {
        name: _first_vector(frame, name)
        for name in chosen.features
        if frame.dtypes[name].kind not in "biuf"
    }
    dtypes = [vectors[n].dtype if n in vectors else frame.dtypes[n] for n in chosen.features]
    dtype = np.result_type(np.float32, *(getattr(each, "numpy_dtype", each) for each in dtypes))
    widths = {name: len(vectors[name]) if name in vectors else None for name in chosen.features}
    width = sum(width or 1 for width in widths.values())
    gather = _gatherer(frame)

    def column(name: Hashable) -> Any:
        return gather(_column, (name,), (), _column_dtype(frame.dtypes[name]))

    return SplitFrame(
        gather(_matrix, (widths, dtype), (width,), dtype),
        {role: column(name) for role, name in chosen.roles.items()},
        chosen,
        {str(name): column(name) for name in extras},
    )


def _first_vector(frame: pd.DataFrame, name: Hashable) -> Values:
    """The first cell of a column that is not of numbers, and so must be of vectors."""
    column, kind = frame[name], frame.dtypes[name]
    first = pd.Series()
    if kind.kind == "O" and kind != "category":
        is_lazy = not isinstance(frame, pd.DataFrame)
        parts = (part.compute() for part in column.to_delayed()) if is_lazy else [column]
        first = next((part for part in parts if len(part)), first)
    vector = np.asarray(first.iloc[0] if len(first) else None)
    if vector.ndim == 1 and vector.size and vector.dtype.kind in "biuf":
        return vector
    hint = ""
    if str(vector).startswith("["):
        hint = " dask turns vectors into text unless dataframe.convert-string is set to False."
    raise ValueError(
        f"Column {name!r} has dtype {kind}, but features must be numbers. "
        f"Convert it, as TableEncoder does, or name the columns to use in features=.{hint}"
    )


def _gatherer(frame: pd.DataFrame) -> Callable[..., Any]:
    """What makes an array, of a given row shape and dtype, from `take(rows, *args)`."""
    if isinstance(frame, pd.DataFrame):
        return lambda take, args, shape, dtype: take(frame, *args)

    # Selecting columns from a dask frame can fuse its partitions, differently for each selection.
    # Cutting everything from one list of partitions keeps the rows aligned.
    partitions = frame.to_delayed()
    heights = partition_heights(frame)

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


def _matrix(
    frame: pd.DataFrame, widths: dict[Hashable, int | None], dtype: np.dtype[Any]
) -> Values:
    """A width is that of a column's vectors, or None for a column of numbers."""
    if not any(widths.values()):
        return np.ascontiguousarray(frame[list(widths)].to_numpy(dtype, na_value=np.nan))
    parts = [
        _vectors(frame[name], width, dtype) if width else _matrix(frame, {name: None}, dtype)
        for name, width in widths.items()
    ]
    return np.hstack(parts)


def _vectors(column: pd.Series, width: int, dtype: np.dtype[Any]) -> Values:
    try:
        return np.array(column.tolist(), dtype).reshape(len(column), width)
    except (TypeError, ValueError):
        raise ValueError(
            f"Column {column.name!r} has vectors of {width} numbers, but not in every row. "
            "All rows need the same number."
        ) from None


def _column_dtype(dtype: Any) -> np.dtype[Any]:
    return dtype if isinstance(dtype, np.dtype) else np.dtype(object)


def _column(frame: pd.DataFrame, name: Hashable) -> Values:
    column = frame[name]
    if _column_dtype(column.dtype).kind == "O":
        return column.astype(object).where(column.notna(), None).to_numpy()
    return column.to_numpy()
