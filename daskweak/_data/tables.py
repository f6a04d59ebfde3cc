"""A table as lazy collections, and the conversion of its cells, which all table formats share."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daskweak._data.blocks import from_readers, numbered_blocks, offsets_of
from daskweak._data.columns import Columns, FoundColumns
from daskweak._data.flags import as_flags
from daskweak._data.frames import frame_from_blocks, frame_from_readers, partition_heights
from daskweak._types import Values

LEAVE_OUT = "leave the column out with --drop (drop= in Python)"
ENCODE = "pass --encode (frame=True and a TableEncoder in Python)"

ReadColumns: TypeAlias = Callable[[Any, Sequence[Any]], Sequence[Any]]
"""From a block, which has a length, and some names to those columns as Arrow arrays."""


@dataclass(frozen=True, slots=True)
class Table:
    """Features, ids and labels as lazy collections with the same row chunks.

    Attributes
    ----------
    X : dask array of shape (n_rows, n_features), or dask DataFrame
        A frame's index is the number of the row.
    y, ids, groups : dask arrays of shape (n_rows,), or None
        An empty cell is None, or NaN among fractions. Several label columns make y a matrix of 0
        and 1, (n_rows, n_labels).
    extras : dict of dask arrays of shape (n_rows, ...)
    features : list
        The columns that make up X, in order. A column of lists fills several columns of an array.
    """

    X: Any
    by_role: Mapping[str, da.Array]
    columns: FoundColumns
    vector_widths: Mapping[Any, int] = field(default_factory=dict)

    @property
    def y(self) -> da.Array | None:
        if not (matrix := self.columns.label_matrix):
            return self.by_role.get("label")
        meta = np.empty(0, np.int8)
        flags = [self.by_role[k].map_blocks(as_flags, v, meta=meta) for k, v in matrix.items()]
        return da.stack(flags, axis=1).rechunk({1: -1})

    @property
    def ids(self) -> da.Array | None:
        return self.by_role.get("id")

    @property
    def groups(self) -> da.Array | None:
        return self.by_role.get("group")

    @property
    def extras(self) -> dict[str, da.Array]:
        return {str(name): self.by_role[role] for role, name in self.columns.extras.items()}

    @property
    def features(self) -> list[Any]:
        return self.columns.features

    @property
    def widths(self) -> list[int]:
        """How many columns of an array X each of the `features` fills."""
        return [self.vector_widths.get(name, 1) for name in self.features]

    @property
    def heights(self) -> tuple[int, ...]:
        """The number of rows in each chunk or partition."""
        return self.X.chunks[0] if isinstance(self.X, da.Array) else partition_heights(self.X)

    def as_frame(self) -> "Table":
        """The same table, with its matrix as a frame."""
        if not isinstance(self.X, da.Array):
            return self
        convert = partial(_matrix_as_frame, dict(zip(self.features, self.widths, strict=True)))
        empty = convert(np.empty((0, self.X.shape[1]), self.X.dtype))
        blocks = [block for _, block in numbered_blocks(self.X)]
        return replace(self, X=frame_from_blocks(convert, blocks, self.heights, empty))


def _matrix_as_frame(widths: Mapping[Any, int], X: Values) -> pd.DataFrame:
    parts = np.hsplit(X, offsets_of(list(widths.values()))[1:-1])
    cells = [p[:, 0] if p.shape[1] == 1 else pd.Series(list(p), dtype=object) for p in parts]
    return pd.DataFrame(dict(zip(widths, cells, strict=True)))


def split_matrix(
    array: da.Array,
    wanted: Columns,
    source: object,
    widths: Mapping[Any, int] | None = None,
    beside: Mapping[Any, da.Array] | None = None,
) -> Table:
    """A table from a matrix, and from columns `beside` it that can only have a role.

    `widths` names the matrix's columns, or runs of them. By default they have numbers.
    """
    widths, beside = widths or dict.fromkeys(range(array.shape[1]), 1), beside or {}
    columns = wanted.find([*widths, *beside], source, index=list(beside))
    if odd := [name for name in columns.features if name in beside]:
        raise ValueError(f"{source} holds column {odd[0]!r}, but not among its features.")
    starts = dict(zip(widths, offsets_of(list(widths.values())).tolist(), strict=False))
    places = [starts[name] + i for name in columns.features for i in range(widths[name])]
    X = array
    if places != list(range(array.shape[1])):
        chunks = (array.chunks[0], (len(places),))
        X = array.map_blocks(np.take, places, axis=1, chunks=chunks, meta=array)

    def column(name: Any) -> da.Array:
        if name in beside:
            return beside[name]
        start, width = starts[name], widths[name]
        return array[:, start] if width == 1 else array[:, start : start + width]

    by_role = {role: column(name) for role, name in columns.roles.items()}
    return Table(X, by_role, columns, widths)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


@dataclass(frozen=True, slots=True)
class ColumnType:
    """How the cells of a column become NumPy's or pandas', alike in all blocks."""

    arrow_type: pa.DataType
    has_gaps: bool
    row_shape: tuple[int, ...] = ()

    @property
    def dtype(self) -> np.dtype[Any]:
        """Objects wherever NumPy would need to turn whole numbers into floats to hold a gap."""
        if pa.types.is_string(self.arrow_type):
            return np.dtype(object)
        if self.row_shape:
            return np.dtype(self.arrow_type.value_type.to_pandas_dtype())
        dtype = np.dtype(self.arrow_type.to_pandas_dtype())
        return np.dtype(object) if self.has_gaps and dtype.kind in "biu" else dtype

    def values(self, cells: pa.Array) -> Values:
        if self.row_shape:
            return np.asarray(pc.list_flatten(cells), self.dtype).reshape(-1, *self.row_shape)
        if cells.null_count and self.dtype == object and self.arrow_type != pa.string():
            return np.array(cells.to_pylist(), dtype=object)
        return cells.to_numpy(zero_copy_only=False).astype(self.dtype)

    def series(self, cells: pa.Array) -> pd.Series:
        if self.has_gaps and pa.types.is_integer(self.arrow_type):
            cells = cells.cast(pa.float64(), safe=False)
        if self.has_gaps and pa.types.is_boolean(self.arrow_type):
            return cells.to_pandas().astype("boolean")
        return cells.to_pandas().astype("str") if cells.type == pa.string() else cells.to_pandas()


def lazy_roles(
    name: str,
    columns: FoundColumns,
    blocks: Sequence[Any],
    read: ReadColumns,
    types: Mapping[Any, ColumnType],
) -> dict[str, da.Array]:
    """An array for each role, which is read without the features."""
    heights = [len(block) for block in blocks]
    by_role = {}
    for role, column in columns.roles.items():
        kind = types[column]
        readers = [partial(_values, read, block, column, kind) for block in blocks]
        by_role[role] = from_readers(f"{role}-{name}", readers, heights, kind.row_shape, kind.dtype)
    return by_role


def _values(read: ReadColumns, block: Any, name: Any, kind: ColumnType) -> Values:
    return kind.values(read(block, [name])[0])


def lazy_frame(
    names: Sequence[Any], blocks: Sequence[Any], read: ReadColumns, types: Mapping[Any, ColumnType]
) -> Any:
    """A dask frame of the columns `names`, with a partition for each block."""
    types = {name: types[name] for name in names}
    empty = _frame(types, [pa.array([], kind.arrow_type) for kind in types.values()])
    readers = [partial(_read_frame, read, block, types) for block in blocks]
    return frame_from_readers(readers, [len(block) for block in blocks], empty)


def _read_frame(read: ReadColumns, block: Any, types: Mapping[Any, ColumnType]) -> pd.DataFrame:
    return _frame(types, read(block, list(types)))


def _frame(types: Mapping[Any, ColumnType], columns: Sequence[pa.Array]) -> pd.DataFrame:
    pairs = zip(types.items(), columns, strict=True)
    return pd.DataFrame({name: kind.series(cells) for (name, kind), cells in pairs})


def first_gap(X: Values) -> tuple[int, int] | None:
    """The row and column of the first cell that is not a finite number."""
    finite = np.isfinite(X)
    return None if finite.all() else divmod(int(finite.argmin()), X.shape[1])


def bad_cell(file: object, column: Any, row: int, found: Any) -> ValueError:
    """The error for a feature's cell, in `row` from 0, that holds `found` instead of a number."""
    what = "is empty" if found is None else f"holds {found!r}"
    message = (
        f"{file}: column {column!r} {what} in data row {row + 1}, but features must be finite "
        f"numbers. Correct the cell, {LEAVE_OUT}, or for text, dates and gaps {ENCODE}."
    )
    if re.fullmatch(r"[-+0-9.eE]+([\s;|:,]+[-+0-9.eE]+)+", str(found)):
        message += " Or the file needs --delimiter or --decimal (delimiter=, decimal=)."
    return ValueError(message)
