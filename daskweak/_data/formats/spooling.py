"""From one pass over a text file to a lazy table.

A fit makes many passes, and text is slow to split and cannot be entered at a given row. So rows are
read once, and kept in blocks of one height in a scratch folder: features that are numbers as a
matrix, and any other cells as Arrow columns, which get their types once all have been seen.
"""

from __future__ import annotations

import atexit
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import dask
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather

from daskweak._data.blocks import from_readers, max_block_rows, unique_name
from daskweak._data.columns import FoundColumns, listing
from daskweak._data.dialect import Dialect
from daskweak._data.formats.cells import LabelSurvey, NumberSurvey, Reading, Survey, ValueSurvey
from daskweak._data.tables import ColumnType, Table, bad_cell, first_gap, lazy_frame, lazy_roles
from daskweak._locations import Location
from daskweak._types import Ints, Values

# A column of text with more than this share of values is likely one of values with a slip.
_MOSTLY = 0.7
_FLOAT = np.dtype("<f8")


class Piece(NamedTuple):
    """Rows as a reader finds them. Columns are named by `str`, and are float64 or text."""

    file: Location
    places: Ints  # among the file's data rows
    cells: pa.RecordBatch


@dataclass(frozen=True, slots=True)
class Spool:
    """Where and in what form to keep a table."""

    scratch: Location | None
    """By default a temporary folder that lasts until exit."""
    dialect: Dialect
    as_frame: bool
    text: Sequence[Any]
    """The features of a frame that are text, whatever they look like."""
    matrix: Location | None
    """Where the blocks of a matrix go, if not to `scratch`: as the chunks of a zarr array."""


def scratch_folder(scratch: Location | None) -> Location:
    """A new folder, so that inputs which share `scratch` stay apart."""
    if scratch is not None:
        (folder := scratch / unique_name("input")).make_folder()
        return folder
    path = tempfile.mkdtemp(prefix="daskweak-", dir=dask.config.get("temporary-directory", None))
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Location.of(path)


def chunk_file(array: Location, number: int) -> Location:
    """It holds the bare numbers, as zarr's uncompressed chunks do; but the last is not padded."""
    return array / f"c/{number}/0"


def block_height(columns: FoundColumns) -> int:
    # Text takes about as much room as eight numbers, once it is Python's.
    height = max_block_rows([len(columns.features)], np.float64)
    return min(height, max(max_block_rows([8], np.float64), 1024))


@dataclass(frozen=True, slots=True)
class _Block:
    file: Location
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def write(self, cells: pa.Table) -> None:
        with self.file.open("wb") as stream:
            feather.write_feather(cells, stream, "uncompressed", chunksize=self.n_rows)

    def read(self, names: Sequence[Any], readings: Mapping[Any, Reading]) -> list[pa.Array]:
        with self.file.open() as stream:
            table = feather.read_table(stream, list(map(str, names)), use_threads=False)
        return [readings[name].parse(table[str(name)].combine_chunks()) for name in names]


def spool_table(
    source: Location,
    pieces: Iterable[Piece],
    columns: FoundColumns,
    spool: Spool,
    has_semicolons: bool = False,
) -> Table:
    """Keep the rows of `pieces`, whose features are checked unless they are for a frame."""
    folder = scratch_folder(spool.scratch)
    chunks = spool.matrix or folder / "X"
    surveys, width = _Surveys(columns, spool), len(columns.features)
    blocks: list[_Block] = []
    is_written = False
    for number, rows in _even_blocks(map(surveys.see, pieces), block_height(columns)):
        is_written = not spool.as_frame and surveys.has_parsed(columns.features)
        kept = {*columns.roles.values(), *(() if is_written else columns.features)}
        if is_written:
            rows = _writing_features(rows, columns.features, chunk_file(chunks, number))
        batches = [piece.cells.select(sorted(map(str, kept))) for piece in rows]
        blocks.append(_Block(folder / f"{number}.arrow", sum(map(len, batches))))
        if kept:
            blocks[-1].write(pa.Table.from_batches(batches))
    if not blocks:
        raise ValueError(f"{source} has no rows.")

    readings, types = surveys.conclude(source, has_semicolons)
    read = partial(_Block.read, readings=readings)
    name = unique_name("text")
    by_role = lazy_roles(name, columns, blocks, read, types)
    if spool.as_frame:
        X = lazy_frame(columns.features, blocks, read, types)
    else:
        files = [chunk_file(chunks, number) for number in range(len(blocks))]
        for block, file in zip([] if is_written else blocks, files, strict=False):
            numbers = [np.asarray(cells, _FLOAT) for cells in read(block, columns.features)]
            file.write_bytes(np.column_stack(numbers).data)
        readers = [
            partial(_read_chunk, f, (len(b), width)) for f, b in zip(files, blocks, strict=True)
        ]
        X = from_readers(f"features-{name}", readers, list(map(len, blocks)), [width], np.float64)
    return Table(X, by_role, columns)


