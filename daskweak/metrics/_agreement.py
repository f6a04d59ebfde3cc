"""How far two labellings of the same rows agree. Each measure is one pass over the labels."""

from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from daskweak._algorithms.contingency import Table, cross_tabulate
from daskweak._algorithms.matching import heaviest_matching
from daskweak._base.parameters import check_parameters, one_of
from daskweak._engine import session
from daskweak._types import Ints, Values
from daskweak.metrics._labels import label_column

_MOST_DENSE_CELLS = 2**28
_AVERAGES: dict[str, Any] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: sqrt(a * b),
    "min": min,
    "max": max,
}


def _table(labels_true: Any, labels_pred: Any) -> Table:
    with session("contingency"):
        left = label_column(labels_true, "labels_true")
        right = label_column(labels_pred, "labels_pred")
        if len(left) != len(right):
            raise ValueError(
                f"labels_true has {len(left)} rows, but labels_pred has {len(right)}. "
                "Give both labels of each row."
            )
        return cross_tabulate(left, right)


def _ranks(labels: Values) -> Ints:
    try:
        return np.argsort(np.argsort(labels))
    except TypeError:
        kinds = " and ".join(sorted({type(label).__name__ for label in labels}))
        raise ValueError(f"{kinds} labels can't be sorted. Convert them to one type.") from None


def contingency_matrix(
    labels_true: Any, labels_pred: Any, *, sparse: bool = False
) -> Ints | csr_array:
    """How many rows have each true label (down) and each predicted one (across), both sorted.

    Labels are any values but missing ones, in a list or a NumPy, pandas, dask or zarr array. Rows
    are paired by position. The client holds the cells that aren't empty, as for all these measures.
    """
    table = _table(labels_true, labels_pred)
    shape = len(table.left), len(table.right)
    if not sparse and shape[0] * shape[1] > _MOST_DENSE_CELLS:
        raise ValueError(f"A table of {shape[0]:,} by {shape[1]:,} is too large. Set sparse=True.")
    cells = _ranks(table.left)[table.row], _ranks(table.right)[table.column]
    matrix = csr_array((table.counts, cells), shape)
    return matrix if sparse else matrix.toarray()


class _Pairs(NamedTuple):
    """The pairs of rows that share a label, in Python's integers, whose products can't overflow."""

    in_both: int
    in_left: int
    in_right: int
    total: int

    @property
    def disputed(self) -> int:
        return self.in_left + self.in_right - 2 * self.in_both


def _pairs_within(groups: Ints) -> int:
    sizes, times = (part.tolist() for part in np.unique(groups[groups > 1], return_counts=True))
    return sum(count * size * (size - 1) // 2 for size, count in zip(sizes, times, strict=True))


def _pairs(table: Table) -> _Pairs:
    groupings = table.counts, *table.margins, table.counts.sum(keepdims=True)
    return _Pairs(*map(_pairs_within, groupings))


def comembership_disagreement(labels_true: Any, labels_pred: Any) -> int:
    """The number of pairs of rows that one labelling puts together and the other apart.

    Each pair counts once. As a share of all pairs it is `1 - rand_score`.
    """
    return _pairs(_table(labels_true, labels_pred)).disputed


def rand_score(labels_true: Any, labels_pred: Any) -> float:
    """The share of pairs of rows on which two labellings agree: together in both, or apart."""
    pairs = _pairs(_table(labels_true, labels_pred))
    return (pairs.total - pairs.disputed) / pairs.total if pairs.total else 1.0


def adjusted_rand_score(labels_true: Any, labels_pred: Any) -> float:
    """The Rand index rescaled: 1 for the same partition, and about 0 for independent ones."""
    both, left, right, total = _pairs(_table(labels_true, labels_pred))
    most = (left + right) * total - 2 * left * right
    return 2 * (both * total - left * right) / most if most else 1.0


def _entropy(counts: Ints) -> float:
    shares = counts / counts.sum()
    return float(-np.sum(shares * np.log(shares)))


def normalized_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic"
) -> float:
    """Mutual information over the average of the two entropies, from 0 to 1.

    `average_method` is "arithmetic", "geometric", "min" or "max". Chance alone scores well above 0
    when clusters are small; `adjusted_rand_score` corrects for that.
    """
    rules = {"average_method": one_of(*_AVERAGES)}
    check_parameters("normalized_mutual_info_score", {"average_method": average_method}, rules)
    table = _table(labels_true, labels_pred)
    if len(table.counts) == len(table.left) == len(table.right):
        return 1.0
    if 1 in (len(table.left), len(table.right)):
        return 0.0
    (left, right), n_rows = table.margins, table.counts.sum()
    by_chance = left[table.row] * (right[table.column] / n_rows)
    shared = np.sum(table.counts * np.log(table.counts / by_chance)) / n_rows
    return float(np.clip(shared / _AVERAGES[average_method](_entropy(left), _entropy(right)), 0, 1))


def matched_accuracy(labels_true: Any, labels_pred: Any) -> float:
    """The share of rows that are right once clusters and classes are best paired one to one.

    The rows of a cluster that is left without a class are wrong, so splitting gains nothing.
    """
    table = _table(labels_true, labels_pred)
    return heaviest_matching(table.row, table.column, table.counts) / int(table.counts.sum())
