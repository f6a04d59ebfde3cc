"""CSV files as a lazy table.

A fit makes many passes, and text is slow to parse and cannot be entered at a given row. So DuckDB
streams through the files once, and each block is kept in binary form in a scratch folder.
"""

from __future__ import annotations

import atexit
import re
import shutil
import tempfile
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daskweak._data.blocks import max_block_rows, unique_name
from daskweak._data.columns import Columns, FoundColumns, check_same_columns, listing
from daskweak._data.tables import Role, Table, assemble, bad_cell, first_gap
from daskweak._locations import Location
from daskweak._types import Values

# Cells arrive as text, so 007 and NA stay as they are. No line is a comment, no folder a column.
_OPTIONS = """all_varchar=true, comment='', quote='"', escape='"', hive_partitioning=false"""
# Not 01, which is a code; but 1.0 and 1.000e+00, which is how pandas and NumPy write whole numbers.
_PLAIN_NUMBER = r"-?(0|[1-9][0-9]{0,17})(\.[0-9]*(e\+[0-9]{2})?)?"
_NUMBER = re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?")
# What DuckDB calls a column whose header cell is empty.
_UNNAMED = re.compile(r"column[0-9]+")
_EVEN_OUT = "Give every line the same number, and remove any line of only spaces."
_TOTAL = r"(?i)^((grand|sub) ?)?(totals?|sum):?$"


@dataclass(frozen=True, slots=True)
class _Block:
    """Rows in the scratch folder: features as .npy, and the text of each role as Arrow."""

    folder: Location
    number: int
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def write(self, X: Values, roles: pa.RecordBatch) -> None:
        with (self.folder / f"{self.number}.npy").open("wb") as stream:
            np.save(stream, X)
        with (
            (self.folder / f"{self.number}.arrow").open("wb") as stream,
            pa.ipc.new_stream(stream, roles.schema) as writer,
        ):
            writer.write(roles)

    def features(self) -> Values:
        with (self.folder / f"{self.number}.npy").open() as stream:
            return np.load(stream)

    def role(self, role: str, *, whole_labels: bool) -> pa.ChunkedArray:
        with (self.folder / f"{self.number}.arrow").open() as stream:
            roles = pa.ipc.open_stream(stream).read_all()
        return roles["whole" if role == "label" and whole_labels else role]


class _Totals:
    """Watches the rows' first cells for a last line of sums, which would pass for an outlier."""

    def __init__(self) -> None:
        self._count, self._last = 0, ""

    def see(self, cells: pa.Array) -> None:
        self._count += pc.match_substring_regex(cells, _TOTAL).true_count
        self._last = cells[-1].as_py()

    def refuse(self, location: Location) -> None:
        # A word that starts other rows too is a class or a bag.
        if self._count == 1 and re.match(_TOTAL, self._last):
            raise ValueError(
                f"{location}: the last row starts with {self._last!r}, so it seems to sum the "
                "others. Remove it; or if it is data, move it up."
            )


