"""The files of --must-link and --cannot-link, as pairs of row numbers."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from daskweak._base.inputs import with_known_chunks
from daskweak._data.cell_text import as_text
from daskweak._engine import open_column
from daskweak._locations import Location
from daskweak._types import Ints, Values


def link_files(model: BaseEstimator, paths: Mapping[str, str | None]) -> dict[str, Location]:
    """Those that were given, by the arguments of `fit` that they are for."""
    files = {name: Location.of(path) for name, path in paths.items() if path is not None}
    for name, file in files.items():
        option = "--" + name.replace("_", "-")
        if name not in inspect.signature(model.fit).parameters:
            raise ValueError(f"{type(model).__name__} takes no {option}. Try constrained-kmeans.")
        if not file.exists():
            raise FileNotFoundError(f"There is no file {file}, which {option} names.")
    return files


def read_links(file: Location, ids: Any) -> Ints:
    """Each line names two rows, by their `ids` if there are any. A header is skipped."""
    cells = _cells(file)
    names = pd.unique(cells.ravel())
    if ids is None:
        rows = {name: int(name) for name in names if name.isdecimal() and len(name) < 19}
    else:
        rows = _rows_with(ids, names)
    numbers = np.array([rows.get(name, -1) for name in cells.flat], np.int64).reshape(-1, 2)
    if len(numbers) > 1 and (numbers[0] < 0).all():
        cells, numbers = cells[1:], numbers[1:]
    if (unknown := numbers < 0).any():
        kind = "row number. For ids, name their column with --id" if ids is None else "row's id"
        raise ValueError(f"{file} links {cells[unknown][0]!r}, which is no {kind}.")
    return numbers


def _cells(file: Location) -> Values:
    from daskweak._data.formats.csv_tables import text_columns  # DuckDB is slow to import.

    if not file.read_bytes().strip():
        return np.empty((0, 2), object)
    columns = text_columns(file, header=False).values()
    if len(columns) != 2:
        raise ValueError(f"{file} has {len(columns)} columns. Give two, and a line for each pair.")
    return np.column_stack([as_text(cells.to_pandas()).fillna("") for cells in columns])


def _named(ids: Values, numbers: Ints, names: Values) -> list[tuple[str, int]]:
    text = as_text(ids)
    found = text.isin(names).to_numpy()
    return list(zip(text[found], numbers[found].tolist(), strict=True))


def _rows_with(ids: Any, names: Values) -> dict[str, int]:
    blocks, rows = open_column(with_known_chunks(ids)), dict[str, int]()
    for name, number in blocks.reduce(_named, blocks.row_numbers(), names):
        if rows.setdefault(name, number) != number:
            raise ValueError(
                f"Rows {rows[name]} and {number} share the id {name!r}, so a link to it is "
                "ambiguous. Give each row an id of its own."
            )
    return rows
