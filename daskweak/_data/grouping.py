"""From one row an instance to one row a bag. Only the per-bag table reaches the client."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

from daskweak._data.blocks import as_row_blocks, cut, numbered_blocks, offsets_of, unique_name
from daskweak._data.shuffling import Spans, place_rows
from daskweak._types import Ints, Values

_MERGE_FAN_IN = 8


def group_rows(
    arrays: Sequence[Any], columns: Mapping[str, Any]
) -> tuple[Sequence[Any], Ints, dict[str, Values]]:
    """In each of `arrays`, bring together the rows that share a value in `columns["bag"]`.

    Returns the arrays, the bags' offsets in order of first appearance, and each of the per-row
    `columns` reduced to its one value for each bag.
    """
    is_lazy = not all(isinstance(array, np.ndarray) for array in (*arrays, *columns.values()))
    if is_lazy:
        chunks = {0: as_row_blocks(arrays[0]).chunks[0]}
        columns = {name: as_row_blocks(column).rechunk(chunks) for name, column in columns.items()}
    table = _checked(_tabulate_blocks(columns) if is_lazy else _tabulate(0, columns))
    per_bag = {name: _values(table[name], columns[name].dtype) for name in columns}
    offsets = offsets_of(table["size"])
    if _is_contiguous(table):
        return arrays, offsets, per_bag
    if not is_lazy:
        order = np.argsort(_bag_numbers(columns["bag"], per_bag["bag"]), kind="stable")
        return [array[order] for array in arrays], offsets, per_bag
    places = _places(columns["bag"], per_bag["bag"], offsets[:-1])
    spans = Spans(offsets, table["first"].to_numpy(), table["last"].to_numpy())
    placed = [place_rows(as_row_blocks(array).rechunk(chunks), places, spans) for array in arrays]
    return placed, offsets, per_bag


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


def _places(bag_ids: da.Array, ids: Values, starts: Ints) -> da.Array:
    """Each row's place among the grouped rows. A block's rows of a bag follow the last block's."""
    name = unique_name("places")
    graph: dict[Any, Any] = {
        f"ids-{name}": DataNode(f"ids-{name}", ids),
        (f"cursors-{name}", 0): DataNode((f"cursors-{name}", 0), starts),
    }

    def add(key: tuple[str, int], function: Callable[..., Ints], *inputs: Any) -> None:
        graph[key] = Task(key, function, *map(TaskRef, inputs))

    for i in range(bag_ids.numblocks[0]):
        numbers, cursors = (f"numbers-{name}", i), (f"cursors-{name}", i)
        add(numbers, _bag_numbers, (bag_ids.name, i), f"ids-{name}")
        add((name, i), _next_places, numbers, cursors)
        add((f"cursors-{name}", i + 1), _advanced, numbers, cursors)
    layers = HighLevelGraph.from_collections(name, graph, [bag_ids])  # type: ignore[list-item]
    return da.Array(layers, name, bag_ids.chunks, dtype=np.int64)


def _bag_numbers(bag_ids: Values, ids: Values) -> Ints:
    # An index of its own: pandas fills an index's hash table on first use, without a lock.
    index = pd.Index(ids, dtype=_plain(ids.dtype))
    numbers = index.get_indexer(pd.Index(bag_ids, dtype=index.dtype))
    if (numbers < 0).any():
        raise ValueError(
            f"Bag {bag_ids[numbers < 0].item(0)!r} was not there when the bags were built. "
            "Build them again, from data that doesn't change."
        )
    return numbers


def _next_places(numbers: Ints, cursors: Ints) -> Ints:
    return cursors[numbers] + pd.Series(numbers).groupby(numbers, sort=False).cumcount().to_numpy()


def _advanced(numbers: Ints, cursors: Ints) -> Ints:
    return cursors + np.bincount(numbers, minlength=len(cursors))