class _File:
    """One file, in the dialect that DuckDB finds."""

    def __init__(
        self, database: duckdb.DuckDBPyConnection, location: Location, options: str = _OPTIONS
    ) -> None:
        self._database = database
        self.location = location
        # A quoted literal: given a parameter, DuckDB would hold the whole result in memory.
        self._arguments = f"{duckdb.ConstantExpression(location.url)}, {options}"
        sniff = f"SELECT SkipRows, HasHeader, Columns FROM sniff_csv({self._arguments})"
        with self._errors():
            [(skipped, has_header, found)] = database.sql(sniff).fetchall()
        header = [column["name"] for column in found]
        self.names: list[Any] = header if has_header else list(range(len(header)))
        self._places = {name: f"#{i + 1}" for i, name in enumerate(self.names)}
        self._check_reading(skipped, has_header)

    def _check_reading(self, skipped: int, has_header: bool) -> None:
        """Refuse a reading that has lost rows, and warn of one that may have."""
        if skipped and not has_header:
            raise ValueError(
                f"{self.location}: line {skipped + 1} has {len(self.names)} cells, and the line "
                f"before it does not. {_EVEN_OUT}"
            )
        if len(self.names) == 1 and re.search("[,;\t]", str(self.names[0])):
            raise ValueError(
                f"{self.location} does not split into columns, because its lines differ in their "
                f"number of cells. {_EVEN_OUT}"
            )
        doubts = []
        if skipped:
            doubts.append(f"skipped {skipped} line(s) above the header {listing(self.names)}")
        if has_header and 2 * sum(bool(_NUMBER.fullmatch(n)) for n in self.names) > len(self.names):
            doubts.append(f"took {listing(self.names)} as the header, not as a data row")
        if not has_header and len(self.names) > 1:
            with self._errors():
                first = self._select("*", "LIMIT 1").fetchall()
            if first == [tuple(map(str, self.names))]:
                doubts.append("took 0, 1, ... as a data row; if it is a header, use names in it")
        for doubt in doubts:
            warnings.warn(f"{self.location}: {doubt}.", stacklevel=2)

    def padding(self) -> set[Any]:
        """The columns with neither a name nor a value, which separators at a line's end make."""
        empty = [n for n in self.names if isinstance(n, int) or _UNNAMED.fullmatch(n)]
        # The first rows rule out nearly all, and so save most files a second reading.
        for limit in "LIMIT 100", "":
            if empty:
                cells = ", ".join(_text(self._places[name]) for name in empty)
                with self._errors():
                    [counts] = self._select(cells, limit).aggregate("count(COLUMNS(*))").fetchall()
                empty = [name for name, count in zip(empty, counts, strict=True) if not count]
        return set(empty)

    def blocks(self, columns: FoundColumns) -> Iterator[tuple[Values, pa.RecordBatch]]:
        """The features, checked, and the text of each role; the label also as a whole number."""
        cells = list(self._places.values())
        # Without the trim, DuckDB moves the cast into its scan, where a bad cell ends the query.
        numbers = [f"try_cast(trim({self._places[n]}) AS DOUBLE)" for n in columns.features]
        roles = {role: _text(self._places[name]) for role, name in columns.roles.items()}
        if "label" in roles:
            roles["whole"] = _as_whole_number(roles["label"])
        texts = [f'{cell} AS "{role}"' for role, cell in roles.items()]
        # How a row starts tells blank rows and totals from data. A choice among all of a wide
        # table's cells would take seconds to plan.
        starts = map(_text, [*cells[:2], f"concat({', '.join(cells)})"])
        selected = ", ".join([*numbers, *texts, f"coalesce({', '.join(starts)}) AS lead"])
        height = max_block_rows([len(numbers)], np.float64)
        n_read, n_kept, totals = 0, 0, _Totals()
        with self._errors():
            for batch in self._select(selected).to_arrow_reader(height):
                places = n_read + np.flatnonzero(batch["lead"].is_valid())
                n_read += len(batch)
                if len(places) < len(batch):
                    batch = batch.filter(batch["lead"].is_valid())
                if not len(batch):
                    continue
                totals.see(batch["lead"])
                X = np.asarray(batch.select(range(len(numbers))).to_tensor(null_to_nan=True))
                if gap := first_gap(X):
                    if gap[0] == len(X) - 1:
                        totals.refuse(self.location)
                    row, name = int(places[gap[0]]), columns.features[gap[1]]
                    [(cell,)] = self._select(self._places[name], f"LIMIT 1 OFFSET {row}").fetchall()
                    raise bad_cell(self.location, name, row, cell)
                yield X, batch.select(list(roles))
                n_kept += len(X)
        totals.refuse(self.location)
        if n_kept < n_read:
            warnings.warn(f"{self.location}: skipped {n_read - n_kept} empty row(s).", stacklevel=2)

    def frame(self) -> pd.DataFrame:
        """All cells, as text or None; as whole numbers in a column that has only those."""
        columns = {}
        for name, place in self._places.items():
            with self._errors():
                both = self._select(f"{_text(place)}, {_as_whole_number(_text(place))}")
                texts, numbers = both.to_arrow_table().columns
            cells = numbers if numbers.null_count == texts.null_count else texts
            columns[name] = pd.Series(cells.to_pylist(), dtype=object)
        return pd.DataFrame(columns).drop(columns=list(self.padding())).dropna(how="all")

    def _select(self, what: str, clause: str = "") -> duckdb.DuckDBPyRelation:
        query = f"SELECT {what} FROM read_csv({self._arguments}) {clause}"
        return self._database.cursor().sql(query)  # A connection serves one result at a time.

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError) as error:
            # The rest of DuckDB's message advises on options that only its own users have.
            cause = re.split(r"\n\s*\n|Possible (?:fixes|Solution)|The search space", str(error))[0]
            raise ValueError(
                f"{self.location} cannot be read as UTF-8 CSV with the same number of cells in "
                f"every line: {textwrap.shorten(cause, 400)}"
            ) from error


