"""What result.zarr says of single rows or bags, and which of them deserve a second look."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import dask
import dask.array as da
import numpy as np

from daskweak._data.bags import Bags
from daskweak._data.stores import open_store
from daskweak._data.tables import Table
from daskweak._data.zarr_arrays import StoredArray, read_lazily
from daskweak._locations import Location
from daskweak._types import Ints, Values

StoredResults: TypeAlias = dict[str, da.Array]

_PER_ROW = ("labels", "runner_up", "confidence", "distance", "noise_scores")
_OTHERS = ("classes", "embedding", "instance_scores")
# By what to rank rows, and whether the doubtful ones are the lowest (-1) or the highest (1).
_RANKINGS = {"noise_scores": 1, "confidence": -1, "distance": 1}
_MOST_LISTED = 12
SURE = 0.9


@dataclass(frozen=True, slots=True)
class Doubts:
    """The rows at the doubtful end of one array, the most doubtful first."""

    measure: str
    rows: list[dict[str, Any]]
    """Each has its "id", and its values by the names of the arrays."""


def open_results(folder: Location) -> StoredResults:
    store = folder / "result.zarr"
    mark = open_store(store, "result")
    names = [name for name in (*_PER_ROW, *_OTHERS) if (store / name).exists()]
    return {name: read_lazily(StoredArray.open(store, mark, name)) for name in names}


def label_sets(classes: list[Any], flags: Values) -> Values:
    """For each row of a matrix of labels, those that it has, as one text."""
    sets, codes = np.unique(flags, axis=0, return_inverse=True)
    texts = [" + ".join(str(classes[i]) for i in np.flatnonzero(row)) or "no label" for row in sets]
    return np.array(texts, object)[codes]


def sure_share_of(results: StoredResults, summary: dict[str, Any]) -> float | None:
    if summary["scores"] != "probabilities":
        return None
    return float((results["confidence"] >= SURE).mean())


def doubts_of(results: StoredResults, data: Table | Bags) -> list[Doubts]:
    rankings = {
        name: (sign * results[name]).argtopk(min(_MOST_LISTED, len(results[name])))
        for name, sign in _RANKINGS.items()
        if name in results
    }
    [numbers] = dask.compute(rankings)
    return [Doubts(name, _records(results, data.ids, rows)) for name, rows in numbers.items()]


def _records(results: StoredResults, ids: Any, rows: Ints) -> list[dict[str, Any]]:
    """Only the blocks that hold these rows are read."""
    lazy = {name: results[name][rows] for name in _PER_ROW if name in results}
    lazy["id"] = rows if ids is None else ids[rows]
    columns, classes = dask.compute(lazy, results.get("classes"))
    if columns["labels"].ndim == 2:
        columns["labels"] = label_sets(classes.tolist(), columns["labels"])
    cells = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]
