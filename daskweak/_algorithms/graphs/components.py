"""The connected components of a sparse graph."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from daskweak._algorithms.graphs.sparse import Piece, SparseGraph
from daskweak._engine import Blocks, once, stack
from daskweak._kernels.graphs import restrict
from daskweak._types import Float64s, Ints

_ROUNDS_BETWEEN_DETACHING = 4


class _Islands(NamedTuple):
    """The components within one block, and their edges to other blocks."""

    of_row: Ints
    shore: Ints  # for each edge out of the block, its island
    column: Ints  # and the ghost that it leads to


def _islands(piece: Piece) -> _Islands:
    n, matrix = len(piece), piece.matrix
    # On a symmetric matrix strong components are the same, and SciPy needs no transpose for them.
    _, of_row = connected_components(matrix[:, :n], connection="strong")
    outward = matrix.indices >= n
    shore = np.repeat(of_row, np.diff(matrix.indptr))[outward]
    return _Islands(of_row, shore, matrix.indices[outward])


def _lowest(islands: _Islands, by_column: Ints) -> Ints:
    lowest = np.full(len(islands.of_row), np.iinfo(np.int64).max)
    np.minimum.at(lowest, islands.of_row, by_column[: len(lowest)])
    np.minimum.at(lowest, islands.shore, by_column[islands.column])
    return lowest[islands.of_row]


def _count_changes(before: Ints, after: Ints) -> int:
    return int(np.count_nonzero(before != after))


def components(graph: SparseGraph) -> Blocks[Ints]:
    """For each row, the lowest position in its component."""
    return once(graph.pieces, "components", lambda: _components(graph))


def _components(graph: SparseGraph) -> Blocks[Ints]:
    """Each round crosses one block border."""
    islands = graph.pieces.map(_islands).hold()

    names, rounds = islands.row_numbers().hold(), 0
    while True:
        before, names = names, islands.map(_lowest, graph.by_column(names)).hold()
        if not before.reduce(_count_changes, names):
            return names
        if (rounds := rounds + 1) % _ROUNDS_BETWEEN_DETACHING == 0:
            names = names.detach()


class Census(NamedTuple):
    """Sums over components. Those with nothing to add are left out."""

    names: Ints  # ascending
    totals: Float64s  # a number or a row for each

    def at(self, names: Ints) -> Float64s:
        """The totals of each of these components."""
        slots = np.searchsorted(self.names, names)
        slots[np.append(self.names, -1)[slots] != names] = len(self.names)
        return np.concatenate([self.totals, np.zeros((1, *self.totals.shape[1:]))])[slots]


def _census(names: Ints, values: Float64s) -> Census:
    columns = values.reshape(len(values), *values.shape[1:] or (1,))
    rows = np.flatnonzero(columns.any(axis=1))
    distinct, slots = np.unique(names[rows], return_inverse=True)
    totals = restrict(slots.astype(np.int32), len(distinct), columns[rows].astype(np.float64))
    return Census(distinct, totals.reshape(len(distinct), *values.shape[1:]))


def _merge(left: Census, right: Census) -> Census:
    return _census(*map(stack, left, right))


def census(names: Blocks[Ints], values: Blocks[Float64s]) -> Census:
    """One pass: the sum of per-row `values` over each component."""
    return names.reduce(_census, values, merge=_merge)
