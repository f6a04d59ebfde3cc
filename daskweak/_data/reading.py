"""`read`: from a path to lazy data, whatever the format."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
import zarr

from daskweak._data import bag_files, table_stores
from daskweak._data.bag_parts import finite_instances
from daskweak._data.bags import Bags, bags_from_columns
from daskweak._data.blocks import offsets_of, repeated, rows_per_block
from daskweak._data.columns import Columns, extra_roles, label_roles, listing
from daskweak._data.dialect import DETECT, Dialect
from daskweak._data.formats.finding import ARRAY_FILES, Format, find_format
from daskweak._data.formats.named_arrays import USUAL_NAMES, read_named, usual
from daskweak._data.formats.npy_arrays import NpyArray, read_npy
from daskweak._data.formats.spooling import Spool, scratch_folder
from daskweak._data.marks import ZARR_KINDS, read_mark
from daskweak._data.stores import enclosing_store
from daskweak._data.tables import Table, split_matrix
from daskweak._data.zarr_arrays import StoredArray, read_lazily
from daskweak._data.zarr_stores import zarr_store
from daskweak._locations import Location, PathLike

Column: TypeAlias = str | int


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
    matrix: Location | None = None,
) -> Table | Bags | da.Array:
    """Any matrix as a table; bags and other arrays as they are.

    Text is parsed into `scratch`; its features go to `matrix` instead, if that is given. With
    `files_are_bags`, each file of a folder or glob is a bag unless a bag column is named; if it is
    None, that holds for files of arrays only. Bags from table files come as a table with the role
    "bag", for `bags_of`.
    """
    has_bag_column = wanted.roles.get("bag") is not None
    if has_bag_column and wanted.roles.get("id") is not None:
        raise ValueError("Bags take their ids from the bag column. Drop the id column instead.")
    enclosing_store(location)  # The files of an unfinished job may look whole.
    kind, files = find_format(location)
    if key is not None and kind not in ("zarr", "archive", "matlab"):
        raise ValueError(f"{location} has no arrays to choose from. Leave out --key (key=).")
    if files_are_bags is None:
        files_are_bags = kind in ARRAY_FILES and (len(files) > 1 or location.is_folder())
    files_are_bags = files_are_bags and not has_bag_column and _may_be_bags(kind, location, files)
    spool = Spool(scratch, dialect, as_frame, wanted.text, matrix)
    roles = {**wanted.roles, **extra_roles(extras)}
    columns = replace(wanted, roles=roles, finds_coordinates=files_are_bags)

    if kind in ("csv", "parquet"):
        table, sizes = _read_tables(kind, location, files, columns, spool)
        return _bag_a_file(table, files, sizes) if files_are_bags else table
    data: Table | Bags | da.Array
    if files_are_bags or len(files) > 1:
        parts = bag_files.read_files(files, key, list(map(str, extras)), finds_coordinates=True)
        bags = Bags(*parts[:2], ids=parts.per_bag["ids"], extras=parts.extras)
        data = _checked(bags, location) if files_are_bags else bags.instances
    elif kind == "npy":
        data = read_npy(files[0])
    elif kind == "zarr" and not _is_table_store(location):
        data = _read_zarr(location, key)
    else:
        data = _read_with_roles(kind, files[0] if files else location, columns, spool, key)
        if isinstance(data, Bags):
            return _checked(data, location)
        return data.as_frame() if as_frame else data
    if isinstance(data, da.Array) and data.ndim == 2:
        table = split_matrix(data, columns, location)
        return table.as_frame() if as_frame else table
    has_roles = any(name is not None for name in wanted.roles.values())
    if isinstance(data, Bags) and data.feature_names and not has_roles:
        table = split_matrix(data.instances, wanted, location, dict.fromkeys(data.feature_names, 1))
        data = data.with_instances(table.X)
        data.feature_names = table.features
    elif wanted:
        holds = "bags" if isinstance(data, Bags) else f"an array of shape {data.shape}"
        raise ValueError(f"{location} holds {holds}, so it has no columns to name or drop.")
    return data


def _may_be_bags(kind: Format, location: Location, files: list[Location]) -> bool:
    """One file of arrays is one bag, unless it has bags itself. One table needs a bag column."""
    if kind == "archive" and len(files) == 1:
        return usual(bag_files.members_of(files[0]), USUAL_NAMES["bag"]) is None
    return kind in ARRAY_FILES or (kind in ("csv", "parquet") and files != [location])


def _checked(bags: Bags, location: Location) -> Bags:
    """As with the cells of a table, a bad value is reported where the user can find it."""
    return bags.with_instances(finite_instances(bags.instances, bags.offsets, bags.ids, location))


def _is_table_store(location: Location) -> bool:
    mark = read_mark(location)
    return mark is not None and mark.kind == table_stores.KIND


def _read_tables(
    kind: Format, location: Location, files: list[Location], wanted: Columns, spool: Spool
) -> tuple[Table, list[int]]:
    # The libraries behind the formats are slow to import, and most inputs need only one.
    if kind == "csv":
        from daskweak._data.formats.csv_tables import read_csv

        return read_csv(location, files, wanted, spool)
    from daskweak._data.formats.parquet_tables import read_parquet

    return read_parquet(location, files, wanted, spool.as_frame)


def _read_with_roles(
    kind: Format, file: Location, wanted: Columns, spool: Spool, key: str | None
) -> Table | Bags:
    """The formats that say themselves what their labels, ids or bags are."""
    if kind == "zarr":
        return table_stores.read(file, wanted)
    if kind == "arff":
        from daskweak._data.formats.arff_tables import read_arff

        return read_arff(file, wanted, spool)
    if kind == "matlab":
        from daskweak._data.formats.matlab_arrays import read_matlab

        return read_matlab(file, wanted, key)
    arrays = bag_files.members_of(file)
    return read_named(file, arrays, wanted, key, partial(_unpacked, spool.scratch))


def _unpacked(scratch: Location | None, array: Any) -> Any:
    """A member of a .npz file that fills several blocks is unpacked once."""
    is_packed = isinstance(array, NpyArray) and not array.dtype.hasobject
    if is_packed and rows_per_block(array.shape, array.dtype) < array.shape[0]:
        return array.unpacked(scratch_folder(scratch) / "array.npy")
    return array


def _bag_a_file(table: Table, files: list[Location], sizes: list[int]) -> Table:
    """The table with a bag column, which holds the name of each row's file."""
    ids = np.array(bag_files.ids_of(files), object)
    if 0 in sizes:
        raise ValueError(f"Bag {ids[sizes.index(0)]!r} has no instances. Leave it out.")
    bag = repeated(ids, offsets_of(sizes), table.heights)
    return replace(table, by_role={"bag": bag, **table.by_role})


def _read_zarr(location: Location, key: str | None) -> da.Array | Bags:
    if (inside := enclosing_store(location)) and inside[1].kind in ZARR_KINDS:
        store, mark = inside
        return read_lazily(StoredArray.open(store, mark, store.below(location).lstrip("/")))
    node = zarr.open(zarr_store(location), mode="r")
    if isinstance(node, zarr.Array):
        if not node.shape:
            raise ValueError(f"{location} holds a single value, not one row a sample.")
        return read_lazily(node)
    if key is not None and key in node.array_keys():
        return _read_zarr(location / key, None)
    try:
        return Bags.from_zarr(location, key)
    except ValueError as error:
        own = read_mark(location)
        if (own and own.kind == "bags") or not (arrays := sorted(node.array_keys())):
            raise
        raise ValueError(
            f"{location} is a group, but not of bags: {error} To read one of its arrays "
            f"({listing(arrays)}), add its name to the path, or pass --key (key= in Python)."
        ) from error
