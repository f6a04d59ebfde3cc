"""CSV files as a lazy table, or a small one as a frame."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from daskweak._data.columns import Columns, FoundColumns, check_same_columns
from daskweak._data.dialect import Dialect, DialectError
from daskweak._data.formats.cells import LabelSurvey
from daskweak._data.formats.csv_files import CsvFile, NotPlainError, open_csv
from daskweak._data.formats.spooling import Piece, Spool, block_height, spool_table
from daskweak._data.tables import Table
from daskweak._locations import Location

# DuckDB's own unit. So few rows of numbers stay in the cache while they become a matrix.
_VECTOR = 2048


def read_small_csv(location: Location) -> pd.DataFrame:
    """A table with a header that fits in memory, such as one with a row for each bag.

    Cells are text or None; or whole numbers, in a column that has only those.
    """
    columns = {}
    for name, cells in text_columns(location, header=True).items():
        (survey := LabelSurvey()).see(cells)
        values = survey.reading(set(), name).parse(cells)
        columns[name] = pd.Series(values.to_pylist(), dtype=object)
    return pd.DataFrame(columns)


def text_columns(location: Location, header: bool) -> dict[Any, pa.Array]:
    """Of a small file beside the input, for which there are no options."""
    try:
        # With an encoding it is read from a plain copy, as befits a file edited by hand.
        with open_csv([location], Dialect(header=header, encoding="UTF-8")) as [file]:
            batches = [piece.cells for piece in file.pieces(_VECTOR)]
            padding = file.padding() if batches else set()
    except DialectError as error:
        raise ValueError(
            f"{error.args[0]} Save it as 'CSV UTF-8', with no title above the table, and with the "
            "same number of cells on every line."
        ) from error
    return {
        name: pa.chunked_array([b[str(name)] for b in batches], pa.string()).combine_chunks()
        for name in file.names
        if name not in padding
    }


def read_csv(
    root: Location, locations: list[Location], wanted: Columns, spool: Spool
) -> tuple[Table, list[int]]:
    """The table, and the number of rows that each file gave."""
    sizes = Counter[Location]()
    with open_csv(locations, spool.dialect) as files:
        columns = _find_columns(files, wanted, root)
        table = None
        if not spool.as_frame and all(file.is_plain(columns.features) for file in files):
            height = _VECTOR * max(1, 256 // len(files[0].names))
            with suppress(NotPlainError):
                parsed = _pieces(files, height, set(columns.features), sizes)
                table = spool_table(root, parsed, columns, spool)
        if table is None:
            texts = _pieces(files, max(block_height(columns) // 4, _VECTOR), (), sizes)
            has_semicolons = any(file.delimiter == ";" for file in files)
            table = spool_table(root, texts, columns, spool, has_semicolons)
    for file in files:
        if n_empty := file.n_read - sizes[file.location]:
            warnings.warn(f"{file.location}: skipped {n_empty} empty row(s).", stacklevel=2)
    return table, [sizes[location] for location in locations]


def _pieces(
    files: list[CsvFile], height: int, numbers: Collection[Any], sizes: Counter[Location]
) -> Iterator[Piece]:
    """The rows of all files, which are counted in `sizes`."""
    sizes.clear()
    for file in files:
        for piece in file.without_totals(file.pieces(height, numbers)):
            sizes[file.location] += len(piece.cells)
            yield piece


def _find_columns(files: list[CsvFile], wanted: Columns, root: Location) -> FoundColumns:
    first = files[0]
    check_same_columns({file.location: file.names for file in files})
    spare = {*first.index, *set.intersection(*(file.padding() for file in files))}
    # A file without any value is better reported as having no rows.
    return wanted.find(first.names, root, list(spare) if spare < set(first.names) else ())
