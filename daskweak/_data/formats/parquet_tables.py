"""Parquet files as a lazy table. A block is a few whole row groups, of one file or of several."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from dask.base import tokenize

from daskweak._data.blocks import from_readers, offsets_of, rows_per_block
from daskweak._data.columns import Columns, check_same_columns, listing
from daskweak._data.tables import (
    ENCODE,
    LEAVE_OUT,
    ColumnType,
    Table,
    bad_cell,
    first_gap,
    is_list,
    lazy_frame,
    lazy_roles,
)
from daskweak._locations import Location
from daskweak._types import Values

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True, slots=True)
class _Span:
    """Consecutive row groups of one file."""

    file: Location
    row_groups: range
    rows: range
    folder_columns: dict[str, str | None]

    def read(self, names: list[str]) -> pa.Table:
        stored = [name for name in names if name not in self.folder_columns]
        try:
            with self.file.open() as stream:
                # dask owns the threads.
                table = pq.ParquetFile(stream).read_row_groups(
                    self.row_groups, columns=stored, use_threads=False
                )
        except pa.ArrowException as error:
            raise ValueError(f"{self.file} cannot be read as Parquet: {error}") from error
        for name, value in self.folder_columns.items():
            table = table.append_column(
                name, pa.repeat(pa.scalar(value, pa.string()), len(self.rows))
            )
        return table


@dataclass(frozen=True, slots=True)
class _Block:
    spans: list[_Span]

    def __len__(self) -> int:
        return sum(len(span.rows) for span in self.spans)


class _File:
    """What a file's footer, and folders named like `label=cat` above it, say of its columns."""

    def __init__(self, location: Location, root: Location) -> None:
        self.location = location
        try:
            with location.open() as stream:
                self.metadata = pq.read_metadata(stream)
        except pa.ArrowException as error:
            raise ValueError(f"{location} cannot be read as Parquet: {error}") from error
        self.schema = self.metadata.schema.to_arrow_schema()
        self.folder_columns = {
            unquote(name): None if value == _HIVE_NULL else unquote(value)
            for name, value in re.findall(r"([^/=]+)=([^/]*)/", root.below(location))
            if name not in self.schema.names
        }
        self._leaves = {leaf.path: i for i, leaf in enumerate(self.metadata.schema)}
        self.names = [*self.schema.names, *self.folder_columns]

    def index_columns(self) -> list[str]:
        """What pandas or dask stored of a frame's index, which is no feature in a frame either."""
        listed = (self.schema.pandas_metadata or {}).get("index_columns", [])
        unnamed = re.compile(r"__(index_level_\d+|null_dask_index)__")
        return [name for name in self.names if name in listed or unnamed.fullmatch(name)]

    def type_of(self, name: str) -> pa.DataType:
        found = pa.string() if name in self.folder_columns else self.schema.field(name).type
        return found.value_type if pa.types.is_dictionary(found) else found

    def may_have_gaps(self, name: str) -> bool:
        leaves = self._leaves
        if name not in leaves:
            return True
        groups = map(self.metadata.row_group, range(self.metadata.num_row_groups))
        statistics = [group.column(leaves[name]).statistics for group in groups]
        return any(s is None or not s.has_null_count or s.null_count for s in statistics)

    def width_of(self, name: str) -> int:
        if not is_list(self.type_of(name)):
            return 1
        with self.location.open() as stream:
            file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            first = next(file.iter_batches(64, columns=[name]))[name]
        # Any other length is refused when its block is read as a matrix.
        return next((n for n in pc.list_value_length(first).to_pylist() if n), 1)

    def spans(self, height: int) -> Iterator[_Span]:
        n_groups = self.metadata.num_row_groups
        sizes = [self.metadata.row_group(i).num_rows for i in range(n_groups)]
        offsets = offsets_of(sizes).tolist()
        for groups in _pack(sizes, height):
            rows = range(offsets[groups.start], offsets[groups.stop])
            yield _Span(self.location, groups, rows, self.folder_columns)


def read_parquet(
    root: Location, locations: list[Location], wanted: Columns, as_frame: bool
) -> tuple[Table, list[int]]:
    """The table, and the number of rows in each file.

    Only footers are read here. Cells are checked when their block is read.
    """
    files = [_File(location, root) for location in locations]
    sizes = [file.metadata.num_rows for file in files]
    if not (files := list(compress(files, sizes))):
        raise ValueError(f"{root} has no rows.")
    first = files[0]
    check_same_columns({file.location: file.names for file in files})
    columns = wanted.find(first.names, root, first.index_columns())

    widths = {name: first.width_of(name) for name in columns.features}
    # A cell of a frame is counted as the widest number.
    dtypes = (
        [np.dtype(float)] if as_frame else [_feature_dtype(f, n) for f in files for n in widths]
    )
    dtype, width = np.result_type(np.float32, *set(dtypes)), sum(widths.values())
    height = rows_per_block((sum(sizes), width), dtype)
    spans = [span for file in files for span in file.spans(height)]
    packs = _pack([len(span.rows) for span in spans], height)
    blocks = [_Block(spans[pack.start : pack.stop]) for pack in packs]

    token = f"parquet-{tokenize(root.stamp(), columns, height, as_frame)}"
    types = {
        name: _role(files, name, role in columns.extras) for role, name in columns.roles.items()
    }
    if as_frame:
        types |= {name: _own_type(files, name, name in wanted.text) for name in widths}
    read = partial(_read_columns, types)
    if as_frame:
        X = lazy_frame(columns.features, blocks, read, types)
    else:
        readers = [partial(_read_features, widths, dtype, block) for block in blocks]
        X = from_readers(f"features-{token}", readers, list(map(len, blocks)), [width], dtype)
    return Table(X, lazy_roles(token, columns, blocks, read, types), columns, widths), sizes


