"""A job's input, in the form that its method takes."""

from __future__ import annotations

from dataclasses import dataclass

import dask.array as da
from sklearn.base import BaseEstimator

from daskweak._cli.jobs import SCRATCH
from daskweak._cli.methods import takes_bags
from daskweak._data.bags import Bags
from daskweak._data.columns import Columns, FoundColumns
from daskweak._data.reading import bags_of, find_format, open_input
from daskweak._data.tables import Table
from daskweak._locations import Location


@dataclass(frozen=True, slots=True)
class Input:
    data: Table | Bags
    columns: FoundColumns | None
    """None for a store of bags."""
    wants_table: bool
    """Whether to write the results as a table too, beside the zarr group."""


def read_input(source: Location, model: BaseEstimator, wanted: Columns, draft: Location) -> Input:
    """The input, in the form that `model` takes."""
    name = type(model).__name__
    is_array = find_format(source)[0] in ("zarr", "npy")
    has_bag_column = wanted.roles.get("bag") is not None
    if has_bag_column and not takes_bags(model):
        raise ValueError(f"{name} takes rows, not bags. Leave out --bag.")
    # The output is the one place that every worker is known to see.
    data = open_input(source, wanted, scratch=draft / SCRATCH)
    if isinstance(data, da.Array):
        raise ValueError(f"{source} has shape {data.shape}, not (n_rows, n_features).")
    if isinstance(data, Bags):
        if not takes_bags(model):
            raise ValueError(
                f"{source} holds bags, but {name} takes rows. For the instances of a "
                f"packed store, give {source / 'instances'}."
            )
        return Input(data, None, wants_table=True)
    if not takes_bags(model):
        return Input(data, data.columns, wants_table=not is_array or data.ids is not None)
    if "bag" not in data.by_role:
        raise ValueError(
            f"{name} takes bags. Name their column with --bag, or give a store of bags."
        )
    return Input(bags_of(data), data.columns, wants_table=True)
