"""Bags of instances: the input of multi-instance learning."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from types import EllipsisType
from typing import Any, Literal, TypeAlias, overload

import dask.array as da
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from daskweak._data import bag_layouts
from daskweak._data.blocks import as_row_blocks, offsets_of
from daskweak._data.frames import split_frame
from daskweak._data.grouping import group_rows
from daskweak._data.locations import Location, PathLike
from daskweak._data.runs import take_runs
from daskweak._types import Ints, Values

Selection: TypeAlias = slice | Sequence[int] | Values


class Bags:
    """A lazy collection of bags, each a 2-D array with one row an instance.

    Build one with `from_arrays`, `from_instances`, `from_frame` or `from_zarr`. `bags[3]` is a
    NumPy array; a slice, mask or index array gives lazy `Bags`.

    Attributes
    ----------
    instances : dask array of shape (n_instances, n_features)
        The rows of all bags, bag after bag, in known chunks of whole rows. A bag may span chunks.
    offsets : int64 array of shape (n_bags + 1,)
        Bag i is rows `offsets[i]` to `offsets[i + 1]` of `instances`. No bag is empty.
    ids : array of shape (n_bags,)
        What the bags are called; by default 0, 1, 2, ...
    labels : array of shape (n_bags,) or (n_bags, n_labels), or None
    groups : array of shape (n_bags,), or None
        Bags that a split must keep together, such as the slides of one patient.
    """

    def __init__(
        self,
        instances: Any,
        offsets: ArrayLike,
        *,
        ids: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        self.instances: da.Array = as_row_blocks(_as_matrix(instances, "instances"))
        self.offsets: Ints = np.asarray(offsets).astype(np.int64, casting="same_kind")
        n_rows = self.instances.shape[0]
        if self.offsets.ndim != 1 or self.offsets[:1].tolist() != [0] or self.offsets[-1] != n_rows:
            raise ValueError(
                f"offsets must run from 0 to the number of instances, {n_rows}; got {self.offsets}."
            )
        self.ids = np.arange(len(self)) if ids is None else _per_bag(ids, "ids", len(self))
        self.labels = None if labels is None else _per_bag(labels, "labels", len(self))
        self.groups = None if groups is None else _per_bag(groups, "groups", len(self))
        if (empty := self.sizes <= 0).any():
            raise ValueError(f"Bag {self.ids[empty].item(0)!r} has no instances. Leave it out.")

    @classmethod
    def from_arrays(
        cls,
        arrays: Iterable[Any],
        labels: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        ids: ArrayLike | None = None,
    ) -> Bags:
        """Bags from one array of shape (n_instances, n_features) each, NumPy or dask."""
        bags = list(arrays)
        if not bags:
            raise ValueError("arrays is empty. Pass one 2-D array for each bag.")
        names = range(len(bags)) if ids is None else _per_bag(ids, "ids", len(bags)).tolist()
        bags = [_as_matrix(bag, f"Bag {name!r}") for name, bag in zip(names, bags, strict=True)]
        bag_layouts.check_shapes(bags, names)
        if any(isinstance(bag, da.Array) for bag in bags):
            bags = [as_row_blocks(bag) for bag in bags]
        offsets = offsets_of([bag.shape[0] for bag in bags])
        return cls(np.concatenate(bags), offsets, ids=ids, labels=labels, groups=groups)

    @classmethod
    def from_instances(
        cls,
        X: Any,
        bag_ids: Any,
        labels: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Bags:
        """Bags from instances X (n, d) and the bag of each, `bag_ids` (n,), in any row order.

        Bags come in order of first appearance, and `labels` and `groups` have one value a bag, in
        that order; a pandas Series indexed by the bag ids is matched by id instead. Within a bag,
        rows keep their order.
        """
        X = _as_matrix(X, "X")
        X = as_row_blocks(X) if isinstance(X, da.Array) else X
        bag_ids = as_row_blocks(bag_ids) if isinstance(bag_ids, da.Array) else np.asarray(bag_ids)
        if bag_ids.shape != X.shape[:1]:
            raise ValueError(
                f"bag_ids has shape {bag_ids.shape}, but X has {X.shape[0]} rows. "
                "Give one bag id for each row."
            )
        X, sizes, per_bag = group_rows(X, {"bag": bag_ids})
        ids = per_bag["bag"]
        labels, groups = _in_order_of(ids, labels), _in_order_of(ids, groups)
        return cls(X, offsets_of(sizes), ids=ids, labels=labels, groups=groups)

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        bag: Hashable,
        label: Hashable | None = None,
        group: Hashable | None = None,
        features: Sequence[Hashable] | None = None,
    ) -> Bags:
        """Bags from a pandas or dask frame with one row an instance, in any row order.

        `bag`, `label` and `group` name columns; all rows of a bag must agree on the last two.
        `features` defaults to every other column. Bags come in order of first appearance.
        """
        roles = {"bag": bag, "label": label, "group": group}
        return bags_from_columns(*split_frame(frame, roles, features))

    @classmethod
    def from_zarr(cls, path: PathLike, key: str | None = None) -> Bags:
        """Open a zarr group in either layout, written by `to_zarr` or by hand.

        Where each bag is a group of several arrays, `key` names the one with the instances.
        """
        instances, offsets, per_bag = bag_layouts.read(Location.of(path), key)
        return cls(instances, offsets, **per_bag)

    def to_zarr(
        self,
        path: PathLike,
        layout: Literal["packed", "nested"] = "packed",
        overwrite: bool = False,
    ) -> None:
        """Write a zarr group, in one pass.

        "packed" holds all instances in one array. "nested" has a child group for each bag, which
        other tools may expect, and is about a hundred times slower for small bags.
        """
        parts = self.instances, self.offsets, self._per_bag()
        bag_layouts.write(Location.of(path), parts, layout, overwrite)

    @property
    def sizes(self) -> Ints:
        """The number of instances in each bag."""
        return np.diff(self.offsets)

    @property
    def shape(self) -> tuple[int]:
        """(n_bags,), by which scikit-learn's splitters count and index bags."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, key: int | np.integer[Any]) -> Values: ...
    @overload
    def __getitem__(self, key: Selection | tuple[Selection, EllipsisType]) -> Bags: ...
    def __getitem__(self, key: Any) -> Values | Bags:
        if isinstance(key, int | np.integer):
            i = self._position(int(key))
            return np.array(self.instances[self.offsets[i] : self.offsets[i + 1]])
        chosen = np.arange(len(self))[key]
        if chosen.ndim != 1:
            raise IndexError(f"Bags take an integer, slice, mask or 1-D index array, not {key!r}.")
        sizes = self.sizes[chosen]
        per_bag = {name: values[chosen] for name, values in self._per_bag().items()}
        instances = take_runs(self.instances, self.offsets[chosen], sizes)
        return Bags(instances, offsets_of(sizes), **per_bag)

    def __repr__(self) -> str:
        n_instances, n_features = self.instances.shape
        facts = [f"{len(self):,} bags", f"{n_instances:,} instances"]
        if len(self):
            facts[-1] += f" ({self.sizes.min():,} to {self.sizes.max():,} a bag)"
        facts.append(f"{n_features:,} {self.instances.dtype} features")
        facts.append("unlabelled" if self.labels is None else "labelled")
        if self.groups is not None:
            facts.append(f"{len(pd.unique(self.groups)):,} groups")
        return f"<Bags: {', '.join(facts)}>"

    def _position(self, index: int) -> int:
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no bag at position {index}: there are {len(self)} bags.")
        return index % len(self)

    def _per_bag(self) -> dict[str, Values]:
        columns = {"ids": self.ids, "labels": self.labels, "groups": self.groups}
        return {name: values for name, values in columns.items() if values is not None}