def _pack(sizes: Sequence[int], limit: int) -> Iterator[range]:
    """Consecutive items whose sizes add up to at most `limit`; a larger one goes alone."""
    start = total = 0
    for i, size in enumerate(sizes):
        if total and total + size > limit:
            yield range(start, i)
            start, total = i, 0
        total += size
    yield range(start, len(sizes))


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _feature_dtype(file: _File, name: str) -> np.dtype[Any]:
    kind = file.type_of(name)
    item = kind.value_type if is_list(kind) else kind
    if pa.types.is_decimal(item):
        return np.dtype(np.float64)
    if not _is_number(item):
        raise ValueError(
            f"{file.location}: column {name!r} holds {kind}, but features must be numbers. "
            f"Name it as the id or the label, {LEAVE_OUT}, or {ENCODE}."
        )
    return np.dtype(item.to_pandas_dtype())


def _role(files: list[_File], name: str, is_extra: bool) -> ColumnType:
    """Numbers stay numbers. Anything else, such as dates or a mix of types, becomes text."""
    kinds = {file.type_of(name) for file in files} - {pa.null()}
    if is_extra and kinds and all(is_list(kind) and _is_number(kind.value_type) for kind in kinds):
        width = files[0].width_of(name)
        return ColumnType(
            pa.list_(_own_type(files, name).arrow_type.value_type, width), False, (width,)
        )
    if nested := [kind for kind in kinds if pa.types.is_nested(kind)]:
        raise ValueError(
            f"{files[0].location}: column {name!r} holds {nested[0]}, but an id, label, bag or "
            "group must be one value a row."
        )
    return _own_type(files, name, as_text=not kinds or not all(map(_is_number, kinds)))


def _own_type(files: list[_File], name: str, as_text: bool = False) -> ColumnType:
    """The one type that holds the column's cells in all files; text if there is no other."""
    kinds = {_plain(file.type_of(name)) for file in files} - {pa.null()} or {pa.float64()}
    if all(map(_is_number, kinds)):
        common = pa.from_numpy_dtype(np.result_type(*(kind.to_pandas_dtype() for kind in kinds)))
    else:
        try:
            schemas = [pa.schema({name: kind}) for kind in kinds]
            common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        except pa.ArrowException:
            common = pa.string()
    if pa.types.is_nested(common) and not (is_list(common) and _is_number(common.value_type)):
        raise ValueError(
            f"{files[0].location}: column {name!r} holds {common}, but a feature is one value or "
            f"a list of numbers. Flatten it, or {LEAVE_OUT}."
        )
    if as_text or not (_is_number(common) or is_list(common) or _is_time(common)):
        return ColumnType(pa.string(), has_gaps=True)
    return ColumnType(common, any(file.may_have_gaps(name) for file in files))


def _is_time(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_duration(kind)


def _plain(kind: pa.DataType) -> pa.DataType:
    """For types that pandas would hold as Python objects, the nearest that it has itself."""
    if pa.types.is_decimal(kind):
        return pa.float64()
    return pa.timestamp("us") if pa.types.is_date(kind) else kind


def _read_columns(
    types: Mapping[str, ColumnType], block: _Block, names: Sequence[str]
) -> list[pa.ChunkedArray]:
    schema = pa.schema({name: types[name].arrow_type for name in names})
    tables = []
    for span in block.spans:
        try:
            tables.append(span.read(list(names)).select(names).cast(schema))
        except pa.ArrowException as error:
            raise ValueError(
                f"{span.file}: a cell of {listing(names)} is unlike the others ({error}). "
                f"Correct it, or {LEAVE_OUT}."
            ) from error
    return pa.concat_tables(tables).columns


def _read_features(widths: dict[str, int], dtype: np.dtype[Any], block: _Block) -> Values:
    X = np.empty((len(block), sum(widths.values())), dtype)
    by_span = np.split(X, offsets_of([len(span.rows) for span in block.spans])[1:-1])
    for span, rows in zip(block.spans, by_span, strict=True):
        table = span.read(list(widths))
        by_column = np.hsplit(rows, offsets_of(list(widths.values()))[1:-1])
        for name, out in zip(widths, by_column, strict=True):
            out[:] = _numbers(span, name, table[name], out)
    return X


def _numbers(span: _Span, name: str, cells: pa.ChunkedArray, like: Values) -> Values:
    """One column's cells as a matrix with the shape and dtype of `like`."""
    width = like.shape[1]
    if is_list(cells.type):
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        if (odd := np.flatnonzero(lengths != width)).size:
            raise ValueError(
                f"{span.file}: column {name!r} has {lengths[odd[0]]} values in data row "
                f"{span.rows[odd[0]] + 1}, but {width} in the table's first row. "
                "All rows need the same number."
            )
        cells = pc.list_flatten(cells)
    values = cells.cast(pa.from_numpy_dtype(like.dtype), safe=False).to_numpy().reshape(like.shape)
    if gap := first_gap(values):
        raise bad_cell(span.file, name, span.rows[gap[0]], cells[gap[0] * width + gap[1]].as_py())
    return values
