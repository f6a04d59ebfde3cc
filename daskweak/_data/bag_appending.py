"""Adding bags to a store in place.

A reader sees only what the store's mark counts. New rows and children are written beyond that, and
then the mark is replaced, in one step. Whatever an interruption leaves beyond it is written over by
the next append.
"""

from typing import Any

import numpy as np
import pandas as pd
import zarr

from daskweak._data import bag_layouts
from daskweak._data.bag_arrays import holds_json, needs_json
from daskweak._data.bag_parts import Parts
from daskweak._data.columns import listing
from daskweak._data.marks import Mark, amend
from daskweak._data.stores import is_vacant, open_store, sole_writer
from daskweak._data.zarr_arrays import StoredArray
from daskweak._data.zarr_stores import zarr_store
from daskweak._locations import Location
from daskweak._types import Values


def append(location: Location, parts: Parts, layout: str, *, has_ids: bool) -> None:
    """`layout` is for a store that isn't there yet. Bags without ids continue its numbers."""
    with sole_writer(location) as location:
        if is_vacant(location):
            bag_layouts.write(location, parts, layout, overwrite=False)
            return
        mark = open_store(location, "bags")
        stored = bag_layouts.read_marked(location, mark)
        ids = _new_ids(location, stored.per_bag["ids"], parts.per_bag["ids"], has_ids)
        parts = parts._replace(per_bag=parts.per_bag | {"ids": ids})
        _check_alike(location, stored, parts)
        if parts.n_bags:
            extend = _extend_packed if mark.contents["layout"] == "packed" else _extend_nested
            extend(location, mark, stored, parts)


def _new_ids(location: Location, stored: Values, ids: Values, has_ids: bool) -> Values:
    if not has_ids and stored.dtype.kind in "iu":
        return np.arange(len(ids)) + (int(stored.max()) + 1 if len(stored) else 0)
    if (known := pd.Index(ids).isin(stored)).any():
        raise ValueError(
            f"{location} already has bag {listing(ids[known].tolist())}. Leave those out, as with "
            "bags[~numpy.isin(bags.ids, Bags.from_zarr(path).ids)], or give them other ids."
        )
    return ids


def _refusal(location: Location, what: str, stored: Any, new: Any) -> ValueError:
    return ValueError(
        f"Cannot append to {location}: its {what} {stored}, and that of the new bags {new}. "
        "Make them alike, or write a new store."
    )


def _check_alike(location: Location, stored: Parts, new: Parts) -> None:
    old_arrays, new_arrays = map(bag_layouts.packed_arrays, (stored, new))
    if old_arrays.keys() != new_arrays.keys():
        found = (f"is {listing(sorted(arrays))}" for arrays in (old_arrays, new_arrays))
        raise _refusal(location, "list of arrays", *found)
    for path, old in old_arrays.items():
        if old.shape[1:] != new_arrays[path].shape[1:]:
            found = (f"is {array.shape[1:]}" for array in (old, new_arrays[path]))
            raise _refusal(location, f"shape for a row of {path}", *found)
    for what in ("label", "feature"):
        names = [getattr(parts, f"{what}_names") for parts in (stored, new)]
        if None not in names and names[0] != names[1]:
            raise _refusal(location, f"list of {what}s", *(f"is {each}" for each in names))


def _check_fits(location: Location, path: str, array: StoredArray, values: Any) -> None:
    """Refuse values that the array's type would change."""
    if holds_json(array):
        fits = values.dtype.kind in "biufOUT"
    elif array.dtype.kind == "T":
        fits = values.dtype.kind in "OUT" and not needs_json(values)
    elif isinstance(values, np.ndarray) and {values.dtype.kind, array.dtype.kind} <= set("biuf"):
        with np.errstate(invalid="ignore", over="ignore"):
            fits = np.array_equal(values.astype(array.dtype), values, equal_nan=True)
    else:
        fits = np.can_cast(values.dtype, array.dtype)
    if not fits:
        old = "text, with no gaps" if array.dtype.kind == "T" else array.dtype
        raise _refusal(location, f"type for {path}", f"is {old}", f"is {values.dtype}")


def _extend_packed(location: Location, mark: Mark, stored: Parts, parts: Parts) -> None:
    arrays = bag_layouts.packed_arrays(parts) | {"offsets": stored.offsets[-1] + parts.offsets[1:]}
    lengths = {path: len(old) for path, old in bag_layouts.packed_arrays(stored).items()}
    for path, values in arrays.items():
        array = StoredArray.open(location, mark, path)
        _check_fits(location, path, array, values)
        array[-1:]  # If its last chunk were lost, filling that up would hide the loss.
    mark = amend(location, mark, {"lengths": lengths})  # Earlier releases didn't record them.
    lengths = {path: lengths[path] + len(values) for path, values in arrays.items()}
    store = zarr_store(location, writable=True)
    targets = {path: zarr.open_array(store, path=path, mode="r+", zarr_format=3) for path in arrays}
    for path, target in targets.items():
        target.resize((lengths[path], *target.shape[1:]))
    bag_layouts.fill_packed(targets, arrays)
    amend(location, mark, {"lengths": lengths, "n_bags": stored.n_bags + parts.n_bags})


def _extend_nested(location: Location, mark: Mark, stored: Parts, parts: Parts) -> None:
    n_bags, digits = stored.n_bags + parts.n_bags, bag_layouts.count_digits(mark.contents)
    contents = {"n_bags": n_bags, "digits": digits}
    names = bag_layouts.child_names(contents)
    for name in stored.per_bag:
        kinds = [each.per_bag[name].dtype for each in (stored, parts)]
        if kinds[0].kind in "biuf" and kinds[1].kind not in "biuf":
            raise _refusal(location, f"type for {name}", *(f"is {kind}" for kind in kinds))
    for extra, values in parts.extras.items():
        array = StoredArray.open(location, mark, f"{names[0]}/{extra}")
        _check_fits(location, extra, array, values)
    extras = {k: v.astype(stored.extras[k].dtype) for k, v in parts.extras.items()}
    bag_layouts.write_nested(location, parts._replace(extras=extras), names[stored.n_bags :])
    amend(location, mark, contents)
