"""The two layouts of bags in a zarr group.

Packed: the arrays `instances`, `offsets`, and perhaps `ids`, `labels`, `groups` and `extras/NAME`.
Nested: a child group or array for each bag, with its `label` and `group` as attributes.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import zarr
from dask.delayed import Delayed

from daskweak._data.bag_arrays import as_json, create_for, decoded, encoded
from daskweak._data.bag_parts import Parts, instances_key, join_bags
from daskweak._data.bag_values import as_values
from daskweak._data.blocks import cut, numbered_blocks
from daskweak._data.runs import stack_lazily
from daskweak._data.stores import Mark, new_store, open_store, read_mark
from daskweak._data.zarr_arrays import StoredArray, fill_lazily, read_lazily, write_rows
from daskweak._data.zarr_stores import zarr_store
from daskweak._locations import Location, natural_order

# The per-bag arrays of the packed layout, and the attributes that hold them in the nested one.
_ATTRIBUTES = {"ids": "id", "labels": "label", "groups": "group"}
# An extra's name is a folder's, beside those that zarr and the nested layout use.
_EXTRA_NAME = re.compile(r"(?!__|instances$|zarr\.json$)\w[\w .+()-]*(?<![ .])", re.IGNORECASE)


def write(location: Location, parts: Parts, layout: str, overwrite: bool) -> None:
    if layout not in ("packed", "nested"):
        raise ValueError(f"layout must be 'packed' or 'nested', not {layout!r}.")
    if odd := [name for name in parts.extras if not _EXTRA_NAME.fullmatch(name)]:
        raise ValueError(
            f"The extra {odd[0]!r} cannot be a folder of the store. Rename it in bags.extras."
        )
    # With its contents on record, a store that has lost a bag or its labels can be told.
    contents = {
        "layout": layout,
        "n_bags": parts.n_bags,
        "per_bag": list(parts.per_bag),
        "extras": list(parts.extras),
        "label_names": parts.label_names and [as_json(name) for name in parts.label_names],
        "feature_names": parts.feature_names,
    }
    arrays = packed_arrays(parts)
    if layout == "packed":
        contents["lengths"] = {path: len(values) for path, values in arrays.items()}
    with new_store(location, "bags", overwrite, contents) as draft:
        if layout == "packed":
            fill_packed({path: create_for(draft, path, v) for path, v in arrays.items()}, arrays)
        else:
            write_nested(draft, parts, child_names(contents))


def packed_arrays(parts: Parts) -> dict[str, Any]:
    """By their paths in the packed layout."""
    extras = {f"extras/{name}": values for name, values in parts.extras.items()}
    return {"instances": parts.instances, **extras, **parts.per_bag, "offsets": parts.offsets}


def fill_packed(targets: Mapping[str, zarr.Array[Any]], arrays: Mapping[str, Any]) -> None:
    """Write each array as the last rows of its target; those of instances in one pass."""
    values = {path: encoded(array, targets[path]) for path, array in arrays.items()}
    lazy = [path for path, array in values.items() if isinstance(array, da.Array)]
    dask.compute([fill_lazily(targets[path], values.pop(path)) for path in lazy])
    for path, rows in values.items():
        write_rows(targets[path], targets[path].shape[0] - len(rows), rows)


def child_names(contents: Mapping[str, Any]) -> list[str]:
    """Positions rather than ids, which may repeat or hold a slash, and have no order."""
    return [_child_name(contents, i) for i in range(contents["n_bags"])]


def _child_name(contents: Mapping[str, Any], position: int) -> str:
    return f"bag{position:0{count_digits(contents)}}"


def count_digits(contents: Mapping[str, Any]) -> int:
    """Those of the first write's count of bags."""
    return contents.get("digits", len(str(contents["n_bags"])))


def write_nested(store: Location, parts: Parts, names: Sequence[str]) -> None:
    root = zarr.open_group(zarr_store(store, writable=True), mode="r+", use_consolidated=False)
    for i, name in enumerate(names):
        attributes = {_ATTRIBUTES[k]: as_json(values[i]) for k, values in parts.per_bag.items()}
        # An interrupted append may have left such a child.
        root.create_group(name, attributes=attributes, overwrite=True)
    sizes = (parts.offsets[1:] - parts.offsets[:-1]).tolist()
    dask.compute(
        _write_children(store, [f"{name}/{array}" for name in names], sizes, values)
        for array, values in {"instances": parts.instances, **parts.extras}.items()
    )


