"""CSV files as a lazy table. DuckDB finds their dialect and splits their lines."""

from __future__ import annotations

import re
import textwrap
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial, reduce
from itertools import chain, pairwise
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import dask
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daskweak._data.columns import Columns, FoundColumns, check_same_columns, listing
from daskweak._data.dialect import DETECT, Dialect
from daskweak._data.formats.cells import LabelSurvey, trimmed
from daskweak._data.formats.plain_text import not_in, plain_copy
from daskweak._data.formats.spooling import Piece, Spool, block_height, spool_table
from daskweak._data.tables import Table
from daskweak._locations import Location

# No line is a comment, and no folder a column.
_FIXED = {"comment": "", "quote": '"', "escape": '"', "hive_partitioning": False}
_NUMBER = re.compile(r"[-+]?[0-9.,]+([eE][-+]?[0-9]+)?")
# What DuckDB calls a column whose header cell is empty.
_UNNAMED = re.compile(r"column[0-9]+")
_TOTAL = r"(?i)^((grand|sub) ?)?(totals?|sum):?$"
_EVEN_OUT = (
    "Give every line the same number, or pass --delimiter or "
    "--skip-lines (delimiter=, skip= in Python)."
)
# DuckDB's own unit. So few rows of numbers stay in the cache while they become a matrix.
_VECTOR = 2048
_MOST_TITLE_LINES = 12
# DuckDB knows .zst too, but takes a file that is cut short for a whole one.
_PACKED = ".bz2", ".xz", ".zip", ".zst"

T = TypeVar("T")


class _NotPlainError(Exception):
    """A feature's cell is not a number as DuckDB writes them."""


class _UnevenError(ValueError):
    """The lines of a file do not split into the same number of cells."""


