"""What a collection of bags is made of, and how it is put together from one piece a bag."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from daskweak._data.blocks import offsets_of
from daskweak._data.columns import listing
from daskweak._types import Ints, Values


class Parts(NamedTuple):
    instances: da.Array
    offsets: Ints
    per_bag: dict[str, Values]  # those of "ids", "labels" and "groups" that there are
    extras: dict[str, da.Array]
    label_names: list[Any] | None = None
    feature_names: list[str] | None = None

    @property
    def n_bags(self) -> int:
        return len(self.offsets) - 1


def join_bags(
    bags: Sequence[Any],
    extras: Mapping[str, Sequence[Any]],
    ids: Sequence[Any],
    stack: Callable[[Sequence[Any]], Any],
) -> Parts:
    """From an array for each bag, and for each extra, of which only shapes and dtypes are read."""
    for name, bag in zip(ids, bags, strict=True):
        _check_instances(name, bag)
        if bag.shape[1] != bags[0].shape[1]:
            raise ValueError(
                f"Bag {name!r} has {bag.shape[1]} features, but bag {ids[0]!r} has "
                f"{bags[0].shape[1]}. All bags need the same features."
            )
    for extra, arrays in extras.items():
        if len(arrays) != len(bags):
            raise ValueError(
                f"The extra {extra!r} has {len(arrays)} arrays, but there are {len(bags)} bags. "
                "Give one for each bag."
            )
        for name, bag, array in zip(ids, bags, arrays, strict=True):
            if array.shape != (needed := (bag.shape[0], *arrays[0].shape[1:])):
                raise ValueError(
                    f"The extra {extra!r} of bag {name!r} has shape {array.shape}, not {needed}. "
                    "It needs a row for each instance, of the same shape in all bags."
                )
    stacked = {extra: stack(arrays) for extra, arrays in extras.items()}
    return Parts(stack(bags), offsets_of([bag.shape[0] for bag in bags]), {}, stacked)


def _check_instances(name: Any, bag: Any) -> None:
    if bag.shape[:1] == (0,):
        raise ValueError(f"Bag {name!r} has no instances. Leave it out.")
    if len(bag.shape) != 2:
        raise ValueError(
            f"Bag {name!r} has shape {bag.shape}. It must be 2-D: (n_instances, n_features)."
        )
    if bag.dtype.kind not in "biuf":
        raise ValueError(f"Bag {name!r} has dtype {bag.dtype}. Instances must be numbers.")


def finite_instances(instances: da.Array, offsets: Ints, ids: Values, source: object) -> da.Array:
    """The same array, but computing a block with NaN or infinity is an error that names the bag."""
    if instances.dtype.kind != "f":
        return instances
    starts = da.from_array(offsets_of(instances.chunks[0])[:-1, None], chunks=1)
    bags = dask.delayed((offsets, ids, str(source)), traverse=False)
    return da.map_blocks(_finite, instances, starts, bags, chunks=instances.chunks, meta=instances)


def _finite(block: Values, start: Ints, bags: tuple[Ints, Values, str]) -> Values:
    if (is_finite := np.isfinite(block)).all():
        return block
    (offsets, ids, source), (row, column) = bags, divmod(int(is_finite.argmin()), block.shape[1])
    bag = np.searchsorted(offsets, start.item() + row, side="right") - 1
    raise ValueError(
        f"{source}: bag {ids.item(bag)!r} holds {block[row, column]} in instance "
        f"{start.item() + row - offsets[bag]}, feature {column} (both from 0), but features must "
        "be finite numbers. Remove the instance, or fill in its value."
    )


def instances_key(name: Any, arrays: Mapping[str, Any], key: str | None) -> str:
    """Which of a bag's arrays holds its instances: `key`, "instances", or its only 2-D one."""
    if key in arrays or (key is None and "instances" in arrays):
        return key or "instances"
    matrices = sorted(path for path, array in arrays.items() if len(array.shape) == 2)
    if key is None and len(matrices) == 1:
        return matrices[0]
    raise ValueError(
        f"Cannot tell which array holds the instances of bag {name!r}: its 2-D arrays are "
        f"[{listing(matrices)}], and key={key!r}. Name one with --key (key= in Python)."
    )
