"""Writing results. The workers write every output, in one pass over the input."""

from collections import Counter
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from daskweak._cli import sheets
from daskweak._cli.inputs import Input
from daskweak._cli.summaries import Summary
from daskweak._data.bags import Bags
from daskweak._data.blocks import numbered_blocks
from daskweak._data.stores import new_store
from daskweak._data.zarr_arrays import write_lazily
from daskweak._engine import retrying
from daskweak._locations import Location
from daskweak._types import Values
from daskweak.tables._instances import instance_sheet
from daskweak.tables._results import ORIGINS, Results, id_column

RESULT = "result.zarr"
_INSTANCES = "instances.parquet"

# Input in tiny blocks should not become a store of tiny files.
_MIN_CHUNK_ROWS = 16_384


def write_results(folder: Location, results: Results, source: Input) -> Summary:
    """Write result.zarr and the tables that apply, and count the rows of each kind."""
    writes, table = [], None
    if source.wants_table:
        table = sheets.file_name("predictions", len(results.first))
        sheet = results.sheet(id_column(source.data, source.columns, results.columns))
        writes += sheets.write_lazily(folder / table, sheet)
    if isinstance(source.data, Bags) and "instance_scores" in results.others:
        sheet = instance_sheet(source.data, results.others["instance_scores"])
        writes += sheets.write_lazily(folder / _INSTANCES, sheet)
    with new_store(folder / RESULT, "result") as store, retrying():
        for name, array in (results.per_row | results.others).items():
            writes += write_lazily(store, name, array, _chunk_height(array))
        tallies, _ = dask.compute(_tallies(results), writes)
    return {**tallies, "scores": results.scores_are, "predictions": table}


def _chunk_height(array: da.Array) -> int:
    """The blocks' own height where that is sensible, so that rows need not move."""
    return min(len(array), max(*array.chunks[0], _MIN_CHUNK_ROWS))


def _tallies(results: Results) -> dict[str, Any]:
    """Lazy counts, by their names in summary.json."""
    per_row, tallies = results.per_row, {"sizes": _sizes(results)}
    if "noise_scores" in per_row:
        tallies["n_probably_mislabelled"] = _counts(per_row["noise_scores"] > 0.5)[True]
    if "unreached" in per_row:
        tallies["n_unreached"] = _counts(per_row["unreached"])[True]
    if "origin" in results.history:
        counts = _counts(results.history["origin"])
        tallies["origins"] = {origin: counts[origin] for origin in ORIGINS}
    return tallies


def _sizes(results: Results) -> Any:
    """Lazily, how many rows have each label."""
    if (labels := results.per_row.get("labels")) is None:
        return {}
    if results.label_names is None:
        return dask.delayed(_in_order)(_counts(labels))
    parts = [dask.delayed(np.count_nonzero)(block, axis=0) for _, block in numbered_blocks(labels)]
    return dask.delayed(_by_name)(results.label_names, parts)


def _in_order(counts: Counter[Any]) -> dict[Any, int]:
    return dict(sorted(counts.items()))


def _by_name(names: list[Any], counts: list[Values]) -> dict[Any, int]:
    return dict(zip(names, np.sum(counts, axis=0).tolist(), strict=True))


def _counts(values: da.Array) -> Any:
    """A lazy Counter."""
    parts = [dask.delayed(_count)(block) for _, block in numbered_blocks(values)]
    return dask.delayed(sum)(parts, Counter())


def _count(labels: Values) -> Counter[Any]:
    return Counter(pd.Series(labels).value_counts().to_dict())
