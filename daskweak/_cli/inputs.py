"""A job's input, in the form that its method takes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np
from sklearn.base import BaseEstimator

from daskweak._cli.label_files import LabelFile
from daskweak._cli.methods import takes_bags
from daskweak._cli.reading import Reading
from daskweak._data.bag_parts import finite_instances
from daskweak._data.bags import Bags
from daskweak._data.blocks import as_row_blocks
from daskweak._data.columns import Columns, FoundColumns
from daskweak._data.reading import bags_of, find_format, open_input
from daskweak._data.tables import Table
from daskweak._engine import logger
from daskweak._locations import Location
from daskweak.tables._join import JoinedLabels
from daskweak.tables._training import Training


@dataclass(frozen=True)
class Input:
    data: Table | Bags
    columns: FoundColumns | None
    """None for bags whose features have no names."""
    cells: Any
    """The features as the user has them, before any step: a lazy frame or array."""
    wants_table: bool
    """Whether to write the results as a table too, beside the zarr group."""
    vector_widths: Mapping[Any, int]
    """Of the features that fill several columns of `cells`."""
    join: JoinedLabels | None = None

    @staticmethod
    def open(
        source: Location,
        model: BaseEstimator,
        reading: Reading,
        scratch: Location | None,
        as_frame: bool,
        wanted: Columns | None = None,
    ) -> Input:
        """A CSV file is parsed into `scratch`, which every worker must see."""
        name, wanted = type(model).__name__, reading.columns if wanted is None else wanted
        if reading.bag is not None and not takes_bags(model):
            raise ValueError(f"{name} takes rows, not bags. Leave out --bag.")
        files_are_bags = takes_bags(model) and reading.bag is None
        options = {"as_frame": as_frame, "files_are_bags": files_are_bags, **reading.arguments}
        data = open_input(source, wanted, scratch, **options)
        if isinstance(data, da.Array):
            raise ValueError(f"{source} has shape {data.shape}, not (n_rows, n_features).")
        if isinstance(data, Bags):
            if not takes_bags(model):
                raise ValueError(
                    f"{source} holds bags, but {name} takes rows. Choose a method of daskweak.mil; "
                    f"or for the instances of a packed store, give {source / 'instances'}."
                )
            if not data.feature_names:
                return Input(data, None, data.instances, True, {})
            table = Table(data.instances, {}, FoundColumns({}, data.feature_names, []))
            return Input(data, table.columns, (table.as_frame() if as_frame else table).X, True, {})
        if takes_bags(model) and "bag" not in data.by_role:
            raise ValueError(
                f"{name} takes bags. Name their column with --bag, or give a store of bags, or a "
                "folder with a file for each."
            )
        is_array = find_format(source)[0] in ("zarr", "npy", "archive")
        widths = {} if as_frame else data.vector_widths
        has_ids = "id" in data.by_role or "bag" in data.by_role
        return Input(data, data.columns, data.X, has_ids or not is_array, widths)

    def prepared(self, steps: Sequence[Any], labels: LabelFile | None = None) -> Input:
        """After the fitted steps, in bags if it has a column for them, and with those labels."""
        data, X, join = self.data, self.cells, None
        for step in steps:
            X = step.transform(X)
        if isinstance(data, Bags):
            data = data.with_instances(X) if steps else data
        else:
            data = bags_of(replace(data, X=X)) if "bag" in data.by_role else replace(data, X=X)
        if labels is not None:
            join = labels.join(data)
            if isinstance(data, Bags):
                data = data.with_labels(None, join.groups)
        logger.info("Read %s rows of %s features", *(f"{size:,}" for size in X.shape))
        return replace(self, data=data, join=join)

    @contextmanager
    def naming_bad_bags(self, source: Location) -> Iterator[None]:
        """A method knows a NaN only by its row. To find the bag costs a pass, so that waits."""
        try:
            yield
        except ValueError as error:
            if isinstance(bags := self.data, Bags) and str(error).startswith("X contains"):
                finite_instances(bags.instances, bags.offsets, bags.ids, source).max().compute()
            raise

    @property
    def X(self) -> Any:
        return self.data if isinstance(self.data, Bags) else self.data.X

    @property
    def names(self) -> list[str] | None:
        """Those of the columns of `cells`. In an array, a vector fills "v[0]", "v[1]", ..."""
        if self.columns is None or not self.columns.are_named:
            return None
        return [
            f"{name}[{i}]" if name in self.vector_widths else name
            for name in self.columns.features
            for i in range(self.vector_widths.get(name, 1))
        ]

    @property
    def titles(self) -> list[str] | None:
        """The `names`, or else "x3" for the input's column 3, whichever feature that became."""
        if self.columns is None:
            return None
        return self.names or [f"x{number}" for number in self.columns.features]

    @property
    def training(self) -> Training:
        if self.join is not None:
            names = self.join.label_names if np.ndim(self.join.y) == 2 else None
            return Training(self.X, as_row_blocks(self.join.y), names)
        if isinstance(self.data, Bags):
            return Training.of_bags(self.data)
        return Training(self.X, self.data.y, [*self.data.columns.label_matrix.values()] or None)

    @property
    def groups(self) -> Any:
        if isinstance(self.data, Bags):
            return self.data.groups
        return (
            self.data.groups if self.join is None or self.join.groups is None else self.join.groups
        )
