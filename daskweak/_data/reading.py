"""`read`: from a path to lazy data, whatever the format."""

import re
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import dask.array as da
import numpy as np
import zarr

from daskweak._data.bags import Bags, bags_from_columns
from daskweak._data.columns import Columns, label_roles, listing
from daskweak._data.npy_arrays import read_npy
from daskweak._data.stores import ZARR_KINDS, open_store, read_mark
from daskweak._data.tables import Table
from daskweak._data.zarr_arrays import StoredArray, read_lazily
from daskweak._locations import Location, PathLike

Column: TypeAlias = str | int
Format: TypeAlias = Literal["zarr", "npy", "parquet", "csv"]

_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "npy": (".npy",),
    "parquet": (".parquet", ".parq", ".pq"),
    "csv": (".csv", ".tsv", ".txt", ".data", ".csv.gz", ".tsv.gz"),
}
_ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")


def read(
    path: PathLike,
    *,
    label: Column | list[Column] | None = None,
    id: Column | None = None,
    bag: Column | None = None,
    group: Column | None = None,
    features: Column | Sequence[Column] | None = None,
    drop: Column | Sequence[Column] = (),
) -> Any:
    """Open a zarr array, a zarr group of bags, a .npy file, or Parquet or CSV files, lazily.

    Parameters
    ----------
    path : str or path
        A file or store; for Parquet and CSV also a folder or a glob.
    label, id : str or int, optional
        Columns, by name or by number from 0, to return beside the features. A list of label
        columns, each of 0 and 1, gives a matrix of labels.
    bag, group : str or int, optional
        The columns that say which bag a row is an instance of, and which group that bag is in.
    features : list of str or int, optional
        The columns to use, in this order. By default, all that are not named above or dropped.
    drop : list of str or int, optional
        Columns to leave out.

    Returns
    -------
    dask array, Table or Bags
        `Bags` for a group of bags or with `bag`. Otherwise the features as a dask array, or with
        `label` or `id` a `Table`, whose dask arrays `X`, `y` and `ids` have the same row chunks.

    Notes
    -----
    CSV is parsed at once, block by block, into dask's `temporary-directory`, which the workers
    must be able to see. Every other format is read when it is computed.
    """
    roles = {"id": id, **label_roles(label), "bag": bag, "group": group}
    wanted = Columns(roles, _as_list(features), _as_list(drop))
    data = open_input(Location.of(path), wanted)
    if not isinstance(data, Table):
        return data
    if "bag" in data.by_role:
        return bags_of(data)
    return data if data.by_role else data.X


def _as_list(columns: Column | Sequence[Column] | None) -> list[Column]:
    if columns is None:
        return []
    return [columns] if isinstance(columns, str | int) else list(columns)


def bags_of(table: Table) -> Bags:
    return bags_from_columns(table.X, table.by_role, table.columns, extras={})


def open_input(
    location: Location, wanted: Columns, scratch: Location | None = None
) -> Table | Bags | da.Array:
    """Any matrix as a table; bags and other arrays as they are. CSV is parsed into `scratch`."""
    roles = {role for role, name in wanted.roles.items() if name is not None}
    if "group" in roles and "bag" not in roles:
        raise ValueError("A group is a group of bags. Name the bag column too, or leave it out.")
    if {"id", "bag"} <= roles:
        raise ValueError("Bags take their ids from the bag column. Drop the id column instead.")
    kind, files = find_format(location)
    # The two table libraries are slow to import, and most inputs need neither.
    if kind == "csv":
        from daskweak._data.csv_tables import read_csv

        return read_csv(location, files, wanted, scratch)
    if kind == "parquet":
        from daskweak._data.parquet_tables import read_parquet

        return read_parquet(location, files, wanted)
    data = read_npy(files[0]) if kind == "npy" else _read_zarr(location)
    if isinstance(data, da.Array) and data.ndim == 2:
        return _split_array(data, wanted, location)
    if wanted:
        holds = "bags" if isinstance(data, Bags) else f"an array of shape {data.shape}"
        raise ValueError(f"{location} holds {holds}, so it has no columns to name or drop.")
    return data


def find_format(location: Location) -> tuple[Format, list[Location]]:
    """The format of an input, and its files unless it is zarr."""
    if any((location / marker).exists() for marker in _ZARR_MARKERS):
        return "zarr", []
    files = location.files()
    if files != [location]:
        # Writers leave notes such as _SUCCESS and .crc files beside their data.
        files = [file for file in files if not re.search(r"/[._]", location.below(file))]
    if not files:
        problem = "holds no data files" if location.exists() else "does not exist"
        raise FileNotFoundError(f"{location} {problem}.")
    kind = _format_of(files[0])
    for file in files[1:]:
        if kind == "npy" or _format_of(file) != kind:
            raise ValueError(
                f"{location} holds {files[0].name} and {file.name}, which are not parts of one "
                "Parquet or CSV table. Name one file, or a glob such as 'folder/*.parquet'."
            )
    return kind, files


def _format_of(file: Location) -> Format:
    for kind, suffixes in _SUFFIXES.items():
        if file.name.lower().endswith(suffixes):
            return kind
    known = ", ".join(suffix for suffixes in _SUFFIXES.values() for suffix in suffixes)
    raise ValueError(
        f"Cannot tell the format of {file}. Give a zarr store, or files that end in {known}; "
        "a glob such as 'folder/*.parquet' picks some of a folder's files."
    )


def _read_zarr(location: Location) -> da.Array | Bags:
    for store in location.parent, location.parent.parent:
        if (mark := read_mark(store)) and mark.kind in ZARR_KINDS:
            path = store.below(location).lstrip("/")
            return read_lazily(StoredArray.open(store, open_store(store, mark.kind), path))
    node = zarr.open(location.url, mode="r")
    if isinstance(node, zarr.Array):
        if not node.shape:
            raise ValueError(f"{location} holds a single value, not one row a sample.")
        return read_lazily(node)
    try:
        return Bags.from_zarr(location)
    except ValueError as error:
        mark = read_mark(location)
        if (mark and mark.kind == "bags") or not (arrays := sorted(node.array_keys())):
            raise
        raise ValueError(
            f"{location} is a group, but not of bags: {error} To read one of its arrays "
            f"({listing(arrays)}), add its name to the path."
        ) from error


def _split_array(array: da.Array, wanted: Columns, location: Location) -> Table:
    columns = wanted.find(range(array.shape[1]), location)
    X = array
    if columns.features != list(range(array.shape[1])):
        chunks = (array.chunks[0], (len(columns.features),))
        X = array.map_blocks(np.take, columns.features, axis=1, chunks=chunks, meta=array)
    return Table(X, {role: array[:, i] for role, i in columns.roles.items()}, columns)
