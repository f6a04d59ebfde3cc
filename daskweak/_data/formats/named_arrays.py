"""One file of several arrays (.npz, HDF5, MATLAB): the features, and what goes with their rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from daskweak._data.bags import Bags
from daskweak._data.blocks import as_row_blocks
from daskweak._data.columns import Columns, FoundColumns, did_you_mean, listing
from daskweak._data.grouping import group_rows
from daskweak._data.runs import stack_lazily
from daskweak._data.tables import Table, split_matrix
from daskweak._locations import Location
from daskweak._types import Values

USUAL_NAMES = {
    "label": ("y", "label", "labels", "target", "targets", "bag_labels"),
    "id": ("id", "ids"),
    "bag": ("bag", "bags", "bag_id", "bag_ids"),
    "group": ("group", "groups"),
}
_FEATURES = ("x", "instances", "features", "feats", "embeddings", "data")


def usual(arrays: Mapping[str, Any], names: tuple[str, ...]) -> str | None:
    """The first of `names` that an array has, in any case."""
    by_lower_case = {name.lower(): name for name in arrays}
    return next((by_lower_case[name] for name in names if name in by_lower_case), None)


def read_named(
    location: Location,
    arrays: Mapping[str, Any],
    wanted: Columns,
    key: str | None,
    prepare: Callable[[Any], Any] = lambda array: array,
) -> Table | Bags:
    """Roles name arrays, or number the features' columns. Arrays in use pass `prepare`."""
    key = _features_key(location, arrays, key)
    others = {name: array for name, array in arrays.items() if name != key}
    given = {role: name for role, name in wanted.roles.items() if name is not None}
    for name in (*given.values(), *wanted.drop):
        if name not in others and not str(name).isdecimal():
            raise ValueError(f"{location} has no array {name!r}. {did_you_mean(name, arrays)}")
    members = {role: name for role, name in given.items() if name in others}
    free = {k: v for k, v in others.items() if k not in (*members.values(), *wanted.drop)}
    taken = {role.split()[0] for role in given}
    for role in (role for role in USUAL_NAMES if role not in taken):
        if name := usual(free, USUAL_NAMES[role]):
            members[role] = name

    numbered = {role: name for role, name in given.items() if role not in members}
    in_matrix = replace(wanted, roles=numbered, drop=[n for n in wanted.drop if n not in others])
    table = split_matrix(_lazy(prepare(arrays[key])), in_matrix, location)
    by_role = dict(table.by_role)
    by_role |= {role: _lazy(prepare(others[name])) for role, name in members.items()}
    unused = [*table.columns.unused, *(name for name in others if name not in members.values())]
    columns = FoundColumns(table.columns.roles | members, table.features, unused)
    if "bag" in by_role:
        return _bags(location, Table(table.X, by_role, columns), others.get("label_names"))
    for role, name in members.items():
        if len(by_role[role]) != len(table.X):
            raise ValueError(
                f"{location}: {name!r} has {len(by_role[role])} rows, but {key!r} has "
                f"{len(table.X)}. Leave it out with --drop {name} (drop= in Python)."
            )
        by_role[role] = by_role[role].rechunk({0: table.heights})
    return Table(table.X, by_role, columns)


def _features_key(location: Location, arrays: Mapping[str, Any], key: str | None) -> str:
    matrices = {k: v for k, v in arrays.items() if len(v.shape) == 2 and v.dtype.kind in "biuf"}
    if key is not None:
        key = key.lstrip("/")
    else:
        key = next(iter(matrices)) if len(matrices) == 1 else usual(matrices, _FEATURES)
    if key is None or key not in matrices:
        raise ValueError(
            f"Cannot tell which array of {location} holds the features: its dense 2-D arrays of "
            f"numbers are [{listing(sorted(matrices))}]. Name one with --key (key= in Python)."
        )
    return key


def _lazy(array: Any) -> Any:
    lazy = as_row_blocks(array) if isinstance(array, np.ndarray) else stack_lazily([array])
    if lazy.dtype.kind == "S":
        lazy = lazy.map_blocks(np.strings.decode, "utf-8", dtype=str)
    return lazy.astype(object) if lazy.dtype.kind == "U" else lazy


def _bags(location: Location, table: Table, label_names: Any) -> Bags:
    """Labels and groups may have a row for each instance, or one for each bag."""
    bags = Bags.from_instances(table.X, table.by_role["bag"], extras=table.extras)
    found = {"label": table.y, "group": table.groups}
    labels, groups = (
        None if values is None else _per_bag(location, role, values, table, bags)
        for role, values in found.items()
    )
    bags = bags.with_labels(labels, groups)
    bags.label_names = None if label_names is None else label_names[:].astype(str).tolist()
    return bags


def _per_bag(location: Location, role: str, values: Any, table: Table, bags: Bags) -> Values:
    if len(values) == len(table.X):
        columns = values.reshape(len(values), -1).rechunk({0: table.heights}).T
        per_row = {"bag": table.by_role["bag"]} | {f"{role} {i}": c for i, c in enumerate(columns)}
        _, *found = group_rows([table.by_role["bag"]], per_row)[2].values()
        return np.column_stack(found).reshape(len(bags), *values.shape[1:])
    name = table.columns.roles[role]
    if len(values) != len(bags):
        raise ValueError(
            f"{location}: {name!r} has {len(values)} rows, but there are {len(bags)} bags and "
            f"{len(table.X)} instances. Give it a row for each of either."
        )
    ids = pd.Index(bags.ids)
    if ids.is_monotonic_increasing:
        return values.compute()
    if ids.dtype.kind in "iu" and (ids.min(), ids.max()) == (0, len(ids) - 1):
        return values.compute()[ids]
    raise ValueError(
        f"{location}: {name!r} has a row for each bag, but the bags are not in sorted order, so "
        "it is open which row is whose. Number the bags from 0, or give a row for each instance."
    )
