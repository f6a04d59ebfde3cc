"""Parquet files as a lazy table. A block is a few whole row groups, of one file or of several."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from dask.base import tokenize

from daskweak._data.blocks import offsets_of, rows_per_block
from daskweak._data.columns import Columns, check_same_columns
from daskweak._data.tables import LEAVE_OUT, Role, Table, assemble, bad_cell, first_gap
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
        leaves = [leaf.path for leaf in self.metadata.schema]
        if name not in leaves:
            return True
        groups = map(self.metadata.row_group, range(self.metadata.num_row_groups))
        statistics = [group.column(leaves.index(name)).statistics for group in groups]
        return any(s is None or not s.has_null_count or s.null_count for s in statistics)

    def width_of(self, name: str) -> int:
        if not _is_list(self.type_of(name)):
            return 1
        with self.location.open() as stream:
            file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            first = next(file.iter_batches(1, columns=[name]))[name][0].as_py()
        if not first:
            raise bad_cell(self.location, name, 0, None)
        return len(first)

    def spans(self, height: int) -> Iterator[_Span]:
        n_groups = self.metadata.num_row_groups
        sizes = [self.metadata.row_group(i).num_rows for i in range(n_groups)]
        offsets = offsets_of(sizes).tolist()
        for groups in _pack(sizes, height):
            rows = range(offsets[groups.start], offsets[groups.stop])
            yield _Span(self.location, groups, rows, self.folder_columns)


def read_parquet(root: Location, locations: list[Location], wanted: Columns) -> Table:
    """Only footers are read here. Cells are checked when their block is read."""
    files = [file for location in locations if (file := _File(location, root)).metadata.num_rows]
    if not files:
        raise ValueError(f"{root} has no rows.")
    first = files[0]
    check_same_columns({file.location: file.names for file in files})
    columns = wanted.find(first.names, root, first.index_columns())

    dtypes = {_feature_dtype(file, name) for file in files for name in columns.features}
    widths = {name: first.width_of(name) for name in columns.features}
    empty = np.empty((0, sum(widths.values())), np.result_type(np.float32, *dtypes))
    n_rows = sum(file.metadata.num_rows for file in files)
    height = rows_per_block((n_rows, empty.shape[1]), empty.dtype)
    spans = [span for file in files for span in file.spans(height)]
    packs = _pack([len(span.rows) for span in spans], height)
    roles = {role: _role(files, name) for role, name in columns.roles.items()}
    return assemble(
        name=f"parquet-{tokenize(root.stamp(), columns, height)}",
        columns=columns,
        blocks=[_Block(spans[pack.start : pack.stop]) for pack in packs],
        read_features=partial(_read_features, widths, empty.dtype),
        read_role=partial(_read_role, columns.roles, roles),
        roles=roles,
        empty=empty,
    )


def _pack(sizes: Sequence[int], limit: int) -> Iterator[range]:
    """Consecutive items whose sizes add up to at most `limit`; a larger one goes alone."""
    start = total = 0
    for i, size in enumerate(sizes):
        if total and total + size > limit:
            yield range(start, i)
            start, total = i, 0
        total += size
    yield range(start, len(sizes))


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _feature_dtype(file: _File, name: str) -> np.dtype[Any]:
    kind = file.type_of(name)
    item = kind.value_type if _is_list(kind) else kind
    if pa.types.is_decimal(item):
        return np.dtype(np.float64)
    if not _is_number(item):
        raise ValueError(
            f"{file.location}: column {name!r} holds {kind}, but features must be numbers. "
            f"Name it as the id or the label, or {LEAVE_OUT}."
        )
    return np.dtype(item.to_pandas_dtype())


def _role(files: list[_File], name: str) -> Role:
    """Numbers stay numbers. Anything else, such as dates or a mix of types, becomes text."""
    kinds = {file.type_of(name) for file in files} - {pa.null()}
    if nested := [kind for kind in kinds if pa.types.is_nested(kind)]:
        raise ValueError(
            f"{files[0].location}: column {name!r} holds {nested[0]}, but an id, label, bag or "
            "group must be one value a row."
        )
    if not kinds or not all(map(_is_number, kinds)):
        return Role(pa.string(), has_gaps=True)
    common = pa.from_numpy_dtype(np.result_type(*(kind.to_pandas_dtype() for kind in kinds)))
    return Role(common, any(file.may_have_gaps(name) for file in files))


def _read_role(
    names: dict[str, str], roles: dict[str, Role], block: _Block, role: str
) -> pa.ChunkedArray:
    kind = roles[role].arrow_type
    columns = [span.read([names[role]])[names[role]].cast(kind) for span in block.spans]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], kind)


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
    if _is_list(cells.type):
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
