"""Any table, as the engine's blocks with a pandas frame in each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, compress, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.task_spec import DataNode, TaskRef

from daskweak._base import inputs
from daskweak._data.columns import Columns, did_you_mean
from daskweak._data.frames import known_heights
from daskweak._engine import Blocks, count_blocks
from daskweak._engine.layout import even_bounds
from daskweak._engine.schedulers import active_scheduler, local_scheduler

# Blocks of a frame in memory are few, as pandas spends a fixed time on each column of each.
_CELLS_PER_BYTE = 16


def blocks_of(data: Any) -> Blocks[Any]:
    """A dask frame's partitions or an array's row chunks, whose bounds may be NaN; or slices."""
    if not dask.is_dask_collection(data):
        bounds = even_bounds(len(data), count_blocks(data.size / _CELLS_PER_BYTE))
        rows = getattr(data, "iloc", data)
        nodes = [DataNode(None, rows[start:stop]) for start, stop in pairwise(bounds)]
        return Blocks(nodes, bounds, local_scheduler(), {})
    # Selecting from a dask frame can fuse its partitions, so all is cut from this one list.
    parts = data.to_delayed()
    if isinstance(data, da.Array):
        parts, heights = parts.ravel(), data.chunks[0]
    else:
        heights = known_heights(data) or [np.nan] * len(parts)
    keys = [TaskRef(part.key) for part in parts]
    return Blocks(keys, [0, *accumulate(heights)], active_scheduler(), dict(parts[0].dask))


@dataclass(frozen=True)
class Table:
    """Columns are known by the text of their names."""

    parts: Blocks[pd.DataFrame]
    dtypes: dict[str, Any]
    is_lazy: bool
    has_names: bool

    @staticmethod
    def of(X: Any, names: Sequence[Any] | None = None) -> Table:
        """Nothing is computed. `names` are for the columns of an array: by default x0, x1, ..."""
        is_frame = hasattr(X, "columns") and hasattr(X, "dtypes") and hasattr(X, "index")
        data = X if is_frame else _as_array(X)
        dtypes = list(data.dtypes) if is_frame else [data.dtype] * data.shape[1]
        if not dtypes:
            raise ValueError(
                f"The table has 0 feature(s) (shape={np.shape(data)}) while a minimum of 1 is "
                "required. Give it a column."
            )
        if names is not None and len(names) != len(dtypes):
            raise ValueError(f"There are {len(names)} names for {len(dtypes)} columns.")
        has_names = is_frame or names is not None
        if names is None:
            names = data.columns if is_frame else [f"x{i}" for i in range(len(dtypes))]
        texts = Columns().find([str(name) for name in names], "The table").features
        parts = blocks_of(data).map(_named, texts)
        by_name = dict(zip(texts, dtypes, strict=True))
        return Table(parts, by_name, dask.is_dask_collection(data), has_names)

    @property
    def names(self) -> list[str]:
        return list(self.dtypes)

    def with_heights(self) -> Table:
        """One pass, if they are unknown. A table without rows is refused."""
        parts = self.parts
        if np.isnan(parts.n_rows):
            parts = replace(parts, bounds=[0, *accumulate(parts.map(len).gather())])
        if parts.n_rows == 0:
            raise ValueError("The table has no rows. Give it at least one.")
        return replace(self, parts=parts)

    def without_empty_parts(self) -> Table:
        nodes = compress(self.parts.nodes, np.diff(self.parts.bounds))
        parts = replace(self.parts, nodes=list(nodes), bounds=sorted(set(self.parts.bounds)))
        return replace(self, parts=parts)

    def as_fitted(self, names: list[str], needed: Iterable[str], owner: str) -> Table:
        """With the columns of a table that had these `names`: by name, or else by position."""
        if not self.has_names:
            if len(self.dtypes) != len(names):
                raise ValueError(
                    f"X has {len(self.dtypes)} features, but {owner} is expecting "
                    f"{len(names)} features as input. Pass a frame to match columns by name."
                )
            dtypes = dict(zip(names, self.dtypes.values(), strict=True))
            return replace(self, parts=self.parts.map(_named, names), dtypes=dtypes)
        for name in needed:
            if name not in self.dtypes:
                new = [other for other in self.dtypes if other not in names]
                hint = f"If it was renamed, name it back. {did_you_mean(name, new)}"
                raise ValueError(
                    f"The table has no column {name!r}, which it had at the fit. "
                    + (hint if new else "Add it, with empty cells if need be.")
                )
        return self


def _as_array(X: Any) -> Any:
    array: Any = inputs.as_lazy(X)
    meta = X if array is None else array._meta
    if hasattr(meta, "tocsr"):
        raise ValueError("A sparse matrix is not supported as a table. Pass dense columns.")
    if array is None:
        array = np.asarray(X)
        # NumPy would turn the numbers beside text into text.
        array = np.array(X, object) if array.dtype.kind in "SU" else array
    if array.ndim != 2:
        raise ValueError(
            f"A table must be a frame or a 2-D array, but this has shape {array.shape}. Reshape "
            "your data, with to_frame() or X[:, None] if it is one column."
        )
    return array.rechunk({1: -1}) if isinstance(array, da.Array) else array


def _named(part: Any, names: list[str]) -> pd.DataFrame:
    frame = part if isinstance(part, pd.DataFrame) else pd.DataFrame(part, copy=False)
    return frame.set_axis(names, axis=1)
