"""From one row an instance to one row a bag. Only the per-bag table reaches the client."""

import operator
from collections.abc import Mapping
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from daskweak._data.blocks import as_row_blocks, cut, numbered_blocks, offsets_of, rows_per_block
from daskweak._types import Ints, Values

_MERGE_FAN_IN = 8


def group_rows(X: Any, columns: Mapping[str, Any]) -> tuple[Any, Ints, dict[str, Values]]:
    """Bring together the rows of X that share a value in `columns["bag"]`.

    Returns the rows, the size of each bag in order of first appearance, and each of the
    per-row `columns` reduced to its one value for each bag.
    """
    if not any(isinstance(array, da.Array) for array in (X, *columns.values())):
        table = _checked(_tabulate(0, columns))
        if not _is_contiguous(table):
            numbers = pd.Index(table["bag"]).get_indexer(columns["bag"])
            X = np.asarray(X)[np.argsort(numbers, kind="stable")]
    else:
        X = as_row_blocks(X)
        columns = {k: as_row_blocks(v).rechunk(X.chunks[:1]) for k, v in columns.items()}
        table = _checked(_tabulate_blocks(columns))
        if not _is_contiguous(table):
            X = _shuffle(X, columns["bag"], table)
    per_bag = {name: _values(table[name], columns[name].dtype) for name in columns}
    return X, table["size"].to_numpy(), per_bag


def _tabulate(start: int, columns: Mapping[str, Values]) -> pd.DataFrame:
    """Each combination of values in some rows, with its `size` and its `first` and `last` row."""
    # The stated dtype stops pandas from turning whole numbers beside a None into floats.
    frame = pd.DataFrame({k: pd.Series(v, dtype=_plain(v.dtype)) for k, v in columns.items()})
    rows = start + np.arange(len(frame))
    return _merge([frame.assign(size=1, first=rows, last=rows)])


def _plain(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(object) if dtype.kind in "UST" else dtype


def _merge(tables: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables, ignore_index=True)
    keys = list(table.columns.drop(["size", "first", "last"]))
    groups = table.groupby(keys, sort=False, dropna=False)
    totals = groups.agg({"size": "sum", "last": "max"})
    return groups.head(1).assign(size=totals["size"].values, last=totals["last"].values)


def _tabulate_blocks(columns: Mapping[str, da.Array]) -> pd.DataFrame:
    blocks = {name: list(numbered_blocks(column)) for name, column in columns.items()}
    tables = [
        dask.delayed(_tabulate)(start, {name: blocks[name][i][1] for name in blocks})
        for i, (start, _) in enumerate(blocks["bag"])
    ]
    while len(tables) > 1:
        tables = [dask.delayed(_merge)(tables[few]) for few in cut(len(tables), _MERGE_FAN_IN)]
    return tables[0].compute()


def _checked(table: pd.DataFrame) -> pd.DataFrame:
    if (nameless := table["bag"].isna()).any():
        row = table["first"][nameless].iloc[0]
        raise ValueError(f"Row {row} (from 0) has no bag id. Give every instance one.")
    if (repeated := table["bag"].duplicated()).any():
        bag = table["bag"][repeated].tolist()[0]
        rows = table[table["bag"] == bag]
        column = next(name for name in rows if rows[name].nunique(dropna=False) > 1)
        one, other, *_ = rows[column].drop_duplicates().tolist()
        raise ValueError(
            f"Bag {bag!r} has more than one {column}: {one!r} and {other!r}. "
            f"Give all of its rows the same {column}."
        )
    return table


def _is_contiguous(table: pd.DataFrame) -> bool:
    return bool((table["last"] - table["first"] + 1 == table["size"]).all())


def _values(column: pd.Series, dtype: np.dtype[Any]) -> Values:
    return column.to_numpy().astype(dtype)


def _shuffle(X: da.Array, bag_ids: da.Array, table: pd.DataFrame) -> da.Array:
    """Send each row to the block of its bag. The new blocks hold whole bags."""
    offsets = offsets_of(table["size"])
    _, first_bags = np.unique(offsets[:-1] // rows_per_block(X.shape, X.dtype), return_index=True)
    bounds = np.append(first_bags, len(table))
    ids = dask.delayed(pd.Index(table["bag"]), traverse=False)
    dealt = [
        dask.delayed(_deal)(block, block_ids, ids, bounds)
        for (_, block), (_, block_ids) in zip(
            numbered_blocks(X), numbered_blocks(bag_ids), strict=True
        )
    ]
    blocks = []
    for i, height in enumerate(np.diff(offsets[bounds]).tolist()):
        block = dask.delayed(_collect)([dask.delayed(operator.getitem)(d, i) for d in dealt])
        blocks.append(da.from_delayed(block, (height, X.shape[1]), dtype=X.dtype))
    return da.concatenate(blocks)


def _deal(
    block: Values, block_ids: Values, ids: pd.Index, bounds: Ints
) -> list[tuple[Ints, Values]]:
    """For each new block, the bag numbers and the rows that this block owes it."""
    numbers = ids.get_indexer(block_ids)
    order = np.argsort(numbers, kind="stable")
    hands = np.split(order, np.searchsorted(numbers[order], bounds[1:-1]))
    return [(numbers[rows], block[rows]) for rows in hands]


def _collect(hands: list[tuple[Ints, Values]]) -> Values:
    numbers, rows = map(np.concatenate, zip(*hands, strict=True))
    return rows[np.argsort(numbers, kind="stable")]