def _write_children(
    store: Location, paths: list[str], sizes: list[int], values: da.Array
) -> list[Delayed]:
    targets = [create_for(store, path, values, n) for path, n in zip(paths, sizes, strict=True)]
    chunks = [(each, rows) for each in targets for rows in cut(each.shape[0], each.chunks[0])]
    if not chunks:
        return []
    heights = tuple(rows.stop - rows.start for _, rows in chunks)
    blocks = numbered_blocks(encoded(values, targets[0]).rechunk({0: heights}))
    return [
        dask.delayed(write_rows)(target, rows.start, block)
        for (target, rows), (_, block) in zip(chunks, blocks, strict=True)
    ]


def read(location: Location, key: str | None) -> Parts:
    if location.exists() and read_mark(location) is None:
        return _read_hand_built(location, key)
    return read_marked(location, open_store(location, "bags"))


def read_marked(location: Location, mark: Mark) -> Parts:
    open_array, contents = partial(StoredArray.open, location, mark), mark.contents
    extras = contents.get("extras", [])
    if contents["layout"] == "packed":
        parts = _read_packed(open_array, contents["per_bag"], extras)
    else:
        if contents["n_bags"]:  # A damaged count is refused before that many names are made.
            open_array(f"{_child_name(contents, contents['n_bags'] - 1)}/instances")
        names = child_names(contents)
        bags = [open_array(f"{name}/instances") for name in names]
        others = {extra: [open_array(f"{name}/{extra}") for name in names] for extra in extras}
        root = zarr.open_group(zarr_store(location), mode="r", use_consolidated=False)
        parts = _read_nested(bags, others, [root[name].attrs for name in names])
    return parts._replace(
        label_names=contents.get("label_names"), feature_names=contents.get("feature_names")
    )


def _read_hand_built(location: Location, key: str | None) -> Parts:
    try:
        group = zarr.open_group(zarr_store(location), mode="r")
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise ValueError(f"{location} is not a zarr group, so it holds no bags.") from error
    if "instances" in group and "offsets" in group:
        folder = group.get("extras")
        extras = sorted(folder.array_keys()) if isinstance(folder, zarr.Group) else []
        per_bag = [name for name in _ATTRIBUTES if name in group]
        return _read_packed(group.__getitem__, per_bag, extras)
    children = sorted(group.members(), key=lambda member: natural_order(member[0]))
    if not children:
        raise ValueError(f"{location} is an empty zarr group, so it holds no bags.")
    bags, others = zip(*(_arrays_of(name, child, key) for name, child in children), strict=True)
    attributes = [{**child.attrs, "id": name} for name, child in children]
    return _read_nested(bags, _shared_extras(others), attributes)


def _arrays_of(name: str, child: Any, key: str | None) -> tuple[Any, dict[str, Any]]:
    """A bag's instances, and its other arrays that have a row for each."""
    if isinstance(child, zarr.Array):
        return child, {}
    arrays = dict(child.arrays())
    instances = arrays.pop(instances_key(name, arrays, key))
    return instances, {k: v for k, v in arrays.items() if v.shape[:1] == instances.shape[:1]}


def _shared_extras(by_bag: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    """The arrays that all bags have alike."""
    kinds = [{(k, v.shape[1:], v.dtype) for k, v in arrays.items()} for arrays in by_bag]
    names = sorted(name for name, *_ in set.intersection(*kinds))
    return {name: [arrays[name] for arrays in by_bag] for name in names}


def _read_packed(open_array: Callable[[str], Any], per_bag: list[str], extras: list[str]) -> Parts:
    def read_whole(path: str) -> Any:
        array = open_array(path)
        return decoded(array[:], array)

    def read_later(path: str) -> da.Array:
        array = open_array(path)
        return decoded(read_lazily(array), array)

    return Parts(
        read_later("instances"),
        read_whole("offsets"),
        {name: read_whole(name) for name in per_bag},
        {name: read_later(f"extras/{name}") for name in extras},
    )


def _read_nested(
    bags: Sequence[Any], extras: dict[str, list[Any]], attributes: Sequence[Mapping[str, Any]]
) -> Parts:
    per_bag = {
        name: as_values([attrs.get(attribute) for attrs in attributes])
        for name, attribute in _ATTRIBUTES.items()
        if any(attribute in attrs for attrs in attributes)
    }
    parts = join_bags(bags, extras, per_bag["ids"].tolist(), _stack_decoded)
    return parts._replace(per_bag=per_bag)


def _stack_decoded(arrays: Sequence[Any]) -> da.Array:
    return decoded(stack_lazily(arrays), arrays[0])