class _File:
    """One file, in the dialect that DuckDB finds."""

    def __init__(
        self, database: duckdb.DuckDBPyConnection, location: Location, url: str, dialect: Dialect
    ) -> None:
        self._database, self.location, self._url = database, location, url
        given = {"delim": dialect.delimiter, "header": dialect.header, "skip": dialect.skip}
        options = {name: value for name, value in given.items() if value is not None}
        self._sniff(options)
        if dialect.skip is None and self._has_title():
            options = self._first_that(options, "skip", range(self._skip + 1, _MOST_TITLE_LINES))
        if dialect.delimiter is None and self._is_split_at_decimal_commas():
            options = self._first_that(options, "delim", ";")
        if self._has_numbers_for_names() and self.delimiter != ",":
            self._sniff(options | {"delim": self.delimiter, "decimal_separator": ","})
        self._doubts = self._check_reading(dialect)

    def _sniff(self, options: dict[str, Any]) -> None:
        arguments = self._arguments(options | {"all_varchar": True})
        query = f"SELECT Delimiter, SkipRows, HasHeader, Columns FROM sniff_csv({arguments})"
        with self._errors():
            [(self.delimiter, self._skip, self._has_header, found)] = self._run(query).fetchall()
        header = [column["name"] for column in found]
        self.names: list[Any] = header if self._has_header else list(range(len(header)))
        # Told to skip to a blank line, DuckDB finds the header below it, but then reads it as data.
        while "skip" in options and self._has_header and self._repeats_header():
            self._skip += 1

    def _repeats_header(self) -> bool:
        cells = {(cell or "").strip() for cell in self._first_row()} - {""}
        return bool(cells) and cells <= set(self.names)

    def _first_that(
        self, options: dict[str, Any], name: str, values: Iterable[Any]
    ) -> dict[str, Any]:
        """Sniff again with each value of an option, until the first line is a full row."""
        for value in values:
            with suppress(_UnevenError):
                self._sniff(options | {name: value})
                if len(self.names) > 1 and not self._has_title():
                    if self._has_header or name != "skip":
                        return options | {name: value}
                    break
        self._sniff(options)
        return options

    def _has_title(self) -> bool:
        """A spreadsheet pads a title with separators, so that DuckDB takes it for the header."""
        if self._has_header:
            is_empty = [bool(_UNNAMED.fullmatch(name)) for name in self.names]
        else:
            is_empty = [cell is None for cell in self._first_row()]
        if 2 * sum(is_empty) < len(is_empty) or not any(is_empty[1:]):
            return False
        # Separators at the ends of all lines are no sign of a title.
        n_columns = len(self.names) - len(self.padding(at_once=True))
        return 2 * is_empty.count(False) <= n_columns

    def _is_split_at_decimal_commas(self) -> bool:
        """Without a header, 1,5;2,5 also splits evenly at its commas."""
        if self.delimiter != "," or len(self.names) < 2:
            return False
        top = self.names if self._has_header and not self._skip else self._first_row()
        return any(re.fullmatch(r"[0-9]+;.*|.*;-?[0-9]+", cell or "") for cell in top)

    def _has_numbers_for_names(self) -> bool:
        numbers = [name for name in self.names if self._has_header and _NUMBER.fullmatch(name)]
        return 2 * len(numbers) > len(self.names)

    def _first_row(self) -> tuple[str | None, ...]:
        with self._errors():
            return next(iter(self._select("*", "LIMIT 1").fetchall()), ())

    def _check_reading(self, dialect: Dialect) -> list[str]:
        """Refuse a reading that has lost rows, and say why one may have."""
        skipped = self._skip if dialect.skip is None else 0
        if skipped and not self._has_header:
            raise _UnevenError(
                f"{self.location}: line {skipped + 1} has {len(self.names)} cells, and the line "
                f"before it does not. {_EVEN_OUT}"
            )
        is_unsplit = len(self.names) == 1 and re.search("[,;\t]|[0-9] +-?[0-9]", str(self.names[0]))
        if is_unsplit and dialect.delimiter is None:
            raise _UnevenError(
                f"{self.location} does not split into columns, because its lines differ in their "
                f"number of cells or its delimiter is a rare one. {_EVEN_OUT}"
            )
        doubts = []
        if skipped:
            doubts.append(
                f"skipped {skipped} line(s) above the header {listing(self.names)}; "
                "--skip-lines (skip= in Python) sets their number"
            )
        if dialect.header is None and self._has_numbers_for_names():
            doubts.append(
                f"took {listing(self.names)} as the header, not as a data row; if it is one, pass "
                "--no-header (header=False in Python)"
            )
        is_bare = dialect.header is None and not self._has_header and len(self.names) > 1
        if is_bare and self._first_row() == tuple(map(str, self.names)):
            doubts.append(
                "took 0, 1, ... as a data row; if it is a header, pass --header (header=True in "
                "Python)"
            )
        return doubts

    def warn(self) -> None:
        for doubt in self._doubts:
            warnings.warn(f"{self.location}: {doubt}.", stacklevel=2)

    def padding(self, at_once: bool = False) -> set[Any]:
        """The columns with neither a name nor a value, which separators at a line's end make.

        `at_once` goes by the first rows alone.
        """
        empty = [n for n in self.names if isinstance(n, int) or _UNNAMED.fullmatch(n)]
        # The first rows rule out nearly all, and so save most files a second reading.
        for limit in ["LIMIT 100"] if at_once else ["LIMIT 100", ""]:
            if empty:
                cells = ", ".join(_text(self.names.index(name)) for name in empty)
                with self._errors():
                    [counts] = self._select(cells, limit).aggregate("count(COLUMNS(*))").fetchall()
                empty = [name for name, count in zip(empty, counts, strict=True) if not count]
        return set(empty)

    def pieces(self, height: int, numbers: Collection[Any] = ()) -> Iterator[Piece]:
        """The rows that are not empty. DuckDB parses the columns `numbers`; the rest are text."""
        names = list(map(str, self.names))
        texts = [i for i, name in enumerate(self.names) if name not in numbers]
        self.n_read = 0
        with self._errors():
            for batch in self._select("*", numbers=numbers).to_arrow_reader(height):
                columns = batch.columns
                for i in texts:
                    columns[i] = trimmed(columns[i])
                cells = pa.record_batch(columns, names=names)
                places = self.n_read + np.arange(len(cells))
                self.n_read += len(cells)
                if all(column.null_count for column in columns):
                    is_filled = reduce(pc.or_, map(pc.is_valid, columns))
                    cells, places = cells.filter(is_filled), places[np.asarray(is_filled)]
                if len(cells):
                    yield Piece(self.location, places, cells)

    def without_totals(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """Refuse a last line of sums, which would pass for an outlier."""
        for piece, following in pairwise(chain(pieces, [None])):
            assert piece is not None
            if following is None:
                self._refuse_totals([column[-1].as_py() for column in piece.cells.columns[:2]])
            yield piece

    def _refuse_totals(self, first_cells: list[Any]) -> None:
        lead = next((str(cell) for cell in first_cells if cell is not None), "")
        if not re.match(_TOTAL, lead):
            return
        leads = f"coalesce({', '.join(map(_text, range(len(first_cells))))})"
        # A word that starts other rows too is a class or a bag.
        if self._select(f"count_if(regexp_matches({leads}, '{_TOTAL}'))").fetchall() == [(1,)]:
            raise ValueError(
                f"{self.location}: the last row starts with {lead!r}, so it seems to sum the "
                "others. Remove it; or if it is data, move it up."
            )

    def _select(
        self, what: str, clause: str = "", numbers: Collection[Any] = ()
    ) -> duckdb.DuckDBPyRelation:
        dialect = {"delim": self.delimiter, "header": self._has_header, "skip": self._skip}
        arguments = self._arguments(dialect | {"auto_detect": False})
        types = ["DOUBLE" if name in numbers else "VARCHAR" for name in self.names]
        columns = ", ".join(f"c{i}: '{kind}'" for i, kind in enumerate(types))
        return self._run(
            f"SELECT {what} FROM read_csv({arguments}, columns={{{columns}}}) {clause}"
        )

    def _arguments(self, options: dict[str, Any]) -> str:
        # Quoted literals: given parameters, DuckDB would hold the whole result in memory.
        named = [f"{k}={duckdb.ConstantExpression(v)}" for k, v in (_FIXED | options).items()]
        return ", ".join([str(duckdb.ConstantExpression(self._url)), *named])

    def _run(self, query: str) -> duckdb.DuckDBPyRelation:
        return self._database.cursor().sql(query)  # A connection serves one result at a time.

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError) as error:
            # The rest of DuckDB's message advises on options that only its own users have.
            cause = re.split(r"\n\s*\n|Possible (?:fixes|Solution)|The search space", str(error))[0]
            if "Conversion Error" in cause:
                raise _NotPlainError from error
            if re.search("(?i)unicode|utf-?8|utf-?16", cause):
                raise not_in("UTF-8", self.location) from error
            raise _UnevenError(
                f"{self.location} cannot be read as CSV with the same number of cells in every "
                f"line: {textwrap.shorten(cause, 400)} {_EVEN_OUT}"
            ) from error