def _text(cell: str) -> str:
    """SQL for the cell less surrounding spaces, or NULL if that is empty."""
    return f"nullif(trim({cell}), '')"


def _as_whole_number(cell: str) -> str:
    """SQL for the cell's value if it is one, else NULL. DuckDB's own cast would round."""
    whole = f"try_cast({cell} AS BIGINT)"
    is_plain = f"regexp_full_match({cell}, '{_PLAIN_NUMBER}')"
    return f"CASE WHEN {is_plain} AND {whole} = try_cast({cell} AS DOUBLE) THEN {whole} END"


@contextmanager
def _database(root: Location) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        if not root.is_local:
            database.register_filesystem(root.filesystem)
        yield database


def read_small_csv(location: Location) -> pd.DataFrame:
    """A table with a header that fits in memory, such as one with a row for each bag."""
    with _database(location) as database:
        return _File(database, location, f"{_OPTIONS}, header=true").frame()


def read_csv(
    root: Location, locations: list[Location], wanted: Columns, scratch: Location | None
) -> Table:
    """Parse the files into `scratch`, by default a temporary folder that lasts until exit."""
    with _database(root) as database:
        files = [_File(database, location) for location in locations]
        columns = _find_columns(files, wanted, root)
        folder = scratch or _temporary_folder()
        folder.make_folder()
        blocks: list[_Block] = []
        whole_labels, label_gaps = "label" in columns.roles, False
        for file in files:
            for X, texts in file.blocks(columns):
                blocks.append(_Block(folder, len(blocks), len(X)))
                blocks[-1].write(X, texts)
                if whole_labels:
                    whole_labels = texts["whole"].null_count == texts["label"].null_count
                    label_gaps |= texts["label"].null_count > 0
    if not blocks:
        raise ValueError(f"{root} has no rows.")
    roles = dict.fromkeys(columns.roles, Role(pa.string(), has_gaps=True))
    if whole_labels:
        roles["label"] = Role(pa.int64(), label_gaps)
    return assemble(
        name=unique_name("csv"),
        columns=columns,
        blocks=blocks,
        read_features=_Block.features,
        read_role=partial(_Block.role, whole_labels=whole_labels),
        roles=roles,
        empty=np.empty((0, len(columns.features))),
    )


def _find_columns(files: list[_File], wanted: Columns, root: Location) -> FoundColumns:
    first = files[0]
    check_same_columns({file.location: file.names for file in files})
    padding = set.intersection(*(file.padding() for file in files))
    filled = [name for name in first.names if name not in padding]
    if 2 * sum(bool(_UNNAMED.fullmatch(str(name))) for name in filled) > len(filled):
        warnings.warn(
            f"{root}: most cells of the header are empty. If that line is a title, remove the "
            "lines above the real header.",
            stacklevel=2,
        )
    # A file without any value is better reported as having no rows.
    columns = wanted.find(first.names, root, list(padding) if padding < set(first.names) else ())
    # pandas and R write row numbers under an empty name. As a feature they would ruin a fit.
    corner = columns.features[0]
    if not wanted.features and corner == first.names[0] and _UNNAMED.fullmatch(str(corner)):
        warnings.warn(
            f"{root}: the first column has no name, and is used as a feature. If it numbers the "
            "rows, pass --id 0 (id=0 in Python).",
            stacklevel=2,
        )
    return columns


def _temporary_folder() -> Location:
    path = tempfile.mkdtemp(prefix="daskweak-", dir=dask.config.get("temporary-directory", None))
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Location.of(path)
