"""`read`: from a path to lazy data, whatever the format."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeAlias

import dask.array as da
import numpy as np
import zarr

from daskweak._data import bag_files, table_stores
from daskweak._data.bags import Bags, bags_from_columns
from daskweak._data.blocks import offsets_of, rows_per_block
from daskweak._data.columns import Columns, extra_roles, label_roles, listing
from daskweak._data.dialect import DETECT, Dialect
from daskweak._data.formats.named_arrays import read_named
from daskweak._data.formats.npy_arrays import NpyArray, read_npy
from daskweak._data.formats.spooling import Keeper, Spool, scratch_folder
from daskweak._data.marks import ZARR_KINDS, read_mark
from daskweak._data.stores import open_store
from daskweak._data.tables import Table, split_matrix
from daskweak._data.zarr_arrays import StoredArray, read_lazily
from daskweak._data.zarr_stores import zarr_store
from daskweak._locations import Location, PathLike
from daskweak._types import Values

Column: TypeAlias = str | int
Format: TypeAlias = Literal["zarr", "npy", "archive", "parquet", "csv", "arff", "matlab"]

_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "npy": (".npy",),
    "archive": (".npz", ".h5", ".hdf5"),
    "parquet": (".parquet", ".parq", ".pq"),
    "csv": (".csv", ".tsv", ".tab", ".txt", ".data", ".dat"),
    "arff": (".arff",),
    "matlab": (".mat",),
}
_ARRAY_FILES = ("npy", "archive")
_COMPRESSED = re.compile(r"\.(gz|zst|bz2|xz|zip)$")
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
    extras: Column | Sequence[Column] = (),
    key: str | None = None,
    frame: bool = False,
    delimiter: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    dayfirst: bool | None = None,
) -> Any:
    """Open zarr, .npy, .npz, HDF5, Parquet, CSV, ARFF or MATLAB files as lazy data.

    Parameters
    ----------
    path : str or path
        A file, store, folder, glob or fsspec URL. Several .npy, .npz or HDF5 files are a bag each.
    label, id : str or int, optional
        Columns, by name or by number from 0, to return beside the features. A list of label
        columns, each of 0 and 1, gives a matrix of labels.
    bag, group : str or int, optional
        The columns that say which bag a row is an instance of, and which group that bag is in.
    features : list of str or int, optional
        The columns to use, in this order. By default, all that are not named above or dropped.
    drop : list of str or int, optional
        Columns to leave out.
    extras : list of str or int, optional
        Columns or arrays to keep beside the features, such as the coordinates of instances.
    key : str, optional
        The array with the features, in a file of several.
    frame : bool, default False
        Give the features as a dask DataFrame in their own types, with text, dates and gaps.
    delimiter, header, skip, decimal, encoding, dayfirst : optional
        For CSV: the mark between cells, whether there is a header, the number of lines above it,
        the decimal mark, the encoding if not UTF-8, and whether 01/02/2024 is in February.

    Returns
    -------
    dask array, dask DataFrame, Table or Bags
        `Bags` for files of bags or with `bag`. With labels or ids, named here or by the file, a
        `Table`, whose `X`, `y` and `ids` have the same row chunks. Otherwise just the features.

    Notes
    -----
    CSV and ARFF are parsed at once, block by block, into dask's `temporary-directory`, which the
    workers must be able to see. MATLAB files are held in memory. Every other format is read when
    it is computed.
    """
    roles = {"id": id, **label_roles(label), "bag": bag, "group": group}
    data = open_input(
        Location.of(path),
        Columns(roles, _as_list(features), _as_list(drop)),
        dialect=Dialect(delimiter, header, skip, decimal, encoding, dayfirst),
        as_frame=frame,
        key=key,
        extras=_as_list(extras),
        files_are_bags=None,
    )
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
    """The bags of a table with a bag column."""
    if not isinstance(table.X, da.Array):
        raise ValueError("The instances of bags are numbers, not a frame. Encode them first.")
    by_role = {k: v for k, v in table.by_role.items() if k not in table.columns.extras}
    by_role.pop("id", None)
    return bags_from_columns(table.X, by_role, table.columns, table.extras)


def open_input(
    location: Location,
    wanted: Columns,
    scratch: Location | None = None,
    *,
    dialect: Dialect = DETECT,
    as_frame: bool = False,
    key: str | None = None,
    extras: Sequence[Column] = (),
    files_are_bags: bool | None = False,
    keep: Keeper | None = None,
) -> Table | Bags | da.Array:
    """Any matrix as a table; bags and other arrays as they are.

    Text is parsed into `scratch`; `keep` may take the blocks of its features instead. With
    `files_are_bags`, each file of a folder or glob is a bag unless a bag column is named; if it is
    None, that holds for files of arrays only.
    """
    has_bag_column = wanted.roles.get("bag") is not None
    if has_bag_column and wanted.roles.get("id") is not None:
        raise ValueError("Bags take their ids from the bag column. Drop the id column instead.")
    kind, files = find_format(location)
    _check_options(location, kind, dialect, key)
    is_many = kind != "zarr" and files != [location]
    if files_are_bags is None:
        files_are_bags = kind in _ARRAY_FILES and (len(files) > 1 or not _is_glob(location))
    files_are_bags = files_are_bags and is_many and not has_bag_column
    spool = Spool(scratch, dialect, as_frame and not files_are_bags, wanted.text, keep)

    data: Table | Bags | da.Array
    if kind in _ARRAY_FILES and (files_are_bags or len(files) > 1):
        data = _read_array_files(files, key, list(map(str, extras)), files_are_bags)
    else:
        wanted = replace(wanted, roles={**wanted.roles, **extra_roles(extras)})
        wanted = replace(wanted, finds_coordinates=files_are_bags or has_bag_column)
        if kind in ("csv", "parquet"):
            table, sizes = _read_tables(kind, location, files, wanted, spool)
            return _bag_a_file(table, files, sizes) if files_are_bags else table
        if kind != "zarr" or _is_table_store(location):
            data = _read_one(kind, files[0] if files else location, wanted, spool, key)
            if not isinstance(data, da.Array):
                return data.as_frame() if as_frame and isinstance(data, Table) else data
        else:
            data = _read_zarr(location, key)
    if isinstance(data, da.Array) and data.ndim == 2:
        table = split_matrix(data, wanted, location)
        return table.as_frame() if as_frame else table
    if wanted:
        holds = "bags" if isinstance(data, Bags) else f"an array of shape {data.shape}"
        raise ValueError(f"{location} holds {holds}, so it has no columns to name or drop.")
    return data


def _is_glob(location: Location) -> bool:
    return not location.exists()


def _is_table_store(location: Location) -> bool:
    mark = read_mark(location)
    return mark is not None and mark.kind == table_stores.KIND


def _check_options(location: Location, kind: Format, dialect: Dialect, key: str | None) -> None:
    if key is not None and kind not in ("zarr", "archive", "matlab"):
        raise ValueError(f"{location} has no arrays to choose from. Leave out --key (key=).")


def _read_tables(
    kind: Format, location: Location, files: list[Location], wanted: Columns, spool: Spool
) -> tuple[Table, list[int]]:
    # The libraries behind the formats are slow to import, and most inputs need only one.
    if kind == "csv":
        from daskweak._data.formats.csv_tables import read_csv

        return read_csv(location, files, wanted, spool)
    from daskweak._data.formats.parquet_tables import read_parquet

    return read_parquet(location, files, wanted, spool.as_frame)


def _read_one(
    kind: Format, file: Location, wanted: Columns, spool: Spool, key: str | None
) -> Table | Bags | da.Array:
    if kind == "zarr":
        return table_stores.read(file, wanted)
    if kind == "npy":
        return read_npy(file)
    if kind == "arff":
        from daskweak._data.formats.arff_tables import read_arff

        return read_arff(file, wanted, spool)
    if kind == "matlab":
        from daskweak._data.formats.matlab_arrays import read_matlab

        return read_matlab(file, wanted, key)
    arrays = dict(bag_files.READERS[bag_files.suffix_of(file)](file))
    return read_named(file, arrays, wanted, key, partial(_unpacked, spool.scratch))


def _unpacked(scratch: Location | None, array: Any) -> Any:
    """A member of a .npz file that fills several blocks is unpacked once."""
    if isinstance(array, NpyArray) and rows_per_block(array.shape, array.dtype) < array.shape[0]:
        return array.unpacked(scratch_folder(scratch) / "array.npy")
    return array


def _read_array_files(
    files: list[Location], key: str | None, extras: list[str], are_bags: bool
) -> Bags | da.Array:
    parts = bag_files.read_files(files, key, extras, finds_coordinates=True)
    if not are_bags:
        return parts.instances
    return Bags(*parts[:2], ids=parts.per_bag["ids"], extras=parts.extras)


def _bag_a_file(table: Table, files: list[Location], sizes: list[int]) -> Bags:
    """Labels and groups, if they are named, are columns of every file."""
    ids = np.array(bag_files.ids_of(files), object)
    if 0 in sizes:
        raise ValueError(f"Bag {ids[sizes.index(0)]!r} has no instances. Leave it out.")
    bag = da.arange(sum(sizes), chunks=(table.heights,)).map_blocks(
        _owners, ids, offsets_of(sizes), meta=ids[:0]
    )
    return bags_of(replace(table, by_role={"bag": bag, **table.by_role}))


def _owners(rows: Values, ids: Values, offsets: Values) -> Values:
    return ids[np.searchsorted(offsets, rows, side="right") - 1]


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
    # A table of labels, notes and pictures often lie beside the files of bags.
    counts = Counter(map(_format_of, files))
    arrays = [file for file in files if _format_of(file) in _ARRAY_FILES]
    if len(arrays) > max(counts["csv"], counts["parquet"]):
        return _format_of(arrays[0]) or "npy", arrays
    if None in counts:
        known = ", ".join(suffix for suffixes in _SUFFIXES.values() for suffix in suffixes)
        raise ValueError(
            f"Cannot tell the format of {next(f for f in files if not _format_of(f))}. Give a zarr "
            f"store, or files that end in {known}; a glob such as 'folder/*.parquet' picks some "
            "of a folder's files."
        )
    kind = _format_of(files[0])
    assert kind is not None
    for file in files[1:]:
        if kind not in ("csv", "parquet") or _format_of(file) != kind:
            raise ValueError(
                f"{location} holds {files[0].name} and {file.name}, which are not parts of one "
                "Parquet or CSV table. Name one file, or a glob such as 'folder/*.parquet'."
            )
    return kind, files


def _format_of(file: Location) -> Format | None:
    name = file.name.lower()
    if _COMPRESSED.sub("", name).endswith(_SUFFIXES["csv"]):
        return "csv"
    return next((kind for kind, suffixes in _SUFFIXES.items() if name.endswith(suffixes)), None)


def _read_zarr(location: Location, key: str | None) -> da.Array | Bags:
    for store in location.parent, location.parent.parent:
        if (mark := read_mark(store)) and mark.kind in ZARR_KINDS:
            path = store.below(location).lstrip("/")
            return read_lazily(StoredArray.open(store, open_store(store, mark.kind), path))
    node = zarr.open(zarr_store(location), mode="r")
    if isinstance(node, zarr.Array):
        if not node.shape:
            raise ValueError(f"{location} holds a single value, not one row a sample.")
        return read_lazily(node)
    if key in node.array_keys():
        return _read_zarr(location / str(key), None)
    try:
        return Bags.from_zarr(location, key)
    except ValueError as error:
        mark = read_mark(location)
        if (mark and mark.kind == "bags") or not (arrays := sorted(node.array_keys())):
            raise
        raise ValueError(
            f"{location} is a group, but not of bags: {error} To read one of its arrays "
            f"({listing(arrays)}), add its name to the path, or pass --key (key= in Python)."
        ) from error