def _text(place: int) -> str:
    """SQL for the cell less surrounding spaces, or NULL if that is empty."""
    return f"nullif(trim(c{place}), '')"


def _reading(locations: list[Location], dialect: Dialect, read: Callable[[list[_File]], T]) -> T:
    """`read` of the files; or of plain copies, where DuckDB cannot unpack, decode or split them."""
    with (
        TemporaryDirectory(dir=dask.config.get("temporary-directory", None)) as folder,
        duckdb.connect(config={"autoinstall_known_extensions": False}) as database,
    ):

        def attempt(urls: Iterable[str]) -> T:
            pairs = zip(locations, urls, strict=True)
            return read([_File(database, location, url, dialect) for location, url in pairs])

        is_packed = any(each.name.lower().endswith(_PACKED) for each in locations)
        if dialect.encoding is None and not is_packed:
            if not locations[0].is_local:
                database.register_filesystem(locations[0].filesystem)
            with suppress(_UnevenError):
                return attempt(location.url for location in locations)
        return attempt(plain_copy(each, dialect.encoding, folder) for each in locations)


def read_small_csv(location: Location, dialect: Dialect = DETECT) -> pd.DataFrame:
    """A table with a header that fits in memory, such as one with a row for each bag.

    Cells are text or None; or whole numbers, in a column that has only those.
    """
    _refuse_empty([location])
    return _reading([location], replace(dialect, header=dialect.header is not False), _small_frame)


