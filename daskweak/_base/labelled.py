"""The labelled rows of a long y, on the client, and y again with only some of their labels."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd

from daskweak._base import inputs, labels
from daskweak._engine import open_column, stack
from daskweak._types import Ints, Values


def count_rows(values: Any) -> int:
    height = getattr(inputs.with_known_chunks(values), "shape", [None])[0]
    return int(height) if isinstance(height, Integral) else len(values)


@dataclass(frozen=True)
class Labelled:
    y: Any
    classes: Values
    numbers: Ints
    codes: Ints
    groups: Ints | None  # numbered from 0
    blank: Values  # (1,): what stands for no label

    @staticmethod
    def of(y: Any, groups: Any, unlabelled: Any, n_rows: int) -> Labelled:
        """Two passes over y alone."""
        y = inputs.as_column(y, "y", n_rows)
        classes, blocks = labels.find_labelled_classes(y, unlabelled), open_column(y)
        if groups is not None:
            groups = blocks.aligned(inputs.as_column(groups, "groups", n_rows))
        parts = blocks.reduce(_labelled_in, blocks.row_numbers(), groups, classes)
        numbers, codes, names, blanks = (stack(*part) for part in parts)
        # Every estimator reads a missing value as unlabelled.
        missing = np.array([np.nan], y.dtype) if y.dtype.kind == "f" else np.array([None])
        blank = blanks[:1] if len(blanks) else missing
        return Labelled(
            y, classes, numbers, codes, None if groups is None else _numbered(names), blank
        )

    def showing(self, numbers: Ints) -> Any:
        """y with the labels of only these ascending rows. Lazy if y is."""
        if not isinstance(self.y, da.Array):
            return _showing(self.y, numbers, self.blank)
        blocks = open_column(self.y)
        own = blocks.each(
            numbers[slice(*np.searchsorted(numbers, span))] - span[0] for span in blocks.spans
        )
        shown = blocks.map(_showing, own, self.blank).to_array(self.blank.dtype)
        return shown.rechunk(self.y.chunks)


def _labelled_in(
    y: Values, numbers: Ints, groups: Values | None, classes: Values
) -> tuple[list[Values], ...]:
    codes = labels.encode(y, classes)
    has_label = codes != labels.UNLABELLED
    names = np.empty(0) if groups is None else groups[has_label]
    return [numbers[has_label]], [codes[has_label]], [names], [y[np.flatnonzero(~has_label)[:1]]]


def _numbered(groups: Values) -> Ints:
    numbers, _ = pd.factorize(groups.astype(object), sort=True)
    if numbers.min() < 0:
        raise ValueError("groups is missing for a labelled row. Give each of those a group.")
    return numbers


def _showing(y: Values, positions: Ints, blank: Values) -> Values:
    shown = blank.repeat(len(y))
    shown[positions] = y[positions]
    return shown
