"""A table as lazy arrays, and the conversion of its cells, which all table formats share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import pyarrow as pa

from daskweak._data.blocks import from_readers
from daskweak._data.columns import FoundColumns
from daskweak._data.flags import as_flags
from daskweak._types import Values

LEAVE_OUT = "leave the column out with --drop (drop= in Python)"


@dataclass(frozen=True, slots=True)
class Table:
    """Features, ids and labels as lazy arrays with the same row chunks.

    Attributes
    ----------
    X : dask array of shape (n_rows, n_features)
    y, ids : dask arrays of shape (n_rows,), or None
        An empty cell is None, or NaN among fractions. Several label columns make y a matrix of 0
        and 1, (n_rows, n_labels).
    features : list
        The columns that make up X, in order. A column of lists fills several columns of X.
    """

    X: da.Array
    by_role: Mapping[str, da.Array]
    columns: FoundColumns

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
    def features(self) -> list[Any]:
        return self.columns.features


@dataclass(frozen=True, slots=True)
class Role:
    """How the cells of an id, label, bag or group column become an array."""

    arrow_type: pa.DataType
    has_gaps: bool

    @property
    def dtype(self) -> np.dtype[Any]:
        """Objects wherever NumPy would need to turn whole numbers into floats to hold a gap."""
        if pa.types.is_string(self.arrow_type):
            return np.dtype(object)
        dtype = np.dtype(self.arrow_type.to_pandas_dtype())
        return np.dtype(object) if self.has_gaps and dtype.kind != "f" else dtype

    def values(self, cells: pa.ChunkedArray) -> Values:
        cells = cells.cast(self.arrow_type)
        if cells.null_count and self.dtype == object:
            return np.array(cells.to_pylist(), dtype=object)
        return cells.to_numpy().astype(self.dtype)


def assemble(
    name: str,
    columns: FoundColumns,
    blocks: Sequence[Any],
    read_features: Callable[[Any], Values],
    read_role: Callable[[Any, str], pa.ChunkedArray],
    roles: Mapping[str, Role],
    empty: Values,
) -> Table:
    """Cut features and roles from the same `blocks`, each of which has a length.

    `empty` has the width and dtype of X. Labels and ids can be read without the features.
    """
    heights = [len(block) for block in blocks]
    readers = [partial(read_features, block) for block in blocks]
    X = from_readers(f"features-{name}", readers, heights, empty.shape[1:], empty.dtype)
    by_role = {}
    for role, how in roles.items():
        readers = [partial(_role_values, read_role, block, role, how) for block in blocks]
        by_role[role] = from_readers(f"{role}-{name}", readers, heights, (), how.dtype)
    return Table(X, by_role, columns)


def _role_values(
    read: Callable[[Any, str], pa.ChunkedArray], block: Any, role: str, how: Role
) -> Values:
    return how.values(read(block, role))


def first_gap(X: Values) -> tuple[int, int] | None:
    """The row and column of the first cell that is not a finite number."""
    finite = np.isfinite(X)
    return None if finite.all() else divmod(int(finite.argmin()), X.shape[1])


def bad_cell(file: object, column: Any, row: int, found: Any) -> ValueError:
    """The error for a feature's cell, in `row` from 0, that holds `found` instead of a number."""
    what = "is empty" if found is None else f"holds {found!r}"
    return ValueError(
        f"{file}: column {column!r} {what} in data row {row + 1}, but features must be finite "
        f"numbers. Correct the cell, or {LEAVE_OUT}."
    )
