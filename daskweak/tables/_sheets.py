"""Lazy arrays side by side, as the columns of a frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from daskweak._data.blocks import numbered_blocks
from daskweak._data.frames import frame_of_parts
from daskweak._types import Values


@dataclass(frozen=True)
class Sheet:
    columns: Mapping[str, da.Array]
    heights: tuple[int, ...]
    dtypes: Mapping[str, Any] = field(default_factory=dict)
    """For columns of objects that are no text."""

    def parts(self) -> list[Delayed]:
        """A pandas frame for each block, indexed by the rows' numbers."""
        blocks = [
            numbered_blocks(array.rechunk((self.heights,))) for array in self.columns.values()
        ]
        make, dtypes = dask.delayed(_frame), self._dtypes()
        return [
            make(dtypes, [values for _, values in cells], start=cells[0][0])
            for cells in zip(*blocks, strict=True)
        ]

    def empty(self) -> pd.DataFrame:
        return _frame(self._dtypes(), [np.empty(0, a.dtype) for a in self.columns.values()], 0)

    def lazy(self) -> Any:
        return frame_of_parts(self.parts(), self.heights, self.empty())

    def _dtypes(self) -> dict[str, Any]:
        """Text has a stated type, or a block of nothing but gaps would differ from the others."""
        return {
            name: self.dtypes.get(name, "string" if array.dtype.kind in "OUT" else None)
            for name, array in self.columns.items()
        }


def _frame(dtypes: dict[str, Any], columns: list[Values], start: int) -> pd.DataFrame:
    typed = {
        name: values if dtype is None else pd.array(values, dtype)
        for (name, dtype), values in zip(dtypes.items(), columns, strict=True)
    }
    return pd.DataFrame(typed, pd.RangeIndex(start, start + len(columns[0])))