def _small_frame(files: list[_File]) -> pd.DataFrame:
    [file] = files
    batches = [piece.cells for piece in file.pieces(_VECTOR)]
    padding = file.padding() if batches else set()
    columns = {}
    for name in (name for name in file.names if name not in padding):
        cells = pa.chunked_array([b[str(name)] for b in batches], pa.string()).combine_chunks()
        (survey := LabelSurvey()).see(cells)
        values = survey.reading(set(), name).parse(cells)
        columns[name] = pd.Series(values.to_pylist(), dtype=object)
    file.warn()
    return pd.DataFrame(columns)


def _refuse_empty(locations: list[Location]) -> None:
    if not any(location.size() for location in locations):
        raise ValueError(f"{locations[0]} has no rows: it is an empty file.")


def read_csv(
    root: Location, locations: list[Location], wanted: Columns, spool: Spool
) -> tuple[Table, list[int]]:
    """The table, and the number of rows that each file gave."""
    _refuse_empty(locations)
    # Spark and its like leave an empty file for a part without rows.
    filled = [location for location in locations if location.size()]
    table, sizes = _reading(filled, spool.dialect, partial(_table, root, wanted, spool))
    return table, [sizes[location] for location in locations]


def _table(
    root: Location, wanted: Columns, spool: Spool, files: list[_File]
) -> tuple[Table, Counter[Location]]:
    for file in files:
        file.warn()
    columns = _find_columns(files, wanted, root)
    has_semicolons = any(file.delimiter == ";" for file in files)
    sizes = Counter[Location]()

    def pieces(height: int, numbers: Collection[Any]) -> Iterator[Piece]:
        sizes.clear()
        order = list(map(str, files[0].names))
        for file in files:
            for piece in file.without_totals(file.pieces(height, numbers)):
                sizes[file.location] += len(piece.cells)
                is_in_order = file.names == files[0].names
                yield piece if is_in_order else piece._replace(cells=piece.cells.select(order))

    table = None
    # Where a point can only be a decimal one, DuckDB's own parsing is several times faster.
    if (spool.dialect.decimal or ("," if has_semicolons else ".")) == "." and not spool.as_frame:
        parsed = pieces(_VECTOR * max(1, 256 // len(files[0].names)), set(columns.features))
        with suppress(_NotPlainError):
            table = spool_table(root, parsed, columns, spool)
    if table is None:
        texts = pieces(max(block_height(columns) // 4, _VECTOR), ())
        table = spool_table(root, texts, columns, spool, has_semicolons)
    for file in files:
        if n_empty := file.n_read - sizes[file.location]:
            warnings.warn(f"{file.location}: skipped {n_empty} empty row(s).", stacklevel=2)
    return table, sizes


def _find_columns(files: list[_File], wanted: Columns, root: Location) -> FoundColumns:
    first = files[0]
    check_same_columns({file.location: file.names for file in files})
    padding = set.intersection(*(file.padding() for file in files))
    filled = [name for name in first.names if name not in padding]
    if 2 * sum(bool(_UNNAMED.fullmatch(str(name))) for name in filled) > len(filled):
        warnings.warn(
            f"{root}: most cells of the header are empty. If that line is a title, pass "
            "--skip-lines (skip= in Python) with the number of lines above the real header.",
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
