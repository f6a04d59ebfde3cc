"""One CSV file as rows of cells. DuckDB finds its dialect and splits its lines."""

from __future__ import annotations

import re
import textwrap
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import chain, pairwise
from tempfile import TemporaryDirectory
from typing import Any

import dask
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskweak._data.columns import listing
from daskweak._data.dialect import Dialect, DialectError
from daskweak._data.formats.cells import trimmed
from daskweak._data.formats.plain_text import not_in, plain_copy
from daskweak._data.formats.spooling import Piece
from daskweak._locations import Location

# No line is a comment, and no folder a column.
_FIXED = {"comment": "", "quote": '"', "escape": '"', "hive_partitioning": False}
# DuckDB knows .zst too, but takes a file that is cut short for a whole one.
_PACKED = ".bz2", ".xz", ".zip", ".zst"
_NUMBER = re.compile(r"[-+]?[0-9.,]+([eE][-+]?[0-9]+)?")
_TOTAL = r"(?i)^((grand|sub) ?)?(totals?|sum):?$"
_SKIP = "--skip-lines (skip= in Python)"
_HEADER = "Pass --header or --no-header (header= in Python)."
_EVEN_OUT = (
    "Give every line the same number of cells and the same ending, and remove any line of only "
    "spaces; or pass --delimiter or --skip-lines (delimiter=, skip= in Python)."
)


class NotPlainError(Exception):
    """A cell is not a number as DuckDB writes them."""


@contextmanager
def open_csv(locations: list[Location], dialect: Dialect) -> Iterator[list[CsvFile]]:
    """The files, less empty ones, which Spark and its like leave for a part without rows."""
    if not (filled := [location for location in locations if location.size()]):
        raise ValueError(f"{locations[0]} has no rows: it is an empty file.")
    with (
        TemporaryDirectory(dir=dask.config.get("temporary-directory", None)) as folder,
        duckdb.connect(config={"autoinstall_known_extensions": False}) as database,
    ):
        if not filled[0].is_local:
            database.register_filesystem(filled[0].filesystem)

        def readable(file: Location) -> str:
            is_plain = dialect.encoding is None and not file.name.lower().endswith(_PACKED)
            is_plain &= not file.url.startswith("http")  # DuckDB needs a time of last change.
            return file.url if is_plain else plain_copy(file, dialect.encoding, folder)

        yield [CsvFile(database, file, readable(file), dialect) for file in filled]


