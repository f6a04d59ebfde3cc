"""What one pass learns of a table: a sample of its rows, and its categories counted exactly."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from daskweak._kernels.scans import row_uniforms
from daskweak.tables import _kinds
from daskweak.tables._partitions import Table

_SEED = 6
_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 20_000, 2_000, 2**22
# The categories of a column are counted while their text, with this much for each, fits.
_MOST_CHARACTERS, _OVERHEAD = 2**20, 10
_ID_NAME = re.compile(r"(?i:(.*[_ .-])?id)|.*[a-z](Id|ID)")
# So many whole numbers, all different and with few gaps, are hardly a measurement.
_LEAST_SERIALS, _SERIAL_RANGE = 30, 1.5

Counts = dict[str, pd.Series | None]


def sample_size(table: Table) -> int:
    return int(np.clip(_MOST_CELLS // len(table.dtypes), _LEAST_ROWS, _MOST_ROWS))


def draw(span: tuple[int, int], chance: Any) -> Any:
    """Positions of sampled rows in a block. They depend on row numbers, and not on the blocks."""
    return np.flatnonzero(row_uniforms(_SEED, span[0], span[1] - span[0]) <= chance)


def take(part: pd.DataFrame, rows: Any) -> pd.DataFrame:
    taken = part.take(rows)
    for name in part.columns[part.dtypes == np.dtype(object)]:
        if _kinds.holds_vectors(taken[name]):
            # Vectors from Parquet are views, which would keep their whole partition in memory.
            taken[name] = taken[name].map(np.array, na_action="ignore")
    return taken


def joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)


@dataclass(frozen=True)
class Column:
    """The sampled cells of a column, read as its kind."""

    name: str
    kind: str
    values: Any

    @staticmethod
    def of(cells: pd.Series, dtype: Any) -> Column:
        kind = _kinds.kind_of(cells, dtype)
        return Column(str(cells.name), kind, _kinds.read(cells, kind))

    @property
    def empty(self) -> Any:
        return _kinds.is_empty(self.values)

    def identifies_rows(self, n_rows: int) -> bool:
        """Whether it holds names, ids or row numbers, and so says nothing that rows can share."""
        filled = self.values[~self.empty]
        if self.kind == "category":
            counts = filled.value_counts()
            shared = counts[counts >= max(2, 0.05 * len(filled))].sum()
            return bool(2 * len(counts) > len(filled) > 5 * shared)
        if self.kind != "number" or len(filled) < 2 or (filled % 1).any():
            return False
        is_serial = len(filled) >= _LEAST_SERIALS and np.ptp(filled) < _SERIAL_RANGE * n_rows
        is_suspect = is_serial or _ID_NAME.fullmatch(self.name)
        return bool(is_suspect and len(np.unique(filled)) == len(filled))


@dataclass(frozen=True)
class Survey:
    columns: list[Column]
    counts: Counts
    """Rows by category, for the columns that are not measured. None where there are too many."""
    n_rows: int

    @staticmethod
    def of(table: Table) -> Survey:
        """One pass over a table whose heights are known."""
        parts, n_rows = table.parts, table.parts.n_rows
        counted = [name for name, dtype in table.dtypes.items() if not _kinds.is_measured(dtype)]
        samples, counts = parts.reduce(
            _look, parts.each(parts.spans), sample_size(table) / n_rows, counted, merge=_merge
        )
        sample = joined(samples)
        return Survey([Column.of(sample[n], t) for n, t in table.dtypes.items()], counts, n_rows)

    def shares(self, column: Column) -> pd.Series:
        """Each category's share of all rows, commonest first: exact, or else from the sample."""
        counts, total = self.counts[column.name], self.n_rows
        if counts is None:
            counts, total = column.values.value_counts(), len(column.values)
        return (
            (counts.astype(float) / total).sort_index().sort_values(ascending=False, kind="stable")
        )


def _look(
    part: pd.DataFrame, span: tuple[int, int], chance: float, counted: list[str]
) -> tuple[list[pd.DataFrame], Counts]:
    return [take(part, draw(span, chance))], {name: _count(part[name]) for name in counted}


def _count(cells: pd.Series) -> pd.Series | None:
    if _kinds.holds_vectors(cells):
        return None
    return _bounded(_kinds.read(cells, "category").value_counts())


def _bounded(counts: pd.Series) -> pd.Series | None:
    size = (counts.index.str.len().to_numpy(int) + _OVERHEAD).sum()
    return counts if size <= _MOST_CHARACTERS else None


def _merge(
    left: tuple[list[pd.DataFrame], Counts], right: tuple[list[pd.DataFrame], Counts]
) -> tuple[list[pd.DataFrame], Counts]:
    counts: Counts = dict.fromkeys(left[1])
    for name in counts:
        first, second = left[1][name], right[1][name]
        if first is not None and second is not None:
            counts[name] = _bounded(first.add(second, fill_value=0))
    return left[0] + right[0], counts
