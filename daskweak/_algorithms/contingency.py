"""How many rows have each pair of labels, kept sparse so that any number of labels will do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd

from daskweak._engine import open_column, sized
from daskweak._types import Ints, Values

# Counting into an array this long costs less than hashing or sorting, however few the rows.
_SHORT = 2**14


@sized
@dataclass(frozen=True)
class Table:
    """Two labellings' distinct labels, in no order, and the rows that each pair of them shares."""

    left: Values
    right: Values
    row: Ints  # for each cell that isn't empty, its position in `left`
    column: Ints  # and in `right`
    counts: Ints

    @property
    def margins(self) -> tuple[Ints, Ints]:
        """The rows that have each label of `left`, and of `right`."""
        return _tally(self.row, self.counts), _tally(self.column, self.counts)


def _tally(keys: Ints, counts: Ints | None) -> Ints:
    return np.bincount(keys, counts).astype(np.int64, copy=False)


def _factorize(labels: Values) -> tuple[Ints, Values]:
    """Codes, and the values that they stand for. Some of those may not occur."""
    if labels.dtype.kind in "iu":
        least, most = int(labels.min()), int(labels.max())
        if most - least < max(len(labels), _SHORT) and most < 2**63 - 1:
            values = np.arange(least, most + 1).astype(labels.dtype)
            return np.subtract(labels, least, dtype=np.int64, casting="unsafe"), values
    codes, values = pd.factorize(labels.astype(object) if labels.dtype.kind in "STU" else labels)
    if codes.min() < 0:
        raise ValueError(
            "The labels contain NaN or missing values. Drop those rows, or give them a label."
        )
    return codes, values


def _in_use(codes: Ints, values: Values) -> tuple[Ints, Values]:
    used = np.zeros(len(values), bool)
    used[codes] = True
    return (codes, values) if used.all() else ((used.cumsum() - 1)[codes], values[used])


def _tabulate(
    rows: tuple[Ints, Values], columns: tuple[Ints, Values], counts: Ints | None = None
) -> Table:
    (row, left), (column, right) = rows, columns
    keys = row * len(right) + column
    if len(left) * len(right) <= max(len(keys), _SHORT):
        counts = _tally(keys, counts)
        cells = np.flatnonzero(counts)
        counts = counts[cells]
    elif counts is None:
        cells, counts = np.unique(keys, return_counts=True)
    else:
        # The keys of joined tables are mostly sorted runs, which a stable sort merges quickly.
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        cells, counts = keys[firsts], np.add.reduceat(counts[order], firsts)
    row, column = np.divmod(cells, len(right))
    (row, left), (column, right) = _in_use(row, left), _in_use(column, right)
    return Table(left, right, row, column, counts)


def _recoded(sides: list[tuple[Ints, Values]]) -> tuple[Ints, Values]:
    """The codes of several tables, joined, as codes for all their labels together."""
    shared, values = _factorize(np.concatenate([labels for _, labels in sides]))
    renamings = np.split(shared, np.cumsum([len(labels) for _, labels in sides[:-1]]))
    parts = [renaming[codes] for renaming, (codes, _) in zip(renamings, sides, strict=True)]
    return np.concatenate(parts), values


def _summed(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    return _tabulate(
        _recoded([(table.row, table.left) for table in tables]),
        _recoded([(table.column, table.right) for table in tables]),
        np.concatenate([table.counts for table in tables]),
    )


def _merge(left: list[Table], right: list[Table]) -> list[Table]:
    """Sums only once the tables are many times the largest, so large ones aren't redone often."""
    tables = left + right
    sizes = [len(table.counts) for table in tables]
    return [_summed(tables)] if sum(sizes) > 16 * max(sizes) else tables


def _block_table(left: Values, right: Values) -> list[Table]:
    return [_tabulate(_factorize(left), _factorize(right))]


def cross_tabulate(left: Any, right: Any) -> Table:
    """One pass over two arrays of labels, of known and equal length."""
    if isinstance(right, da.Array) and not isinstance(left, da.Array):
        # The blocks follow the first array, and the lazy one must stay where it is.
        turned = cross_tabulate(right, left)
        return Table(turned.right, turned.left, turned.column, turned.row, turned.counts)
    blocks = open_column(left)
    return _summed(blocks.reduce(_block_table, blocks.aligned(right), merge=_merge))
