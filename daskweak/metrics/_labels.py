"""A user's cluster labels, of any kind, as the measures take them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from daskweak._algorithms.contingency import cross_tabulate
from daskweak._base import inputs
from daskweak._base.labels import encode
from daskweak._types import Ints, Values


def label_column(labels: Any, name: str) -> Any:
    """A 1-D array of known length, lazy if `labels` is."""
    labels = inputs.with_known_chunks(labels)
    shape = getattr(labels, "shape", None)
    if shape == () or (shape is None and not hasattr(labels, "__len__")):
        raise ValueError(f"{name} is {labels!r}. Give an array with a label for each row.")
    if shape is not None and shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} has {shape[1]} columns. Give one label for each row.")
    # A dask series tells its length only through `len`, and a zarr array only through `shape`.
    n_rows = shape[0] if shape is not None and isinstance(shape[0], int) else len(labels)
    if n_rows == 0:
        raise ValueError(f"{name} has no rows. Give at least one label.")
    return inputs.as_column(labels, name, n_rows)


class Clusters(NamedTuple):
    names: Values  # sorted, if they can be
    sizes: Ints
    codes: Any  # each row's position in `names`; lazy if the labels are

    @staticmethod
    def of(labels: Any, n_rows: int) -> Clusters:
        """One pass."""
        labels = inputs.as_column(labels, "labels", n_rows)
        table = cross_tabulate(labels, labels)
        try:
            order = np.argsort(table.left)
        except TypeError:
            order = np.argsort([repr(name) for name in table.left])
        names = table.left[order]
        return Clusters(names, table.margins[0][order], encode(labels, names))
