"""Writing results. The workers write every output, in one pass over the input."""

import csv
import re
import shutil
from collections import Counter
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from daskweak._cli.inputs import Input
from daskweak._cli.jobs import Summary
from daskweak._cli.results import Results
from daskweak._data.bags import Bags
from daskweak._data.blocks import as_row_blocks, numbered_blocks
from daskweak._data.stores import new_store
from daskweak._data.zarr_arrays import write_lazily
from daskweak._locations import Location
from daskweak._types import Values

# What a spreadsheet can open, less the header.
MAX_CSV_ROWS = 1_048_575
# Input in tiny blocks should not become a store of tiny files.
_MIN_CHUNK_ROWS = 16_384

_COLUMNS = {
    "labels": "label",
    "confidence": "confidence",
    "distance": "distance",
    "noise_scores": "noise_score",
    "unreached": "unreached",
}
# Text that a spreadsheet would run. A number or a lone sign is harmless, and may well be a label.
_FORMULA = re.compile(r"(?![-+](?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)?\Z)(?=[-+=@\t\r])")


def write_results(folder: Location, results: Results, source: Input) -> Summary:
    """Write result.zarr and perhaps a table of predictions, and count the rows of each label."""
    is_csv = len(results.first) <= MAX_CSV_ROWS
    table = folder / ("predictions.csv" if is_csv else "predictions.parquet")
    parts = folder / "parts" if is_csv else table
    table_writes = (
        _write_table(parts, _columns(results, source), is_csv) if source.wants_table else []
    )
    flag_counts = {name: _counts(mask) for name, mask in results.flags.items()}
    with new_store(folder / "result.zarr", "result") as store:
        array_writes = [
            write_lazily(store, name, array, _chunk_height(array))
            for name, array in (results.per_row | results.others).items()
        ]
        sizes, flagged, *_ = dask.compute(_sizes(results), flag_counts, table_writes, array_writes)
    if table_writes and is_csv:
        _join(parts, table)
    return {
        "sizes": sizes if results.label_names else dict(sorted(sizes.items())),
        **{name: counts[True] for name, counts in flagged.items()},
        "scores": results.scores_are,
        "predictions": table.name if table_writes else None,
    }


def _chunk_height(array: da.Array) -> int:
    """The blocks' own height where that is sensible, so that rows need not move."""
    return min(len(array), max(*array.chunks[0], _MIN_CHUNK_ROWS))


def _sizes(results: Results) -> Any:
    """Lazily, how many rows have each label."""
    if (labels := results.per_row.get("labels")) is None:
        return {}
    if results.label_names is None:
        return _counts(labels)
    parts = [dask.delayed(np.count_nonzero)(block, axis=0) for _, block in numbered_blocks(labels)]
    return dask.delayed(_by_name)(results.label_names, parts)


def _by_name(names: list[Any], counts: list[Values]) -> dict[Any, int]:
    return dict(zip(names, np.sum(counts, axis=0).tolist(), strict=True))


def _counts(values: da.Array) -> Delayed:
    parts = [dask.delayed(_count)(block) for _, block in numbered_blocks(values)]
    return dask.delayed(sum)(parts, Counter())


def _count(labels: Values) -> Counter[Any]:
    return Counter(pd.Series(labels).value_counts().to_dict())


def _columns(results: Results, source: Input) -> dict[str, da.Array]:
    """The table of predictions, with one row chunking for all of its columns."""
    columns = {_COLUMNS[k]: array for k, array in results.per_row.items() if k in _COLUMNS}
    if results.label_names is not None:
        columns = {**_by_label(columns.pop("label"), results.label_names), **columns}
    chunks = results.first.chunks[:1]
    if isinstance(source.data, Bags):
        role, ids = "bag", as_row_blocks(source.data.ids)
    elif source.data.ids is not None:
        role, ids = "id", source.data.ids
    else:
        role, ids = "row", da.arange(len(source.data.X), chunks=chunks)
    name = source.columns.roles.get(role) if source.columns else None
    heading = name if isinstance(name, str) and name not in columns else role
    return {key: array.rechunk(chunks) for key, array in {heading: ids, **columns}.items()}


def _by_label(matrix: da.Array, names: list[Any]) -> dict[str, da.Array]:
    """Under the labels' own names, unless those are numbers or have another meaning here."""
    taken = {"id", "bag", "row", *_COLUMNS.values()}
    prefix = "" if all(isinstance(name, str) and name not in taken for name in names) else "label_"
    return {f"{prefix}{name}": matrix[:, i].astype(np.int8) for i, name in enumerate(names)}


def _write_table(folder: Location, columns: dict[str, da.Array], is_csv: bool) -> list[Delayed]:
    """One task for each block of rows, which writes one file."""
    folder.make_folder()
    blocks = [[block for _, block in numbered_blocks(array)] for array in columns.values()]
    write = dask.delayed(_write_csv if is_csv else _write_parquet)
    return [
        write(folder, number, dask.delayed(_frame)(list(columns), list(values)))
        for number, values in enumerate(zip(*blocks, strict=True))
    ]


def _frame(names: list[str], columns: list[Values]) -> pd.DataFrame:
    # A stated type, or a block of nothing but gaps would differ from the others.
    typed = [
        pd.array(values, "string") if values.dtype.kind in "OUT" else values for values in columns
    ]
    return pd.DataFrame(dict(zip(names, typed, strict=True)))


def _write_parquet(folder: Location, number: int, frame: pd.DataFrame) -> None:
    with (folder / f"part-{number:06}.parquet").open("wb") as stream:
        frame.to_parquet(stream, index=False)


def _write_csv(folder: Location, number: int, frame: pd.DataFrame) -> None:
    texts = {
        name: cells.map(_as_text, na_action="ignore")
        for name, cells in frame.select_dtypes("string").items()
    }
    # Minimal quoting can leave a carriage return bare, where it would start a new row.
    has_return = any(frame[name].str.contains("\r", regex=False).any() for name in texts)
    text = pd.DataFrame({**frame, **texts}).to_csv(
        index=False,
        header=number == 0 and list(map(_as_text, frame.columns)),
        lineterminator="\n",
        quoting=csv.QUOTE_NONNUMERIC if has_return else csv.QUOTE_MINIMAL,
    )
    (folder / f"{number}.csv").write_text(text)


def _as_text(cell: str) -> str:
    """A leading apostrophe makes a spreadsheet show a formula instead of running it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _join(parts: Location, table: Location) -> None:
    with table.open("wb") as joined:
        for part in parts.files():
            with part.open() as stream:
                shutil.copyfileobj(stream, joined)
    parts.remove()
