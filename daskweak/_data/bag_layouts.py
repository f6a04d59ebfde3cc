"""The two layouts of bags in a zarr group.

Packed: the arrays `instances`, `offsets`, and perhaps `ids`, `labels` and `groups`.
Nested: a child group or array for each bag, with its `label` and `group` as attributes.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import dask
import dask.array as da
import numpy as np
import zarr

from daskweak._data.blocks import cut, numbered_blocks, offsets_of
from daskweak._data.columns import listing
from daskweak._data.locations import Location, natural_order
from daskweak._data.runs import stack_lazily
from daskweak._data.stores import new_store, open_store, read_mark
from daskweak._data.zarr_arrays import (
    StoredArray,
    create_array,
    read_lazily,
    write_lazily,
    write_rows,
)
from daskweak._types import Ints, Values

Parts: TypeAlias = tuple[da.Array, Ints, dict[str, Values]]
"""Instances, offsets, and those of "ids", "labels" and "groups" that there are."""

# The per-bag arrays of the packed layout, and the attributes that hold them in the nested one.
_ATTRIBUTES = {"ids": "id", "labels": "label", "groups": "group"}


def check_shapes(bags: Sequence[Any], ids: Sequence[Any]) -> None:
    """Refuse arrays that are not matrices of one width."""
    for name, bag in zip(ids, bags, strict=True):
        if len(bag.shape) != 2:
            raise ValueError(f"Bag {name!r} has shape {bag.shape}, not (n_instances, n_features).")
        if bag.shape[1] != bags[0].shape[1]:
            raise ValueError(
                f"Bag {name!r} has {bag.shape[1]} features, but bag {ids[0]!r} has "
                f"{bags[0].shape[1]}. All bags need the same features."
            )


def write(location: Location, parts: Parts, layout: str, overwrite: bool) -> None:
    writers = {"packed": _write_packed, "nested": _write_nested}
    if layout not in writers:
        raise ValueError(f"layout must be 'packed' or 'nested', not {layout!r}.")
    _, offsets, per_bag = parts
    # With its contents on record, a store that has lost a bag or its labels can be told.
    contents = {"layout": layout, "n_bags": len(offsets) - 1, "per_bag": list(per_bag)}
    with new_store(location, "bags", overwrite, contents) as draft:
        writers[layout](draft, *parts)


def read(location: Location, key: str | None) -> Parts:
    if location.exists() and read_mark(location) is None:
        return _read_hand_built(location, key)
    mark = open_store(location, "bags")
    open_array = partial(StoredArray.open, location, mark)
    if mark.contents["layout"] == "packed":
        return _read_packed(open_array, mark.contents["per_bag"])
    names = _child_names(mark.contents["n_bags"])
    bags = [open_array(f"{name}/instances") for name in names]
    root = zarr.open_group(location.url, mode="r")
    return _read_nested(bags, [root[name].attrs for name in names])


def _read_hand_built(location: Location, key: str | None) -> Parts:
    try:
        group = zarr.open_group(location.url, mode="r")
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise ValueError(f"{location} is not a zarr group, so it holds no bags.") from error
    if "instances" in group and "offsets" in group:
        return _read_packed(group.__getitem__, [name for name in _ATTRIBUTES if name in group])
    children = sorted(group.members(), key=lambda member: natural_order(member[0]))
    if not children:
        raise ValueError(f"{location} is an empty zarr group, so it holds no bags.")
    bags = [_instances_of(name, child, key) for name, child in children]
    return _read_nested(bags, [{**child.attrs, "id": name} for name, child in children])


def _instances_of(name: str, child: Any, key: str | None) -> zarr.Array[Any]:
    if isinstance(child, zarr.Array):
        return child
    matrices = {path: array for path, array in child.arrays() if array.ndim == 2}
    if key is None and len(matrices) == 1:
        return next(iter(matrices.values()))
    if (key or "instances") not in matrices:
        raise ValueError(
            f"Cannot tell which array holds the instances of bag {name!r}: its 2-D arrays are "
            f"[{listing(sorted(matrices))}], and key={key!r}. Pass key= to Bags.from_zarr."
        )
    return matrices[key or "instances"]


def _write_packed(
    store: Location, instances: da.Array, offsets: Ints, per_bag: dict[str, Values]
) -> None:
    for name, values in {"offsets": offsets, **per_bag}.items():
        # zarr has no type for missing or mixed values, so each of those is stored as JSON.
        is_mixed = values.dtype == object and not all(isinstance(v, str) for v in values.flat)
        if is_mixed:
            values = np.frompyfunc(lambda value: json.dumps(_as_json(value)), 1, 1)(values)
        target = create_array(store, name, values.shape, values.dtype)
        if is_mixed:
            target.attrs["encoding"] = "json"
        write_rows(target, 0, values)
    dask.compute(write_lazily(store, "instances", instances))


def _read_packed(open_array: Callable[[str], Any], per_bag: list[str]) -> Parts:
    def read_whole(name: str) -> Values:
        array = open_array(name)
        values = array[:].astype(object) if array.dtype.kind == "T" else array[:]
        is_json = array.attrs.get("encoding") == "json"
        return np.frompyfunc(json.loads, 1, 1)(values) if is_json else values

    instances = read_lazily(open_array("instances"))
    return instances, read_whole("offsets"), {name: read_whole(name) for name in per_bag}


def _child_names(n_bags: int) -> list[str]:
    """Positions rather than ids, which may repeat or hold a slash, and have no order."""
    return [f"bag{i:0{len(str(n_bags))}}" for i in range(n_bags)]


def _write_nested(
    store: Location, instances: da.Array, offsets: Ints, per_bag: dict[str, Values]
) -> None:
    root = zarr.open_group(store.url, mode="r+")
    sizes = np.diff(offsets).tolist()
    chunks = []
    for i, (name, size) in enumerate(zip(_child_names(len(sizes)), sizes, strict=True)):
        attributes = {_ATTRIBUTES[k]: _as_json(values[i]) for k, values in per_bag.items()}
        root.create_group(name, attributes=attributes)
        shape = (size, instances.shape[1])
        target = create_array(store, f"{name}/instances", shape, instances.dtype)
        chunks += [(target, rows) for rows in cut(size, target.chunks[0])]
    heights = tuple(rows.stop - rows.start for _, rows in chunks)
    blocks = numbered_blocks(instances.rechunk({0: heights}))
    dask.compute(
        dask.delayed(write_rows)(target, rows.start, block)
        for (target, rows), (_, block) in zip(chunks, blocks, strict=True)
    )


def _read_nested(bags: list[Any], attributes: Sequence[Mapping[str, Any]]) -> Parts:
    per_bag = {
        name: _as_array([attrs.get(attribute) for attrs in attributes])
        for name, attribute in _ATTRIBUTES.items()
        if any(attribute in attrs for attrs in attributes)
    }
    check_shapes(bags, per_bag["ids"].tolist())
    instances = stack_lazily(bags, np.result_type(*{bag.dtype for bag in bags}))
    return instances, offsets_of([bag.shape[0] for bag in bags]), per_bag


def _as_json(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _as_array(values: list[Any]) -> Values:
    """Numbers as numbers, and anything else as objects: NumPy would turn 1 beside "a" into "1"."""
    array = np.array(values)
    return array if array.dtype.kind in "biuf" else np.array(values, dtype=object)