def bags_from_columns(X: Any, columns: dict[str, Any]) -> Bags:
    """Bags from instances and their per-row "bag", and perhaps "label" and "group"."""
    X, sizes, per_bag = group_rows(X, columns)
    labels, groups = per_bag.get("label"), per_bag.get("group")
    return Bags(X, offsets_of(sizes), ids=per_bag["bag"], labels=labels, groups=groups)


def _as_matrix(array: Any, name: str) -> Any:
    """A NumPy, zarr or dask matrix of numbers, left unread if it is lazy."""
    if sparse.issparse(array):
        raise ValueError(f"{name} is sparse, and bags are dense. Convert it with toarray().")
    if hasattr(array, "to_dask_array"):
        array = array.to_dask_array(lengths=True)
    elif not hasattr(array, "chunks"):
        array = np.asarray(array)
    if array.ndim != 2:
        raise ValueError(
            f"{name} has shape {array.shape}. It must be 2-D: (n_instances, n_features)."
        )
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} has dtype {array.dtype}. Instances must be numbers.")
    return array


def _in_order_of(ids: Values, values: ArrayLike | None) -> ArrayLike | None:
    """A result of pandas' `groupby` is sorted by id, and by position would go to other bags."""
    if not isinstance(values, pd.Series | pd.DataFrame):
        return values
    index = values.index
    # Unnamed whole numbers are pandas' own row numbers.
    is_row_numbers = index.name is None and pd.api.types.is_integer_dtype(index)
    if is_row_numbers or not index.is_unique:
        return values
    places = index.get_indexer(pd.Index(ids))
    return values.iloc[places] if (places >= 0).all() else values


def _per_bag(values: ArrayLike, name: str, n_bags: int) -> Values:
    array = np.asarray(values)
    max_ndim = 2 if name == "labels" else 1
    if not 1 <= array.ndim <= max_ndim or len(array) != n_bags:
        raise ValueError(
            f"{name} has shape {array.shape}, but there are {n_bags} bags. Give one for each bag."
        )
    return array
