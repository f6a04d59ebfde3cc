"""MATLAB files up to version 7.2, which SciPy reads in memory. A cell array of matrices is bags."""

import io
import zlib
from typing import Any

import numpy as np
import scipy.io

from daskweak._data.bag_values import as_values
from daskweak._data.bags import Bags
from daskweak._data.columns import Columns, listing
from daskweak._data.formats.named_arrays import USUAL_NAMES, read_named, usual
from daskweak._data.tables import Table
from daskweak._locations import Location
from daskweak._types import Values

_UNREADABLE = (
    scipy.io.matlab.MatReadError,
    NotImplementedError,
    ValueError,
    TypeError,
    IndexError,
    OSError,
    zlib.error,
)


def read_matlab(location: Location, wanted: Columns, key: str | None) -> Table | Bags:
    variables = _load(location)
    cells = [name for name, value in variables.items() if _holds_matrices(value)]
    if not cells or (key is not None and key not in cells):
        return read_named(location, {k: _plain(v) for k, v in variables.items()}, wanted, key)
    if key is None and len(cells) > 1:
        raise ValueError(
            f"{location} has several cell arrays of bags: {listing(cells)}. Name one with --key "
            "(key= in Python), and its labels with --label (label=)."
        )
    key = key or cells[0]
    if wanted.features or any(name for r, name in wanted.roles.items() if r not in USUAL_NAMES):
        raise ValueError(f"{location} holds bags, so it has no columns to name.")
    others = {k: _plain(v) for k, v in variables.items() if k not in (key, *wanted.drop)}
    return _bags(location, variables[key], others, wanted)


def _load(location: Location) -> dict[str, Values]:
    stream = io.BytesIO(location.read_bytes())
    try:
        variables = scipy.io.loadmat(stream)
    except _UNREADABLE as error:
        raise ValueError(
            f"{location} cannot be read as a MATLAB file: {error}. Save it with -v7."
        ) from error
    return {name: value for name, value in variables.items() if isinstance(value, np.ndarray)}


def _holds_matrices(value: Values) -> bool:
    return value.dtype == object and any(
        isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf" and cell.size > 1
        for cell in value.flat
    )


def _plain(value: Values) -> Values:
    """MATLAB has no vectors and no lists of text: it has n x 1 matrices, and cells."""
    if value.dtype == object and all(np.size(cell) == 1 for cell in value.flat):
        value = as_values([np.asarray(cell).item() for cell in value.flat]).reshape(value.shape)
    return value.ravel() if 1 in value.shape else value


def _bags(location: Location, cells: Values, others: dict[str, Values], wanted: Columns) -> Bags:
    labels: Any = None
    if cells.shape[1:] == (2,) and all(np.size(cell) == 1 for cell in cells[:, 1]):
        cells, labels = cells[:, 0], _plain(cells[:, 1])  # Each bag beside its label.
    elif 1 not in cells.shape:
        raise ValueError(f"{location} has a cell array of shape {cells.shape}, not one of bags.")
    arrays = list(cells.flat)
    if len({bag.shape[-1] for bag in arrays}) > 1 and len({len(bag) for bag in arrays}) == 1:
        arrays = [bag.T for bag in arrays]  # Only the number of features is the same in all.

    def variable(role: str) -> Values | None:
        name = wanted.roles.get(role) or usual(others, USUAL_NAMES[role])
        if name is not None and name not in others:
            raise ValueError(f"{location} has no variable {name!r}: it has {listing([*others])}.")
        return None if name is None else others[name]

    labels = labels if (named := variable("label")) is None else named
    if np.ndim(labels) == 2:
        # The custom of multi-label data sets: a column for each bag, of -1 and 1.
        labels = labels if len(labels) == len(arrays) != labels.shape[1] else labels.T
        labels = (labels > 0).astype(np.int8) if np.isin(labels, (-1, 0, 1)).all() else labels
    bags = Bags.from_arrays(arrays, labels, variable("group"), variable("id"))
    if names := usual(others, ("label_names", "class_names", "class_name")):
        bags.label_names = others[names].tolist()
    return bags
