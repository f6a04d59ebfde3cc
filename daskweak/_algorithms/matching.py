"""The heaviest one-to-one matching of a sparse table's rows with its columns."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from daskweak._types import Ints

# Once a round settles less than this share of the cells, the solver is the quicker way.
_LEAST_PROGRESS = 0.01


def _rivals(line: Ints, weight: Ints) -> Ints:
    """For each cell, the heaviest other one in its row, or in its column."""
    first, second = np.zeros((2, line.max() + 1), weight.dtype)
    np.maximum.at(first, line, weight)
    leaders = _one_each(line, np.flatnonzero(weight == first[line]))
    others = weight.copy()
    others[leaders] = 0
    np.maximum.at(second, line, others)
    return np.where(others == 0, second[line], first[line])


def _one_each(line: Ints, cells: Ints) -> Ints:
    return cells[np.unique(line[cells], return_index=True)[1]]


def _solved(row: Ints, column: Ints, weight: Ints) -> int:
    row, column = (np.unique(line, return_inverse=True)[1] for line in (row, column))
    if row.max() > column.max():
        row, column = column, row
    # The solver matches every row, so each gets a spare column. It takes no weight of 0.
    table = sparse.coo_array((weight + 1.0, (row, column)))
    padded = sparse.hstack([table, sparse.eye_array(table.shape[0])], format="csr")
    matched = min_weight_full_bipartite_matching(padded, maximize=True)
    return round((padded[matched] - 1).sum())


def heaviest_matching(row: Ints, column: Ints, weight: Ints) -> int:
    """The greatest sum of these positive cells with no two in the same row or column.

    SciPy's solver takes time quadratic in the rows, however sparse the table. So first take every
    cell that weighs as much as its two rivals together: swapping it in can't make a matching worse.
    """
    total = 0
    while n_cells := len(weight):
        sure = np.flatnonzero(weight >= _rivals(row, weight) + _rivals(column, weight))
        sure = _one_each(column, _one_each(row, sure))
        total += int(weight[sure].sum())
        free = ~(np.isin(row, row[sure]) | np.isin(column, column[sure]))
        row, column, weight = row[free], column[free], weight[free]
        if len(weight) > (1 - _LEAST_PROGRESS) * n_cells:
            return total + _solved(row, column, weight)
    return total