class _Surveys:
    """Follows the cells of all columns in use."""

    def __init__(self, columns: FoundColumns, spool: Spool) -> None:
        self._numbers = set() if spool.as_frame else set(columns.features)
        kind = ValueSurvey if spool.as_frame else NumberSurvey
        self._by_name = {
            name: Survey() if spool.as_frame and name in spool.text else kind(spool.dialect)
            for name in columns.features
        }
        for role, name in columns.roles.items():
            if role in columns.extras:
                self._by_name.setdefault(name, ValueSurvey(spool.dialect))
            elif role == "label":
                self._by_name.setdefault(name, LabelSurvey())
            else:
                self._by_name[name] = Survey()
        self._parsed: dict[Any, pa.DataType] = {}
        self._n_cells = dict.fromkeys(self._by_name, 0)

    def see(self, piece: Piece) -> Piece:
        if not self._parsed:
            types = {name: piece.cells[str(name)].type for name in self._by_name}
            self._parsed = {name: kind for name, kind in types.items() if kind != pa.string()}
        slips = {}
        for name, survey in self._by_name.items():
            if name in self._parsed:
                continue
            cells = piece.cells[str(name)]
            odd = survey.see(cells)
            self._n_cells[name] += len(cells) - cells.null_count
            if name in self._numbers:
                _refuse_gaps(piece, name, odd)
            elif odd is not None and isinstance(survey, ValueSurvey) and self._has_values(name):
                slips[name] = odd
        _report_slips(piece, slips)
        return piece

    def _has_values(self, name: Any) -> bool:
        return self._by_name[name].n_read > _MOSTLY * self._n_cells[name]

    def has_parsed(self, names: Iterable[Any]) -> bool:
        """Whether the reader gives these columns as numbers already."""
        return all(name in self._parsed for name in names)

    def conclude(
        self, source: Location, has_semicolons: bool
    ) -> tuple[dict[Any, Reading], dict[Any, ColumnType]]:
        conventions = {survey.convention for survey in self._by_name.values()}
        conventions |= {";"} if has_semicolons else set()
        readings, types = {}, {}
        for name, survey in self._by_name.items():
            if name in self._parsed:
                readings[name] = Reading(self._parsed[name], pa.array)
            else:
                readings[name] = survey.reading(conventions, f"{source}: column {name!r}")
            types[name] = ColumnType(readings[name].arrow_type, survey.has_gaps)
        return readings, types


def _report_slips(piece: Piece, rows: Mapping[Any, int]) -> None:
    """`rows` has, by column, the first cell of text among what are mostly numbers or dates."""
    cells = {name: piece.cells[str(name)][row].as_py() for name, row in rows.items()}
    if len(units := [cells[name] for name, row in rows.items() if piece.places[row] == 0]) > 1:
        raise ValueError(
            f"{piece.file}: the first data row holds {listing(units)} above numbers, so it seems "
            "to give units or more of the header. Remove it; or if it is data, move it down."
        )
    for name, row in rows.items():
        warnings.warn(
            f"{piece.file}: column {name!r} is read as text, because it holds {cells[name]!r} in "
            f"data row {piece.places[row] + 1}. If the column is one of numbers or dates, correct "
            "or empty such cells.",
            stacklevel=2,
        )


def _refuse_gaps(piece: Piece, name: Any, odd: int | None) -> None:
    """Raise for the first cell that is empty, infinite, or the `odd` one that is no number."""
    cells = piece.cells[str(name)]
    is_gap = pc.match_substring_regex(cells, "(?i)nan|inf|e[+]?[3-9][0-9][0-9]").fill_null(True)
    if places := [row for row in (odd, pc.index(is_gap, True).as_py()) if row not in (None, -1)]:
        raise bad_cell(piece.file, name, piece.places[min(places)], cells[min(places)].as_py())


def _even_blocks(pieces: Iterable[Piece], height: int) -> Iterator[tuple[int, Iterator[Piece]]]:
    """Each block's number and pieces. They come one by one, so the reader never waits long."""

    def numbered() -> Iterator[tuple[int, Piece]]:
        n_rows = 0
        for file, places, cells in pieces:
            while len(cells):
                room = height - n_rows % height
                yield n_rows // height, Piece(file, places[:room], cells[:room])
                n_rows += min(room, len(cells))
                places, cells = places[room:], cells[room:]

    for number, pairs in groupby(numbered(), itemgetter(0)):
        yield number, map(itemgetter(1), pairs)


def _writing_features(
    pieces: Iterable[Piece], features: list[Any], chunk: Location
) -> Iterator[Piece]:
    """Pass the pieces on, each checked and written while it is still in the cache."""
    names = list(map(str, features))
    with chunk.open("wb") as stream:
        for piece in pieces:
            X = np.asarray(piece.cells.select(names).to_tensor(null_to_nan=True), _FLOAT)
            if gap := first_gap(X):
                row, column = gap
                cell = piece.cells[names[column]][row].as_py()
                raise bad_cell(piece.file, features[column], piece.places[row], cell)
            stream.write(X.data)
            yield piece


def _read_chunk(file: Location, shape: tuple[int, int]) -> Values:
    X = np.empty(shape, _FLOAT)
    with file.open() as stream:
        if stream.readinto(X.data) != X.nbytes:  # type: ignore[attr-defined]
            raise ValueError(f"{file}, a parsed part of the input, is cut short. Read it again.")
    return X