class CsvFile:
    """Its `names` are those of the header, or else numbers."""

    def __init__(
        self, database: duckdb.DuckDBPyConnection, location: Location, url: str, dialect: Dialect
    ) -> None:
        self._database, self.location, self._url, self._dialect = database, location, url, dialect
        given = {
            "delim": dialect.delimiter,
            "header": dialect.header,
            "skip": dialect.skip,
            "decimal_separator": dialect.decimal,
        }
        options = {name: value for name, value in given.items() if value is not None}
        arguments = self._arguments(options | {"all_varchar": True})
        query = f"SELECT Delimiter, SkipRows, HasHeader, Columns FROM sniff_csv({arguments})"
        with self._errors():
            [(self.delimiter, self._skip, self.has_header, found)] = self._run(query).fetchall()
        header = [column["name"] for column in found]
        self.names: list[Any] = header if self.has_header else list(range(len(header)))
        self._top = self._first_row(header=False)
        # Told to skip to a blank line, DuckDB finds the header below it, but then reads it as data.
        is_told = dialect.skip is not None and self.has_header and any(self._top)
        while is_told and self._first_row(header=True) == self._top:
            self._skip += 1
        self._row = self._first_row(header=True) if self.has_header else self._top
        self.n_read = 0
        self._check_splitting()
        self._check_header()

    def _first_row(self, header: bool) -> list[str]:
        with self._errors():
            rows = self._select("*", "LIMIT 1", header=header).fetchall()
        return [(cell or "").strip() for row in rows for cell in row]

    def _check_splitting(self) -> None:
        if self._skip and self._dialect.skip is None and not self.has_header:
            raise DialectError(
                f"{self.location}: line {self._skip + 1} has {len(self.names)} cells, and the line "
                "before it does not.",
                _EVEN_OUT,
            )
        if self._dialect.delimiter is not None:
            return
        if len(self._top) == 1 and re.search("[,;\t]|[0-9] +-?[0-9]", self._top[0]):
            raise DialectError(
                f"{self.location} does not split into columns, because its lines differ in their "
                "number of cells or its delimiter is a rare one.",
                _EVEN_OUT,
            )
        if self.delimiter == "," and any(re.search("[0-9];-?[0-9]", cell) for cell in self._top):
            raise DialectError(
                f"{self.location} splits at its commas as well as at its semicolons.",
                "If the commas are decimal ones, pass --delimiter ';' --decimal , (delimiter=, "
                "decimal= in Python), and otherwise --delimiter ,",
            )

    def _check_header(self) -> None:
        """Refuse a reading that may have made a header of data, or data of a header or title."""
        top, n_numbers = self._top, sum(bool(_NUMBER.fullmatch(cell)) for cell in self._top)
        n_filled = len(top) - top.count("")
        # A spreadsheet pads a title with separators. Those at the ends of all lines are no sign.
        is_sparse = not n_numbers and not all(top[1:]) and self._dialect.skip is None
        if is_sparse and 2 * n_filled <= len(top) - len(self.padding(at_once=True)) > 0:
            raise DialectError(
                f"{self.location}: most cells of line {self._skip + 1} are empty, so it seems to "
                "be a title.",
                f"Remove the lines above the header, or pass their number as {_SKIP}; 0 if there "
                "are none.",
            )
        if self._dialect.header is None and self.has_header and 2 * n_numbers > len(top):
            raise ValueError(f"{self.location}: {listing(top)} may be a header or data. {_HEADER}")
        is_bare = self._dialect.header is None and not self.has_header and len(top) > 1
        if is_bare and top == list(map(str, self.names)):
            raise ValueError(f"{self.location}: 0, 1, ... may be a header or data. {_HEADER}")
        if self._skip and self._dialect.skip is None:
            warnings.warn(
                f"{self.location}: skipped {self._skip} line(s) above the header {listing(top)}; "
                f"{_SKIP} sets their number.",
                stacklevel=2,
            )

    @property
    def index(self) -> list[Any]:
        """The first column if the header does not name it, as pandas and R write row numbers."""
        is_index = self.has_header and len(self._top) > 1 and self._top[0] in ("", "Unnamed: 0")
        return self.names[:1] if is_index else []

    def padding(self, at_once: bool = False) -> set[Any]:
        """The columns with neither a name nor a value, which separators at a line's end make.

        `at_once` goes by the first rows alone.
        """
        empty = [i for i, cell in enumerate(self._top) if not cell]
        # The first rows rule out nearly all, and so save most files a second reading.
        for limit in ["LIMIT 100"] if at_once else ["LIMIT 100", ""]:
            if empty:
                with self._errors():
                    cells = self._select(", ".join(map(_text, empty)), limit)
                    [counts] = cells.aggregate("count(COLUMNS(*))").fetchall()
                empty = [i for i, count in zip(empty, counts, strict=True) if not count]
        return {self.names[i] for i in empty}

    def is_plain(self, names: Collection[Any]) -> bool:
        """Whether these columns may be left to DuckDB's own parsing, which is much the faster.

        Not where a point may be for thousands, nor for codes such as 1_2, which it reads as 12.
        """
        cells = dict(zip(self.names, self._row, strict=False))
        decimal = self._dialect.decimal or ("," if self.delimiter == ";" else ".")
        return decimal == "." and not any("_" in (cells.get(name) or "") for name in names)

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
        self, what: str, clause: str = "", numbers: Collection[Any] = (), header: bool | None = None
    ) -> duckdb.DuckDBPyRelation:
        header = self.has_header if header is None else header
        dialect = {"delim": self.delimiter, "header": header, "skip": self._skip}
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
            self.location.size()  # An outage is no fault of the file, and is raised as itself.
            # The rest of DuckDB's message advises on options that only its own users have.
            cause = re.split(r"\n\s*\n|Possible (?:fixes|Solution)|The search space", str(error))[0]
            if "Conversion Error" in cause:
                raise NotPlainError from error
            if re.search("(?i)unicode|utf-?8|utf-?16", cause):
                raise not_in("UTF-8", self.location) from error
            if "GZIP" in cause:
                raise ValueError(f"{self.location} cannot be unpacked: {cause}") from error
            raise DialectError(
                f"{self.location} cannot be read as CSV ({textwrap.shorten(cause, 400)}).",
                _EVEN_OUT,
            ) from error


def _text(place: int) -> str:
    """SQL for the cell less surrounding spaces, or NULL if that is empty."""
    return f"nullif(trim(c{place}), '')"
