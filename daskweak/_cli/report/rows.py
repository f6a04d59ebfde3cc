"""What result.zarr says of single rows or bags, and which of them deserve a second look."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import dask
import dask.array as da
import numpy as np

from daskweak._cli.inputs import Input
from daskweak._cli.outputs import RESULT
from daskweak._cli.report.groups import NO_LABEL
from daskweak._cli.summaries import Summary
from daskweak._data.reading import read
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
    """Each has its "id", perhaps its "given" label, and its values by the names of the arrays."""


def open_results(folder: Location) -> StoredResults:
    places = {name: folder / RESULT / name for name in (*_PER_ROW, *_OTHERS)}
    return {name: read(place) for name, place in places.items() if place.exists()}


def label_sets(classes: list[Any], flags: Values) -> Values:
    """For each row of a matrix of labels, those that it has, as one text."""
    sets, codes = np.unique(flags, axis=0, return_inverse=True)
    texts = [" + ".join(str(classes[i]) for i in np.flatnonzero(row)) or NO_LABEL for row in sets]
    return np.array(texts, object)[codes]


def sure_share_of(results: StoredResults, summary: Summary) -> float | None:
    if summary["scores"] != "probabilities":
        return None
    return float((results["confidence"] >= SURE).mean())


def doubts_of(results: StoredResults, source: Input) -> list[Doubts]:
    rankings = {
        name: (sign * results[name]).argtopk(min(_MOST_LISTED, len(results[name])))
        for name, sign in _RANKINGS.items()
        if name in results
    }
    [numbers] = dask.compute(rankings)
    return [Doubts(name, _records(results, source, rows)) for name, rows in numbers.items()]


def _records(results: StoredResults, source: Input, rows: Ints) -> list[dict[str, Any]]:
    """Only the blocks that hold these rows are read."""
    lazy = {name: results[name][rows] for name in _PER_ROW if name in results}
    lazy["id"] = rows if source.data.ids is None else source.data.ids[rows]
    if "noise_scores" in results and (given := source.training.y) is not None:
        lazy["given"] = given[rows]
    columns, classes = dask.compute(lazy, results.get("classes"))
    if columns["labels"].ndim == 2:
        columns["labels"] = label_sets(classes.tolist(), columns["labels"])
    cells = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]
