"""A table of numbers as a zarr group: `X`, and an array for each role, such as `label` and `id`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import zarr

from daskweak._data.bag_arrays import as_json
from daskweak._data.columns import Columns, FoundColumns
from daskweak._data.formats.spooling import chunk_file
from daskweak._data.stores import open_store
from daskweak._data.tables import Table, split_matrix
from daskweak._data.zarr_arrays import (
    StoredArray,
    create_array,
    read_lazily,
    write_lazily,
    write_rows,
)
from daskweak._data.zarr_stores import zarr_store
from daskweak._locations import Location
from daskweak._types import Values

KIND = "table"
MATRIX = "X"


def fill(draft: Location, table: Table) -> None:
    """Write the table; but for the chunks of X, if its reader has put those into the draft."""
    if not isinstance(table.X, da.Array):
        raise ValueError("A store holds numbers. Encode the frame's columns first.")
    arrays = {}
    if (draft / MATRIX).exists():
        _adopt_chunks(draft, table.X)
    else:
        arrays[MATRIX] = table.X
    has_gaps = []
    for i, (role, values) in enumerate(table.by_role.items()):
        path = _path(i, role)
        arrays[path] = values
        if values.dtype == object:
            # zarr has no missing values, so a mask says which cells are empty.
            has_gaps.append(role)
            filler = _filler(values)
            meta = np.empty(0, object if filler == "" else type(filler))
            arrays[path] = values.map_blocks(_filled, filler, meta.dtype, meta=meta)
            arrays[f"{path}_is_empty"] = values.map_blocks(pd.isna, meta=np.empty(0, bool))
    height = max(table.heights)
    dask.compute([write_lazily(draft, path, values, height) for path, values in arrays.items()])
    columns = table.columns
    zarr.open_array(zarr_store(draft, writable=True), path=MATRIX, mode="r+").update_attributes(
        {
            "features": list(map(as_json, columns.features)),
            "widths": list(table.widths),
            "unused": list(map(as_json, columns.unused)),
            "roles": [[role, as_json(columns.roles.get(role, role))] for role in table.by_role],
            "masked": has_gaps,
        }
    )


def _adopt_chunks(draft: Location, X: da.Array) -> None:
    """Describe the chunks to zarr, and let it write the last one again, with its padding."""
    last = X.blocks[-1].compute(scheduler="sync")
    chunk_file(draft / MATRIX, X.numblocks[0] - 1).remove()
    array = create_array(draft, MATRIX, X.shape, X.dtype, X.chunks[0][0])
    write_rows(array, len(X) - len(last), last)


def _path(place: int, role: str) -> str:
    """An extra's own name may be none that a folder can have."""
    return role if role.isalpha() else f"{role.split()[0]}{place}"


def _filler(values: da.Array) -> Any:
    """The zero of the cells' type. All cells of a column have the same one."""
    cells = (cell for block in values.blocks for cell in block.compute() if not pd.isna(cell))
    kind = type(as_json(next(cells, "")))
    return kind() if kind in (bool, int, float) else ""


def _filled(values: Values, filler: Any, dtype: np.dtype[Any]) -> Values:
    return np.where(pd.isna(values), filler, values).astype(dtype)


def _with_gaps(values: Values, is_empty: Values) -> Values:
    return np.where(is_empty, np.array(None), values.astype(object))


def read(location: Location, wanted: Columns) -> Table:
    """With the roles that it was written with, but for those that `wanted` names or drops."""
    open_array = partial(StoredArray.open, location, open_store(location, KIND))
    about = (stored := open_array(MATRIX)).attrs
    X = read_lazily(stored)

    def column(path: str) -> da.Array:
        return read_lazily(open_array(path)).rechunk({0: X.chunks[0]})

    beside = {}
    for i, (role, name) in enumerate(about["roles"]):
        beside[name] = values = column(path := _path(i, role))
        if role in about["masked"]:
            mask = column(f"{path}_is_empty")
            beside[name] = da.map_blocks(_with_gaps, values, mask, meta=np.empty(0, object))
    given = {role: name for role, name in wanted.roles.items() if name is not None}
    taken = {role if role.startswith("extra") else role.split()[0] for role in given}
    roles = {
        role: name
        for role, name in about["roles"]
        if not {role, role.split()[0]} & taken and name not in wanted.drop
    }
    # Columns that were left out at the conversion may be dropped again.
    drop = [name for name in wanted.drop if name not in about["unused"]]
    widths = dict(zip(about["features"], about["widths"], strict=True))
    wanted = replace(wanted, roles=roles | given, drop=drop)
    table = split_matrix(X, wanted, location, widths, beside)
    found = table.columns
    columns = FoundColumns(found.roles, found.features, [*found.unused, *about["unused"]])
    return replace(table, columns=columns)
