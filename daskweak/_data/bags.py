"""Bags of instances: the input of multi-instance learning."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from types import EllipsisType
from typing import Any, Literal, TypeAlias, overload

import dask.array as da
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from daskweak._data import bag_appending, bag_display, bag_files, bag_layouts, bag_tables
from daskweak._data.bag_inputs import as_matrix, as_rows, checked_extras
from daskweak._data.bag_parts import Parts, join_bags
from daskweak._data.bag_values import in_order_of, per_bag
from daskweak._data.blocks import as_row_blocks, offsets_of
from daskweak._data.columns import Columns, FoundColumns, label_roles
from daskweak._data.flags import as_flags
from daskweak._data.frames import split_frame
from daskweak._data.grouping import group_rows
from daskweak._data.label_tables import as_table
from daskweak._data.runs import take_runs
from daskweak._locations import Location, PathLike
from daskweak._types import Ints, Values

Selection: TypeAlias = slice | Sequence[int] | Values


class Bags:
    """A lazy collection of bags, each a 2-D array with one row an instance.

    Build one with `from_arrays`, `from_instances`, `from_frame`, `from_files` or `from_zarr`.
    `bags[3]` is a NumPy array; a slice, mask or index array gives lazy `Bags`.

    Attributes
    ----------
    instances : dask array of shape (n_instances, n_features)
        The rows of all bags, bag after bag, in known chunks of whole rows. A bag may span chunks.
    offsets : int64 array of shape (n_bags + 1,)
        Bag i is rows `offsets[i]` to `offsets[i + 1]` of `instances`. No bag is empty.
    ids : array of shape (n_bags,)
        What the bags are called; by default 0, 1, 2, ...
    feature_names : list of str, or None
        The names of the instances' columns, if they came from a table.
    labels : array of shape (n_bags,) or (n_bags, n_labels), or None
    label_names : list or None
        The names of a matrix's columns, if it came from a table.
    groups : array of shape (n_bags,), or None
        Bags that a split must keep together, such as the slides of one patient.
    extras : dict of dask arrays of shape (n_instances, ...)
        What else is known of each instance, such as a tile's coordinates. No method learns from it.
    """

    # The name of a selection's instances, which users may replace, and then its `_source`.
    _selected: tuple[str, da.Array, Ints] | None = None

    def __init__(
        self,
        instances: Any,
        offsets: ArrayLike,
        *,
        ids: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        extras: Mapping[str, Any] | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        self.instances: da.Array = as_row_blocks(as_matrix(instances, "instances"))
        self.feature_names = None if feature_names is None else list(feature_names)
        self.offsets: Ints = np.asarray(offsets).astype(np.int64, casting="same_kind")
        n_rows = self.instances.shape[0]
        if self.offsets.ndim != 1 or self.offsets[:1].tolist() != [0] or self.offsets[-1] != n_rows:
            raise ValueError(
                f"offsets must run from 0 to the number of instances, {n_rows}; got {self.offsets}."
            )
        self._has_ids = ids is not None
        self.ids = np.arange(len(self)) if ids is None else per_bag(ids, "ids", len(self))
        labels = in_order_of(self.ids, labels, "labels")
        groups = in_order_of(self.ids, groups, "groups")
        self.labels = None if labels is None else per_bag(labels, "labels", len(self))
        self.label_names = labels.columns.tolist() if isinstance(labels, pd.DataFrame) else None
        self.groups = None if groups is None else per_bag(groups, "groups", len(self))
        self.extras = {k: as_row_blocks(v) for k, v in checked_extras(extras, n_rows).items()}
        if (empty := self.sizes <= 0).any():
            raise ValueError(f"Bag {self.ids[empty].item(0)!r} has no instances. Leave it out.")

    @classmethod
    def from_arrays(
        cls,
        arrays: Iterable[Any],
        labels: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        extras: Mapping[str, Iterable[Any]] | None = None,
    ) -> Bags:
        """Bags from one array of shape (n_instances, n_features) each, NumPy or dask.

        Each of `extras` also has an array for each bag.
        """
        bags = list(arrays)
        if not bags:
            raise ValueError("arrays is empty. Pass one 2-D array for each bag.")
        names = list(range(len(bags)))
        if ids is not None:
            ids = per_bag(ids, "ids", len(bags))
            names = ids.tolist()
        bags = [as_rows(bag, f"Bag {name!r}") for name, bag in zip(names, bags, strict=True)]
        others = {k: [as_rows(each, k) for each in v] for k, v in (extras or {}).items()}
        parts = join_bags(bags, others, names, np.concatenate)
        return cls(*parts[:2], ids=ids, labels=labels, groups=groups, extras=parts.extras)

    @classmethod
    def from_instances(
        cls,
        X: Any,
        bag_ids: Any,
        labels: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        extras: Mapping[str, Any] | None = None,
    ) -> Bags:
        """Bags from instances X (n, d) and the bag of each, `bag_ids` (n,), in any row order.

        Bags come in order of first appearance, and `labels` and `groups` have one value a bag, in
        that order; a pandas Series or frame indexed by the bag ids is matched by id instead.
        Within a bag, rows keep their order. Each of `extras` has a row for each row of X.
        """
        names = _text_names(getattr(X, "columns", []))
        X, bag_ids = as_matrix(X, "X"), as_rows(bag_ids, "bag_ids")
        if bag_ids.shape != X.shape[:1]:
            raise ValueError(
                f"bag_ids has shape {bag_ids.shape}, but X has {X.shape[0]} rows. "
                "Give one bag id for each row."
            )
        extras = checked_extras(extras, X.shape[0])
        (X, *others), offsets, found = group_rows([X, *extras.values()], {"bag": bag_ids})
        return cls(
            X,
            offsets,
            ids=found["bag"],
            labels=labels,
            groups=groups,
            extras=dict(zip(extras, others, strict=True)),
            feature_names=names,
        )

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        bag: Hashable,
        label: Hashable | list[Hashable] | None = None,
        group: Hashable | None = None,
        features: Sequence[Hashable] | None = None,
        extras: Sequence[Hashable] = (),
    ) -> Bags:
        """Bags from a pandas or dask frame with one row an instance, in any row order.

        `bag`, `label` and `group` name columns; all rows of a bag must agree on the last two. A
        list of label columns, each of 0 and 1, gives a matrix. `extras` are columns to keep beside
        the `features`, which default to every other column. Bags come in order of first appearance.
        """
        if isinstance(bag, list):
            raise ValueError(f"bag must name one column. Join {bag} into a new one first.")
        roles = {"bag": bag, **label_roles(label), "group": group}
        wanted = Columns(roles, None if features is None else _as_list(features))
        return bags_from_columns(*split_frame(frame, wanted, _as_list(extras)))

    @classmethod
    def from_files(
        cls,
        paths: PathLike | Iterable[PathLike],
        key: str | None = None,
        extras: Sequence[str] = (),
        labels: Any = None,
        label: Hashable | list[Hashable] | None = None,
        group: Hashable | None = None,
    ) -> Bags:
        """Bags from one .npy, .npz or .h5 file each. Only the files' headers are read now.

        Parameters
        ----------
        paths : folder, glob or list of files
            A bag's id is its file's name without the suffix.
        key : str, optional
            The array with the instances, where a file has several that are 2-D.
        extras : list of str
            Other arrays to keep, each with a row for each instance.
        labels : DataFrame, Series, dict, or path of a CSV or Parquet file, optional
            A table with the ids in its index or in a column. For a list of files, also a list.
        label, group : str, optional
            Its columns of labels and of groups. By default the labels are all that remain, and
            several make a matrix.
        """
        is_table = isinstance(labels, Mapping) or hasattr(labels, "iloc")
        is_table = is_table or bag_files.is_one_path(labels)
        if not is_table and (label is not None or group is not None):
            raise ValueError("label and group name columns of a table. Pass that as labels.")
        if not is_table and labels is not None and bag_files.is_one_path(paths):
            raise ValueError(
                "A list of labels would depend on the order of the files. "
                "Pass labels as a dict or a table by id, or the files as a list."
            )
        table = as_table(labels) if is_table else None
        parts, groups = bag_files.read_files(paths, key, _as_list(extras)), None
        ids = parts.per_bag["ids"]
        if table is not None:
            labels, groups = bag_tables.look_up(table, ids, label, group)
        return cls(*parts[:2], ids=ids, labels=labels, groups=groups, extras=parts.extras)

    @classmethod
    def from_zarr(cls, path: PathLike, key: str | None = None) -> Bags:
        """Open a zarr group in either layout, written by `to_zarr` or by hand.

        Where each bag is a group of several arrays, `key` names the one with the instances.
        """
        return cls._of(bag_layouts.read(Location.of(path), key))

    def to_zarr(
        self,
        path: PathLike,
        layout: Literal["packed", "nested"] = "packed",
        overwrite: bool = False,
        append: bool = False,
    ) -> None:
        """Write a zarr group, in one pass.

        "packed" holds all instances in one array. "nested" has a child group for each bag, which
        other tools may expect, and is about a hundred times slower for small bags.

        With `append`, a store that is there keeps its layout and gains these bags: all of them, or
        none if that is interrupted. Their ids must be new; bags without any are numbered on.
        """
        if append and overwrite:
            raise ValueError("append keeps a store, and overwrite replaces it. Choose one.")
        if append:
            bag_appending.append(Location.of(path), self._parts, layout, has_ids=self._has_ids)
        else:
            bag_layouts.write(Location.of(path), self._parts, layout, overwrite)

    def with_labels(self, labels: ArrayLike | None, groups: ArrayLike | None = None) -> Bags:
        """The same bags with other labels; and with other groups, if they are given."""
        return self._with(self.instances, self.feature_names, labels, groups)

    def with_instances(self, instances: Any) -> Bags:
        """The same bags with transformed instances, (n_instances, any width), row for row."""
        bags = self._with(instances, None, self.labels, None)
        bags.label_names = self.label_names
        return bags

    def _with(self, instances: Any, names: list[str] | None, labels: Any, groups: Any) -> Bags:
        bags = Bags(
            instances,
            self.offsets,
            ids=self.ids,
            labels=labels,
            groups=self.groups if groups is None else groups,
            extras=self.extras,
            feature_names=names,
        )
        bags._selected = self._selected
        bags._has_ids = self._has_ids
        return bags

    @property
    def sizes(self) -> Ints:
        """The number of instances in each bag."""
        return np.diff(self.offsets)

    @property
    def label_names(self) -> list[Any] | None:
        """None also once `labels` has been replaced by a matrix of another width."""
        names = self._label_names
        return names if names and np.asarray(self.labels).shape[1:] == (len(names),) else None

    @label_names.setter
    def label_names(self, names: list[Any] | None) -> None:
        self._label_names = names

    @property
    def feature_names(self) -> list[str] | None:
        """None also once `instances` has been replaced by a matrix of another width."""
        names = self._feature_names
        return names if names and len(names) == self.instances.shape[1] else None

    @feature_names.setter
    def feature_names(self, names: list[str] | None) -> None:
        self._feature_names = names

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
        if isinstance(key, str):
            raise IndexError(f"Bags are selected by position. Try bags[bags.ids == {key!r}].")
        chosen = np.arange(len(self))[key]
        if chosen.ndim != 1:
            raise IndexError(f"Bags take an integer, slice, mask or 1-D index array, not {key!r}.")
        starts, sizes = self.offsets[chosen], self.sizes[chosen]
        whole, (source, stored_starts) = self._parts, self._source()
        parts = whole._replace(
            instances=take_runs(source, stored_starts[chosen], sizes),
            offsets=offsets_of(sizes),
            per_bag={name: values[chosen] for name, values in whole.per_bag.items()},
            extras={name: take_runs(array, starts, sizes) for name, array in whole.extras.items()},
        )
        selection = self._of(parts)
        selection._has_ids = self._has_ids
        selection._selected = selection.instances.name, source, stored_starts[chosen]
        return selection

    def _source(self) -> tuple[da.Array, Ints]:
        """The instances that these bags were first selected from, and where each starts there."""
        instances = as_row_blocks(self.instances)
        if self._selected is not None and self._selected[0] == instances.name:
            return self._selected[1:]
        return instances, self.offsets[:-1]

    def _stored_order(self) -> Ints | None:
        """The selection that undoes a shuffle, if there was one."""
        starts = self._source()[1]
        return np.argsort(starts, kind="stable") if (np.diff(starts) < 0).any() else None

    def __iter__(self) -> Iterator[Values]:
        """Each bag as a NumPy array. Each block is computed once."""
        blocks = (block.compute() for block in self.instances.to_delayed().ravel())
        rows = np.empty((0, self.instances.shape[1]), self.instances.dtype)
        for size in self.sizes.tolist():
            pieces = [rows[:size]]
            while len(rows) < size:
                size, rows = size - len(rows), next(blocks)
                pieces.append(rows[:size])
            rows = rows[size:]
            yield np.concatenate(pieces)

    def __repr__(self) -> str:
        return bag_display.as_text(self)

    def _repr_html_(self) -> str:
        return bag_display.as_html(self)

    def _position(self, index: int) -> int:
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no bag at position {index}: there are {len(self)} bags.")
        return index % len(self)

    @property
    def _parts(self) -> Parts:
        columns = {"ids": self.ids, "labels": self.labels, "groups": self.groups}
        # Users may have set the attributes themselves.
        found = {
            name: per_bag(in_order_of(np.asarray(self.ids), values, name), name, len(self))
            for name, values in columns.items()
            if values is not None
        }
        extras = checked_extras(self.extras, len(self.instances))
        lazy = {name: as_row_blocks(values) for name, values in extras.items()}
        names = self.label_names, self.feature_names
        return Parts(as_row_blocks(self.instances), self.offsets, found, lazy, *names)

    @classmethod
    def _of(cls, parts: Parts) -> Bags:
        bags = cls(
            *parts[:2], **parts.per_bag, extras=parts.extras, feature_names=parts.feature_names
        )
        bags.label_names = parts.label_names
        return bags


def bags_from_columns(
    X: Any, by_role: Mapping[str, Any], columns: FoundColumns, extras: Mapping[str, Any]
) -> Bags:
    """Bags from instances and their per-row "bag", and perhaps labels and "group"."""
    titles = {role: f"label {name!r}" for role, name in columns.label_matrix.items()}
    per_row = {titles.get(role, role): values for role, values in by_role.items()}
    (X, *others), offsets, found = group_rows([X, *extras.values()], per_row)
    flags = {
        name: as_flags(found[titles[role]], name, found["bag"])
        for role, name in columns.label_matrix.items()
    }
    return Bags(
        X,
        offsets,
        ids=found["bag"],
        labels=pd.DataFrame(flags) if flags else found.get("label"),
        groups=found.get("group"),
        extras=dict(zip(extras, others, strict=True)),
        feature_names=_text_names(columns.features),
    )


def _text_names(columns: Iterable[Any]) -> list[str] | None:
    """As in scikit-learn, columns have names only if all of those are text."""
    names = list(columns)
    return names if all(isinstance(name, str) for name in names) else None


def _as_list(names: Any) -> list[Any]:
    return [names] if isinstance(names, str) else list(names)
